"""A plot for each table. It needs the `plots` extra."""

import io
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxdebias.diagnosis.table import Row
from jaxdebias.plots import add_legend, labelled_axes

_BySystem = dict[str, list[Row]]


def draw(table: str, rows: Sequence[Row], ax: Axes | None) -> Axes:
    systems = defaultdict(list)
    for row in rows:
        systems[row["system"]].append(row)
    return _DRAWERS[table](systems, ax)


def as_png(table: str, rows: Sequence[Row]) -> bytes:
    """It opens no window, and leaves no figure behind in a notebook."""
    figure, file = Figure(figsize=(6.4, 3.6), layout="constrained"), io.BytesIO()
    draw(table, rows, figure.subplots())
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def _errors(systems: _BySystem, ax: Axes | None) -> Axes:
    keys = "missed", "no_loss", "search_errors", "ranking_errors", "model_errors"
    counts = {
        name: {k: row[k] for k in keys if row[k] is not None} for name, (row,) in systems.items()
    }
    return _bars(counts, labelled_axes(ax, "", "Lines"))


def _verdicts(systems: _BySystem, ax: Axes | None) -> Axes:
    return _histograms(systems, "chrf_lost", labelled_axes(ax, "chrF lost", "Lines"))


def _lengths(systems: _BySystem, ax: Axes | None) -> Axes:
    has_quality = any(rows[0]["bleu"] is not None for rows in systems.values())
    key, label = ("bleu", "BLEU") if has_quality else ("length_ratio", "Length ratio")
    ax = labelled_axes(ax, "Words", label)
    curves = ([[row[k] for row in rows] for k in ("words", key)] for rows in systems.values())
    add_legend(ax, [ax.plot(*curve, marker="o")[0] for curve in curves], systems)
    return ax


def _changes(systems: _BySystem, ax: Axes | None) -> Axes:
    if any(rows[0]["chrf_change"] is not None for rows in systems.values()):
        return _histograms(systems, "chrf_change", labelled_axes(ax, "Change in chrF", "Lines"))
    faults = {
        name: Counter(row["fault_after"] or "none" for row in rows)
        for name, rows in systems.items()
    }
    return _bars(faults, labelled_axes(ax, "Fault of a changed line", "Lines"))


def _fits(systems: _BySystem, ax: Axes | None) -> Axes:
    return _histograms(systems, "slope", labelled_axes(ax, "Slope of the fit", "Lists"))


def _bars(counts: dict[str, Any], ax: Axes) -> Axes:
    kinds, width = (
        list(dict.fromkeys(k for own in counts.values() for k in own)),
        0.8 / max(len(counts), 1),
    )
    places = np.arange(len(kinds)) - 0.4 + width / 2
    bars = [
        ax.bar(places + number * width, [own.get(kind, 0) for kind in kinds], width)
        for number, own in enumerate(counts.values())
    ]
    ax.set_xticks(range(len(kinds)), [kind.replace("_", " ") for kind in kinds])
    add_legend(ax, bars, counts)
    return ax


def _histograms(systems: _BySystem, key: str, ax: Axes) -> Axes:
    values = [[row[key] for row in rows if row[key] is not None] for rows in systems.values()]
    edges = np.histogram_bin_edges([value for own in values for value in own], 30)
    steps = [ax.stairs(np.histogram(own, edges)[0], edges, linewidth=1.8) for own in values]
    add_legend(ax, steps, systems)
    return ax


_DRAWERS: dict[str, Callable[[_BySystem, Axes | None], Axes]] = {
    "errors": _errors,
    "verdicts": _verdicts,
    "lengths": _lengths,
    "changes": _changes,
    "fits": _fits,
}
