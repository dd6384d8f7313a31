"""A grid search that grows the grid while its best point lies on an edge."""

import itertools
import math
from collections.abc import Callable, Mapping

from jaxdebias.errors import warn
from jaxdebias.scoring.stage import Range

_MOST_EXTENSIONS = 40

Point = dict[str, float]


def grid_search(
    objective: Callable[[Point], float], ranges: Mapping[str, Range], centre: Point | None = None
) -> Point:
    """Return the best point. A key in `centre` starts from that value and its two neighbours."""
    axes = {key: _first_axis(allowed, (centre or {}).get(key)) for key, allowed in ranges.items()}
    scores: dict[tuple[float, ...], float] = {}
    for _ in range(_MOST_EXTENSIONS):
        # Points are tried from the middle outwards, so that a tie never drags the grid along.
        for values in itertools.product(*map(_inside_out, axes.values())):
            if values not in scores:
                scores[values] = objective(dict(zip(axes, values, strict=True)))
        best = dict(zip(axes, max(scores, key=scores.__getitem__), strict=True))
        beyond = [
            (key, value)
            for key, axis in axes.items()
            for value in _around(best[key], ranges[key])
            if not any(math.isclose(value, known, abs_tol=2e-6) for known in axis)
        ]
        if not beyond:
            return best
        for key, value in beyond:
            axes[key] = sorted([*axes[key], value])
    warn(f"the best point was still on the grid's edge after {_MOST_EXTENSIONS} extensions")
    return best


def _inside_out(axis: list[float]) -> list[float]:
    return sorted(axis, key=lambda value: abs(2 * value - axis[0] - axis[-1]))


def _first_axis(allowed: Range, centre: float | None) -> list[float]:
    if centre is not None:
        return _around(centre, allowed)
    steps = round((allowed.last - allowed.first) / allowed.step)
    return [round(allowed.first + step * allowed.step, 6) for step in range(steps + 1)]


def _around(value: float, allowed: Range) -> list[float]:
    nearby = (round(value + step * allowed.step, 6) for step in (-1, 0, 1))
    return [value + 0.0 for value in nearby if allowed.allows(value)]  # This turns -0.0 into 0.0.
