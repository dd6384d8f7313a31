"""A plot for each table. It needs the `plots` extra."""

import io
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from jaxdebias.diagnosis.table import Row, Table
from jaxdebias.evaluation.drawing import add_legend, labelled_axes

_BySystem = dict[str, list[Row]]


def draw(table: Table, ax: Axes | None) -> Axes:
    rows = {name: [row for row in table.rows if row["system"] == name] for name in table.systems}
    ax = labelled_axes(ax, "", "")
    # A system keeps its colour in a plot that lacks some of the others.
    if colours := [f"C{number}" for number, own in enumerate(rows.values()) if own]:
        ax.set_prop_cycle(color=[to_hex(colour) for colour in colours])
    return _DRAWERS[table.name]({name: own for name, own in rows.items() if own}, ax)


def as_png(table: Table) -> bytes:
    """It opens no window, and leaves no figure behind in a notebook."""
    figure, file = Figure(figsize=(5.2, 3), layout="constrained"), io.BytesIO()
    draw(table, figure.subplots())
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()


def _scores(systems: _BySystem, ax: Axes) -> Axes:
    scores = {name: {"BLEU": r["bleu"], "chrF": r["chrf"]} for name, (r,) in systems.items()}
    return _bars(scores, labelled_axes(ax, "", "Score"))


def _losses(systems: _BySystem, ax: Axes) -> Axes:
    lost = {name: {r["fault"]: r["chrf_lost"] for r in rows} for name, rows in systems.items()}
    return _bars(lost, labelled_axes(ax, "", "chrF lost"))


def _errors(systems: _BySystem, ax: Axes) -> Axes:
    if any(row["no_loss"] is None for (row,) in systems.values()):
        missed = {name: {"missed": row["missed"]} for name, (row,) in systems.items()}
        return _bars(missed, labelled_axes(ax, "", "Lines"))
    kinds = "search", "ranking", "model"
    lost = {name: {k: row[f"{k}_cost"] for k in kinds} for name, (row,) in systems.items()}
    return _bars(lost, labelled_axes(ax, "Kind of error", "chrF lost"))


def _verdicts(systems: _BySystem, ax: Axes) -> Axes:
    return _histograms(systems, "chrf_lost", labelled_axes(ax, "chrF lost", "Lines"))


def _lengths(systems: _BySystem, ax: Axes) -> Axes:
    has_quality = any(rows[0]["bleu"] is not None for rows in systems.values())
    key, label = ("bleu", "BLEU") if has_quality else ("length_ratio", "Length ratio")
    ax = labelled_axes(ax, "Words", label)
    curves = ([[row[k] for row in rows] for k in ("words", key)] for rows in systems.values())
    ax.tick_params("x", labelsize="small")
    add_legend(ax, [ax.plot(*curve, marker="o")[0] for curve in curves], systems)
    return ax


def _changes(systems: _BySystem, ax: Axes) -> Axes:
    if any(rows[0]["chrf_change"] is not None for rows in systems.values()):
        return _histograms(systems, "chrf_change", labelled_axes(ax, "Change in chrF", "Lines"))
    faults = {
        name: Counter(row["fault_after"] or "none" for row in rows)
        for name, rows in systems.items()
    }
    return _bars(faults, labelled_axes(ax, "Fault of a changed line", "Lines"))


def _fits(systems: _BySystem, ax: Axes) -> Axes:
    return _histograms(systems, "slope", labelled_axes(ax, "Slope of the fit", "Lists"))


def _bars(counts: dict[str, Any], ax: Axes) -> Axes:
    kinds, width = (
        list(dict.fromkeys(k for own in counts.values() for k in own)),
        0.8 / max(len(counts), 1),
    )
    places = np.arange(len(kinds)) - 0.4 + width / 2
    bars = [
        ax.bar(places + number * width, [own.get(kind) or 0 for kind in kinds], width)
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


_DRAWERS: dict[str, Callable[[_BySystem, Axes], Axes]] = {
    "scores": _scores,
    "losses": _losses,
    "errors": _errors,
    "verdicts": _verdicts,
    "lengths": _lengths,
    "changes": _changes,
    "fits": _fits,
}
