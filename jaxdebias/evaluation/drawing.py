"""What all plots share, and those of reports. It needs the `plots` extra."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

_X = TypeVar("_X", int, float)
_MARKERS = "osD^vP*X"


def by_beam(curves: Mapping[str, Mapping[int, float]], measure: str, ax: Axes | None) -> Axes:
    ax = draw_curves(curves, labelled_axes(ax, "Beam size", measure))
    beams = sorted({beam for curve in curves.values() for beam in curve})
    ax.set_xscale("log")
    ax.set_xticks(beams, map(str, beams))
    ax.minorticks_off()
    return ax


def by_system(scores: Sequence[tuple[str, float, float]], measure: str, ax: Axes | None) -> Axes:
    """One row for each system's name, value and half interval, the first at the top."""
    ax = labelled_axes(ax, measure, "", (6.4, 1.2 + 0.4 * len(scores)))
    for row, (_, value, interval) in enumerate(scores):
        ax.errorbar(value, row, xerr=interval, marker="o", capsize=4)
    ax.set_yticks(range(len(scores)), [name for name, _, _ in scores], parse_math=False)
    ax.set_ylim(len(scores) - 0.5, -0.5)
    return ax


def labelled_axes(ax: Axes | None, x: str, y: str, size: tuple[float, float] = (6.4, 4)) -> Axes:
    ax = ax or plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.grid(alpha=0.3)
    return ax


def draw_curves(curves: Mapping[str, Mapping[_X, float]], ax: Axes) -> Axes:
    lines = [
        ax.plot(*np.reshape(sorted(curve.items()), (-1, 2)).T, marker=_MARKERS[i % len(_MARKERS)])
        for i, curve in enumerate(curves.values())
    ]
    add_legend(ax, [line for (line,) in lines], curves)
    return ax


def add_legend(ax: Axes, handles: Sequence, names: Iterable[str]) -> None:
    """Show the names as typed. As labels, Matplotlib would hide `_this` and typeset `$that$`."""
    for text in ax.legend(handles, list(names)).get_texts():
        text.set_parse_math(False)
