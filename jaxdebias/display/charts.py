"""The kinds of chart that plots, reports and diagnoses draw. They need the `plots` extra."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

_MARKERS = "osD^vP*X"


def labelled_axes(ax: Axes | None, x: str, y: str, size: tuple[float, float] = (6.4, 4)) -> Axes:
    """Label the given axes, or those of a new figure."""
    ax = ax or plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.grid(alpha=0.3)
    return ax


def add_legend(ax: Axes, handles: Sequence, names: Iterable[str]) -> Axes:
    """Show the names as typed. As labels, Matplotlib would hide `_this` and typeset `$that$`."""
    for text in ax.legend(handles, list(names)).get_texts():
        text.set_parse_math(False)
    return ax


def curves(ax: Axes, series: Mapping[str, Mapping[Any, float]]) -> Axes:
    """Draw a line for each `{x: y}`."""
    lines = []
    for number, curve in enumerate(series.values()):
        xs = sorted(curve)
        lines += ax.plot(xs, [curve[x] for x in xs], marker=_MARKERS[number % len(_MARKERS)])
    return add_legend(ax, lines, series)


def curves_by_beam(ax: Axes, series: Mapping[str, Mapping[int, float]]) -> Axes:
    beams = sorted({beam for curve in series.values() for beam in curve})
    curves(ax, series).set_xscale("log")
    ax.set_xticks(beams, map(str, beams))
    ax.minorticks_off()
    return ax


def bars(ax: Axes, series: Mapping[str, Mapping[str, float | None]]) -> Axes:
    """Draw a group of bars for each category, from a `{category: height}` for each series."""
    categories = list(dict.fromkeys(key for heights in series.values() for key in heights))
    width = 0.8 / max(len(series), 1)
    places = np.arange(len(categories)) - 0.4 + width / 2
    groups = [
        ax.bar(places + number * width, [heights.get(key) or 0 for key in categories], width)
        for number, heights in enumerate(series.values())
    ]
    ax.set_xticks(range(len(categories)), categories)
    return add_legend(ax, groups, series)


def histograms(ax: Axes, series: Mapping[str, Sequence[float]], bins: Any = 30) -> Axes:
    """Draw each series' histogram on shared `bins`, which are a count or an array of edges."""
    edges = np.histogram_bin_edges([value for each in series.values() for value in each], bins)
    counts = (np.histogram(each, edges)[0] for each in series.values())
    return add_legend(ax, [ax.stairs(each, edges, linewidth=1.8) for each in counts], series)


def intervals(ax: Axes, rows: Sequence[tuple[str, float, float]]) -> Axes:
    """Draw a row for each name, value and half interval, with the first at the top."""
    for row, (_, value, interval) in enumerate(rows):
        ax.errorbar(value, row, xerr=interval, marker="o", capsize=4)
    ax.set_yticks(range(len(rows)), [name for name, _, _ in rows], parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return ax
