"""How good is each system? The scores, and what to conclude from the other tables."""

from collections import Counter

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Chart, Row, Table

_NOTABLE = 1.0
"""A loss of less chrF than this can come from chance and false alarms alone."""
_FAULTS = {
    "empty": "empty output",
    "copy": "copies of the source",
    "loop": "loops",
    "short": "output that stops short",
    "long": "output that runs long",
    "number": "wrong numbers",
    "wording": "poor wording",
}
_CURES = {
    "search": "the search misses a better text that the model prefers, so widen the beam",
    "ranking": "the list holds a better text that the model prefers, so try another method",
    "model": "the model prefers the worse text, so a better score would help, and no wider beam",
}


def score_table(study: Study, losses: Table, errors: Table) -> Table:
    rows: list[Row] = [
        {"system": name}
        | study.scores(name, study.lines)
        | {"chrf_lost": sum(lost, 0.0) if study.metrics else None}
        for name, lost in study.values(losses.rows, "chrf_lost").items()
    ]
    if study.metrics:
        sentences = [_ranking(rows), *_causes(rows, losses, errors)]
    else:
        sentences = ["Quality cannot be scored without references.", _faults(study, rows)]
    heights = {row["system"]: {"BLEU": row["bleu"], "chrF": row["chrf"]} for row in rows}
    chart = Chart("bars", "", "Score", heights)
    return Table("How good is each system?", " ".join(sentences), rows, chart)


def _ranking(rows: list[Row]) -> str:
    best, *others = sorted(rows, key=lambda row: -row["bleu"])
    if not others:
        return f"The output scores {best['bleu']:.1f} BLEU and {best['chrf']:.1f} chrF."
    high, low = (f"“{row['system']}” ({row['bleu']:.1f})" for row in (best, others[-1]))
    return f"BLEU is highest for {high} and lowest for {low}."


def _causes(rows: list[Row], losses: Table, errors: Table) -> list[str]:
    worst = max(rows, key=lambda row: row["chrf_lost"])
    name, lost = worst["system"], worst["chrf_lost"]
    if lost < _NOTABLE:
        return [f"Faults and poor wording cost no system as much as {_NOTABLE:g} chrF."]
    costliest = [row for row in losses.rows if row["system"] == name][:2]
    faults = " and ".join(f"{_FAULTS[row['fault']]} ({row['chrf_lost']:.1f})" for row in costliest)
    subject = f"“{name}”" if len(rows) > 1 else "It"
    blame = next((row for row in errors.rows if row["system"] == name), {})
    sentences = [f"{subject} loses {lost:.1f} chrF, above all to {faults}."]
    for kind, cure in _CURES.items():
        if blame.get(f"{kind}_cost", 0) > lost / 2:
            sentences.append(f"Most of that is {kind} error: {cure}.")
    return sentences


def _faults(study: Study, rows: list[Row]) -> str:
    name = max(rows, key=lambda row: row["faulty"])["system"]
    if not (found := Counter(filter(None, map(study.fault, study.lines, study.outputs[name])))):
        return "No output shows a fault."
    ((fault, _),) = found.most_common(1)
    return f"“{name}” has a fault on {found.total():,} line(s), above all {_FAULTS[fault]}."
