"""Which sentences got better or worse from one system to another, and with which fault?"""

from collections.abc import Iterator

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Row, Table

_QUESTION = "Which sentences got better or worse?"


def change_table(study: Study) -> Table:
    first, *others = study.outputs
    if not others:
        return Table("changes", _QUESTION, "It needs two systems or more.", [])
    rows, summaries = [], []
    for name in others:
        own = sorted(_changes(study, first, name), key=_gain)
        worse, better = sum(_gain(row) < 0 for row in own), sum(_gain(row) > 0 for row in own)
        summaries.append(f"{name} changes {len(own):,} lines: {better:,} better, {worse:,} worse.")
        rows += own
    judge = "sentence chrF" if study.metrics else "their faults"
    note = f"Against {first}, by {judge}, the greatest loss first. {' '.join(summaries)}"
    return Table("changes", _QUESTION, note, rows)


def _changes(study: Study, first: str, name: str) -> Iterator[Row]:
    for line, (before, after) in enumerate(
        zip(study.outputs[first], study.outputs[name], strict=True)
    ):
        if before != after:
            old, new = study.chrf([(line, before), (line, after)]) if study.metrics else (0, 0)
            yield {
                "system": name,
                "line": line + 1,
                "chrf_change": new - old if study.metrics else None,
                "source": study.sources and study.sources[line],
                "before": before,
                "fault_before": study.fault(line, before),
                "after": after,
                "fault_after": study.fault(line, after),
                "reference": next(iter(study.references(line)), None),
            }


def _gain(row: Row) -> float:
    by_faults = bool(row["fault_before"]) - bool(row["fault_after"])
    return by_faults if row["chrf_change"] is None else row["chrf_change"]
