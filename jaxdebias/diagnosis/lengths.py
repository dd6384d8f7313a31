"""How do quality and length change with the source's length?"""

from collections import defaultdict

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Chart, Table
from jaxdebias.text.words import units_of

_QUESTION = "How do quality and length change with the source's length?"
_WIDTH, _LAST_GROUP = 10, 50


def length_table(study: Study) -> Table:
    references = study.metrics.references[0] if study.metrics else []
    groups = defaultdict(list)
    for line, text in enumerate(study.sources or references):
        words = sum(unit[0].isalnum() for unit in units_of(text))
        first = words // _WIDTH * _WIDTH
        label = f"{first} to {first + _WIDTH - 1}"
        groups[label if words < _LAST_GROUP else f"{_LAST_GROUP} or more"].append(line)
    rows = [
        {"system": name, "words": label} | study.scores(name, groups[label])
        for name in study.outputs
        for label in sorted(groups)
    ]
    note = (
        f"Lines are grouped by the words of their {'source' if study.sources else 'reference'}. "
        f"The length ratio is in characters, over the {'references' if references else 'sources'}."
    )
    key, title = ("bleu", "BLEU") if references else ("length_ratio", "Length ratio")
    chart = Chart("curves", "Words", title, study.points(rows, "words", key))
    note = note if rows else "It needs the sources or the references."
    return Table(_QUESTION, note, rows, chart)
