"""Minimum error rate training (Och 2003): many weights at once, by exact line searches.

Along a line through the space of weights, each candidate's score is a straight line, and a list's
winner changes only at the corners of their upper envelope. So the metric takes few values on the
line, and all of them can be computed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

_RESTARTS = 8
_MOST_ROUNDS = 8
_CANDIDATES_FOR_MORE_RESTARTS = 20_000
"""Below this size there are more restarts: they cost little, and the optimum is harder to hit."""


class Problem(NamedTuple):
    base: Float[np.ndarray, "sentence candidate"]
    """The score before any weight. It is minus infinity for padding."""
    features: Float[np.ndarray, "feature sentence candidate"]
    statistics: Float[np.ndarray, "sentence candidate statistic"]
    metric: Callable[[np.ndarray], np.ndarray]
    """Maps sums of statistics to scores."""

    def scores(self, weights: Float[np.ndarray, " feature"]) -> np.ndarray:
        return self.base + np.tensordot(weights, self.features, 1)

    def quality(self, weights: Float[np.ndarray, " feature"]) -> float:
        winners = self.scores(weights).argmax(axis=1)
        return float(self.metric(self.statistics[np.arange(len(winners)), winners].sum(axis=0)))


def optimize(problem: Problem) -> list[Float[np.ndarray, " feature"]]:
    """Return the weights at which each restart ends. The first starts from zero."""
    rng, real = np.random.default_rng(0), np.isfinite(problem.base)
    # At these sizes, each feature varies within a list as much as the base score does.
    spreads = np.array([_spread(values, real) for values in problem.features])
    sizes = (_spread(problem.base, real) or 1) / np.where(spreads > 0, spreads, np.inf)
    restarts = _RESTARTS * (4 if real.sum() < _CANDIDATES_FOR_MORE_RESTARTS else 1)
    count = restarts if len(sizes) > 1 else 1  # One line search finds the best single weight.
    starts = [0 * sizes, *(sizes * rng.normal(size=(count - 1, len(sizes))))]
    return [_climb(problem, start, sizes, rng) for start in starts]


def _spread(values: np.ndarray, real: np.ndarray) -> float:
    return float(np.where(real, values, 0).std(axis=1, where=real).mean())


def _climb(
    problem: Problem, weights: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Search along each axis and two random directions, again and again until none gains."""
    best = problem.quality(weights)
    for _ in range(_MOST_ROUNDS):
        before = best
        random = sizes * rng.normal(size=(2 if len(sizes) > 1 else 0, len(sizes)))
        for direction in (*np.diag(sizes), *random):
            step, quality = line_search(problem, weights, direction)
            if quality > best + 1e-9:
                weights, best = weights + step * direction, quality
        if best < before + 1e-4 * abs(before) + 1e-9:
            break
    return weights


def line_search(
    problem: Problem, weights: np.ndarray, direction: np.ndarray
) -> tuple[float, float]:
    """Return the step to the middle of the line's best interval, and the metric there."""
    first, corners, sentence, old, new = _envelopes(
        problem.scores(weights), np.tensordot(direction, problem.features, 1)
    )
    order, statistics = np.argsort(corners, kind="stable"), problem.statistics
    changes = (statistics[sentence, new] - statistics[sentence, old])[order]
    leftmost = statistics[np.arange(len(first)), first].sum(axis=0, keepdims=True)
    qualities = problem.metric(np.concatenate([leftmost, changes]).cumsum(axis=0, dtype=float))
    if not len(corners):
        return 0.0, float(qualities[0])
    edges = np.concatenate([[corners.min() - 2], corners[order], [corners.max() + 2]])
    middles = (edges[:-1] + edges[1:]) / 2
    # Skip intervals so narrow that rounding the weights could leave them.
    qualities[np.diff(edges) < 1e-5 * (1 + np.abs(middles))] = -np.inf
    best = np.flatnonzero(qualities >= qualities.max() - 1e-12)
    nearest = best[np.abs(middles[best]).argmin()]
    return float(middles[nearest]), float(qualities[nearest])


def _envelopes(
    heights: Float[np.ndarray, "sentence candidate"],
    slopes: Float[np.ndarray, "sentence candidate"],
) -> tuple[Int[np.ndarray, " sentence"], np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Find where each list's winner changes along the line.

    Returns each list's winner at the far left, and then for each change its place on the line, its
    list, the old winner and the new one.
    """
    real = np.isfinite(heights)
    lowest = slopes.min(axis=1, keepdims=True, where=real, initial=np.inf)
    first = np.where(slopes == lowest, heights, -np.inf).argmax(axis=1)
    sentence, winner, found = np.arange(len(first)), first, []
    while len(sentence):  # All lists go from one corner to their next together.
        row = np.arange(len(sentence))
        steeper, below = slopes - slopes[row, winner, None], heights[row, winner, None] - heights
        meets = np.divide(below, steeper, out=np.full(below.shape, np.inf), where=steeper > 0)
        next_winner = meets.argmin(axis=1)
        goes_on = np.isfinite(corner := meets[row, next_winner])
        found.append([array[goes_on] for array in (corner, sentence, winner, next_winner)])
        if not goes_on.all():
            heights, slopes = heights[goes_on], slopes[goes_on]
        sentence, winner = sentence[goes_on], next_winner[goes_on]
    corners, sentences, old, new = map(np.concatenate, zip(*found, strict=True))
    return first, corners, sentences, old, new
