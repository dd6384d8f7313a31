"""Which sentences got better or worse from one system to another, and with which fault?"""

import difflib
from collections.abc import Iterator

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Row, Table
from jaxdebias.display import page
from jaxdebias.text.words import find_units

_QUESTION = "Which sentences got better or worse?"


class _Changes(Table):
    """On a page, a change shows its two texts side by side, with the words that differ marked."""

    def _as_html(self, rows: list[Row]) -> page.Html:
        def cells(row: Row) -> Iterator[str | page.Html]:
            yield str(row["line"])
            yield "" if row["chrf_change"] is None else f"{row['chrf_change']:+.1f}"
            yield row["source"] or ""
            texts = _with_differences(row["before"], row["after"])
            for side, name in (("before", self.systems[0]), ("after", row["system"])):
                label = page.labelled([(row[f"fault_{side}"] or "no fault", f"in {name}")])
                yield page.Html(texts[side].markup + label.markup)
            yield row["reference"] or ""

        header = ["Line", "chrF", "Source", "Before", "After", "Reference"]
        return page.table(header, map(cells, rows), style="pairs")


def _with_differences(before: str, after: str) -> dict[str, page.Html]:
    texts = {"before": before, "after": after}
    units = {side: list(find_units(text)) for side, text in texts.items()}
    old, new = ([unit[0] for unit in own] for own in units.values())
    matcher = difflib.SequenceMatcher(None, old, new)
    edits = [places for kind, *places in matcher.get_opcodes() if kind != "equal"]
    spans = {"before": [edit[:2] for edit in edits], "after": [edit[2:] for edit in edits]}
    return {
        side: page.marked(
            texts[side],
            (page.Mark(side, own[i].start(), own[j - 1].end()) for i, j in spans[side] if i < j),
        )
        for side, own in units.items()
    }


def change_table(study: Study) -> Table:
    first, *others = study.outputs
    if not others:
        return Table("changes", _QUESTION, "It needs two systems or more.", [])
    rows, summaries = [], []
    for name in others:
        own = list(_changes(study, first, name))
        worse, better = sum(_gain(row) < 0 for row in own), sum(_gain(row) > 0 for row in own)
        summaries.append(f"{name} changes {len(own):,} lines: {better:,} better, {worse:,} worse.")
        rows += own
    judge = "sentence chrF" if study.metrics else "their faults"
    note = f"Against {first}, by {judge}, the greatest loss first. {' '.join(summaries)}"
    return _Changes("changes", _QUESTION, note, sorted(rows, key=_gain), tuple(study.outputs))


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
