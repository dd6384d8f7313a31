"""How do quality and length change with the source's length?"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Row, Table
from jaxdebias.evaluation.metrics import NAMES
from jaxdebias.text.words import units_of

_QUESTION = "How do quality and length change with the source's length?"
_WIDTH, _GROUPS = 10, 6


def length_table(study: Study) -> Table:
    references = study.metrics.references[0] if study.metrics else None
    if (measured := study.sources or references) is None:
        return Table("lengths", _QUESTION, "It needs the sources or the references.", [])
    groups = defaultdict(list)
    for line, text in enumerate(measured):
        words = sum(unit[0].isalnum() for unit in units_of(text))
        groups[min(words // _WIDTH, _GROUPS - 1)].append(line)
    rows = [
        {"system": name, "words": _label(group)} | scores_of(study, name, groups[group])
        for name in study.outputs
        for group in sorted(groups)
    ]
    note = (
        f"Lines are grouped by the words of their {'source' if study.sources else 'reference'}. "
        f"The length ratio is in characters, over the {'references' if references else 'sources'}."
    )
    return Table("lengths", _QUESTION, note, rows, tuple(study.outputs))


def _label(group: int) -> str:
    first = group * _WIDTH
    return f"{first} or more" if group == _GROUPS - 1 else f"{first} to {first + _WIDTH - 1}"


def scores_of(study: Study, name: str, lines: Sequence[int]) -> Row:
    texts, metrics = [(line, study.outputs[name][line]) for line in lines], study.metrics
    row: Row = {"lines": len(lines), **dict.fromkeys(NAMES)}
    for metric in NAMES if metrics else ():
        assert metrics is not None
        row[metric] = metrics.score(metric, np.sum(list(metrics.statistics_of(metric, texts)), 0))
    expected = metrics.references[0] if metrics else study.sources
    wanted = expected and max(sum(len(expected[line]) for line in lines), 1)
    ratio = sum(len(text) for _, text in texts) / wanted if wanted else None
    faulty = sum(study.fault(*each) is not None for each in texts)
    return row | {"length_ratio": ratio, "faulty": faulty}
