"""Coverage (Li et al. 2018), with a multilingual encoder in the place of the model's attention.

Each token of one text spreads one unit over the other text's tokens, by their cosines. A run of
source tokens that receives little was left out, and a run of target tokens that does was added.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxdebias.text.alignment import best_run

_States = Float[np.ndarray, "token width"]

_ENOUGH = 0.5
"""A token that receives less falls short."""
_UNRELATED = 0.35
"""A token whose best cosine is below this has no counterpart, and keeps most of its unit."""
_BLOCK, _NEAR, _WINDOW = 64, 256, 4096
"""Tokens. A block of one text gives only to the `_NEAR` of the other that match it best, or else
a common word anywhere in a long text would cover a gap. It looks for them in a window at its own
place, so time is linear."""


class Side(NamedTuple):
    """How one side of a pair is judged. The values were chosen on the development sets."""

    temperature: float
    most: float
    """A run counts if its shortfall, in tokens, is above this or above `least + share * tokens`."""
    least: float
    share: float


SOURCE = Side(temperature=0.03, most=4, least=1, share=0.25)
TARGET = Side(temperature=0.01, most=24, least=2, share=0.4)
"""Translations often have more tokens than their sources, so they are given more room."""


class Covered(NamedTuple):
    """How well one text is covered by the other."""

    runs: list[range]
    """The runs of tokens that count as uncovered."""
    severity: float
    """The worst run's shortfall, over the least that counts."""
    match: float
    """The mean of each token's best cosine."""


def coverage_of(text: _States, by: _States, side: Side) -> Covered:
    if not len(text):
        return Covered([], 0.0, float(not len(by)))
    received, best_cosines = _received(text, by, side.temperature)
    shortfalls = 1 - np.minimum(received, 1) / _ENOUGH
    worst = max(float(shortfalls[best_run(shortfalls, range(len(text)))].sum()), 0)
    limit = min(side.most, side.least + side.share * len(text), 0.9 * len(text))
    runs = list(_runs(shortfalls.tolist(), limit)) if worst > limit else []
    return Covered(runs, worst / limit, float(best_cosines.mean()))


def _received(
    takers: _States, givers: _States, temperature: float
) -> tuple[Float[np.ndarray, " token"], Float[np.ndarray, " token"]]:
    """What each of the `takers` receives in all, and its best cosine with any giver."""
    received, best = np.zeros((2, len(takers)), np.float32)
    block = max(1, min(_BLOCK, _WINDOW * len(givers) // (2 * len(takers))))
    for at in range(0, len(givers), block):
        middle = (2 * at + block) * len(takers) // (2 * len(givers))
        first = max(min(middle - _WINDOW // 2, len(takers) - _WINDOW), 0)
        cosines = takers[first : first + _WINDOW] @ givers[at : at + block].T
        start = _counterpart(_shares(cosines, temperature)) if len(cosines) > _NEAR else 0
        cosines, near = cosines[start : start + _NEAR], slice(first + start, first + start + _NEAR)
        received[near] += _shares(cosines, temperature)
        best[near] = np.maximum(best[near], cosines.max(axis=1))
    return received, best


def _shares(
    cosines: Float[np.ndarray, "taker giver"], temperature: float
) -> Float[np.ndarray, " taker"]:
    top = cosines.max(axis=0, initial=_UNRELATED)
    weights, kept = (np.exp((each - top) / temperature) for each in (cosines, _UNRELATED))
    return (weights / (weights.sum(axis=0) + kept)).sum(axis=1)


def _counterpart(shares: Float[np.ndarray, " taker"]) -> int:
    """Where the `_NEAR` tokens begin that receive the most, with the most in their middle."""
    middle = int(np.convolve(shares, np.bartlett(_NEAR), "same").argmax())
    return max(min(middle - _NEAR // 2, len(shares) - _NEAR), 0)


def _runs(shortfalls: list[float], limit: float) -> Iterator[range]:
    """The runs whose sum is above `limit`. A covered stretch of that size parts two of them.

    >>> list(_runs([1, 1, -1, 1, 1, -1, -1, -1, 1, 1, 1, -1], limit=2))
    [range(0, 5), range(8, 11)]
    """
    start, stop, total, peak = 0, 0, 0.0, 0.0
    for after, shortfall in enumerate([*shortfalls, -np.inf], 1):
        total += shortfall
        if total > peak:
            stop, peak = after, total
        elif total <= max(peak - limit, 0):
            if peak > limit:
                yield range(start, stop)
            start, total, peak = after, 0.0, 0.0
