"""How good is each system? The scores, and what to conclude from the other tables."""

from collections import Counter

from jaxdebias.diagnosis.lengths import scores_of
from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Row, Table

_NOTABLE = 1.0
"""In chrF. Right translations alone cost up to about this, through chance and false alarms."""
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
    rows = [{"system": name} | scores_of(study, name, study.lines) for name in study.outputs]
    for row in rows:
        own = (each["chrf_lost"] for each in losses.rows if each["system"] == row["system"])
        row["chrf_lost"] = sum(own, 0.0) if study.metrics else None
    sentences = (
        [_ranking(rows), *_causes(rows, losses, errors)] if study.metrics else _faults(study, rows)
    )
    return Table(
        "scores", "How good is each system?", " ".join(sentences), rows, tuple(study.outputs)
    )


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
    dearest = [row for row in losses.rows if row["system"] == name][:2]
    faults = " and ".join(f"{_FAULTS[row['fault']]} ({row['chrf_lost']:.1f})" for row in dearest)
    subject = f"“{name}”" if len(rows) > 1 else "It"
    blame = next((row for row in errors.rows if row["system"] == name), {})
    return [
        f"{subject} loses {lost:.1f} chrF, above all to {faults}.",
        *(
            f"Most of that is {kind} error: {cure}."
            for kind, cure in _CURES.items()
            if blame.get(f"{kind}_cost", 0) > lost / 2
        ),
    ]


def _faults(study: Study, rows: list[Row]) -> list[str]:
    name = max(rows, key=lambda row: row["faulty"])["system"]
    found = Counter(filter(None, map(study.fault, study.lines, study.outputs[name])))
    most = [
        f"“{name}” has a fault on {found.total():,} line(s), above all {_FAULTS[fault]}."
        for fault, _ in found.most_common(1)
    ]
    return ["Quality cannot be scored without references.", *(most or ["No output shows a fault."])]
