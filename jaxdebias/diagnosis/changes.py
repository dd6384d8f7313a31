"""Which sentences got better or worse from one system to another, and with which fault?"""

import dataclasses
import difflib
from collections import Counter
from collections.abc import Iterator

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Chart, Row, Table
from jaxdebias.display import page
from jaxdebias.text.words import find_units


@dataclasses.dataclass(frozen=True, repr=False)
class _Changes(Table):
    """On a page, a change shows its two texts side by side, with the words that differ marked."""

    baseline: str

    def _as_html(self, rows: list[Row]) -> page.Html:
        def cells(row: Row) -> Iterator[str | page.Html]:
            yield str(row["line"])
            yield "" if row["chrf_change"] is None else f"{row['chrf_change']:+.1f}"
            yield row["source"] or ""
            marks = _differences(row["before"], row["after"])
            for side, name in (("before", self.baseline), ("after", row["system"])):
                text = page.marked(row[side], (mark for mark in marks if mark.kind == side))
                label = page.labelled([(row[f"fault_{side}"] or "no fault", f"in {name}")])
                yield page.Html(text.markup + label.markup)
            yield row["reference"] or ""

        header = ["Line", "chrF", "Source", "Before", "After", "Reference"]
        return page.table(header, map(cells, rows), style="pairs")


def _differences(before: str, after: str) -> list[page.Mark]:
    old, new = list(find_units(before)), list(find_units(after))
    matcher = difflib.SequenceMatcher(None, [word[0] for word in old], [word[0] for word in new])
    return [
        page.Mark(side, words[0].start(), words[-1].end())
        for edit, i1, i2, j1, j2 in matcher.get_opcodes()
        for side, words in (("before", old[i1:i2]), ("after", new[j1:j2]))
        if words and edit != "equal"
    ]


def change_table(study: Study) -> Table:
    first, *others = study.outputs
    judge = "sentence chrF" if study.metrics else "their faults"
    rows, faults = [], {first: Counter[str]()}
    note = f"Against {first}, by {judge}, the greatest loss first."
    for name in others:
        own = list(_changes(study, first, name))
        worse, better = sum(_gain(row) < 0 for row in own), sum(_gain(row) > 0 for row in own)
        note += f" {name} changes {len(own):,} lines: {better:,} better, {worse:,} worse."
        faults[name] = Counter(row["fault_after"] or "none" for row in own)
        rows += own
    if study.metrics:
        chart = Chart("histograms", "Change in chrF", "Lines", study.values(rows, "chrf_change"))
    else:
        chart = Chart("bars", "Fault of a changed line", "Lines", faults)
    note = note if others else "It needs two systems or more."
    question = "Which sentences got better or worse?"
    return _Changes(question, note, sorted(rows, key=_gain), chart, first)


def _changes(study: Study, first: str, name: str) -> Iterator[Row]:
    for line in study.lines:
        before, after = study.outputs[first][line], study.outputs[name][line]
        if before != after:
            old, new = study.chrf([(line, before), (line, after)]) if study.metrics else (0, 0)
            yield {
                "system": name,
                "line": line + 1,
                "chrf_change": new - old if study.metrics else None,
                "source": study.sources[line] if study.sources else None,
                "before": before,
                "fault_before": study.fault(line, before),
                "after": after,
                "fault_after": study.fault(line, after),
                "reference": next(iter(study.references(line)), None),
            }


def _gain(row: Row) -> float:
    """Return the change in chrF or, with no references, 1 for a fault lost and -1 for a new one."""
    if row["chrf_change"] is not None:
        return row["chrf_change"]
    return (1 if row["fault_before"] else 0) - (1 if row["fault_after"] else 0)
