"""Coverage (Li et al. 2018), with a multilingual encoder in the place of the model's attention.

Each token of one text spreads one unit over the other text's tokens, by their cosines. A run of
source tokens that receives little was left out, and a run of target tokens that does was added.
"""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxdebias.features.token_states import Embedded
from jaxdebias.text.alignment import max_subarray

_States = Float[np.ndarray, "token width"]
_PerToken = Float[np.ndarray, " token"]

_ENOUGH = 0.5
"""A token that receives less falls short."""
_UNRELATED = 0.35
"""A token whose best cosine is below this has no counterpart, and keeps most of its unit."""
_BLOCK, _NEAR, _WINDOW = 64, 256, 4096
"""In tokens. A block of one text spreads its units only over the `_NEAR` tokens of the other that
match it best, or a common word anywhere in a long text would cover a gap. They are sought in a
window around the block's own position, which keeps the time linear."""


class Side(NamedTuple):
    """How one side of a pair is judged. The values were chosen on the development sets."""

    temperature: float
    most: float
    """A run is uncovered if its shortfall is above this or above `least + share * tokens`."""
    least: float
    share: float


SOURCE = Side(temperature=0.03, most=4, least=1, share=0.25)
TARGET = Side(temperature=0.01, most=24, least=2, share=0.4)
"""Translations often have more tokens than their sources, so they are given more room."""


class Coverage(NamedTuple):
    """How well each token of one text is covered by the other text."""

    spans: list[tuple[int, int]]
    """The characters of each token."""
    shortfalls: _PerToken
    """From 1 if it receives nothing, to -1 if it receives a whole unit."""
    cosines: _PerToken
    """The cosine with the token that matches it best."""
    losses: _PerToken
    """How much better that token matches some other token. It is 0 for a mutual best match."""
    limit: float
    """A run counts as uncovered if its shortfall is above this."""
    match: float
    """The mean of the cosines."""

    @property
    def severity(self) -> float:
        """The worst run's shortfall, divided by `limit`."""
        if not self.spans:
            return 0.0
        worst = max_subarray(self.shortfalls, range(len(self.spans)))
        return max(float(self.shortfalls[worst].sum()), 0) / self.limit

    def runs(self, severity: float = 1) -> list[range]:
        """The runs of tokens that are uncovered, at least to this severity."""
        return list(runs_above(self.shortfalls.tolist(), severity * self.limit))

    def tokens_in(self, start: int, stop: int) -> slice:
        """The tokens that overlap a range of characters."""
        first = bisect.bisect_right(self.spans, start, key=lambda span: span[1])
        return slice(first, bisect.bisect_left(self.spans, stop, key=lambda span: span[0]))


def coverage_of(text: Embedded, by: Embedded, side: Side) -> Coverage:
    received, cosines, losses = _received(text.states, by.states, side.temperature)
    count, shortfalls = len(text.spans), 1 - np.minimum(received, 1) / _ENOUGH
    limit = min(side.most, side.least + side.share * count, 0.9 * count)
    match_if_empty = 0.0 if by.spans else 1.0
    match = float(cosines.mean()) if count else match_if_empty
    return Coverage(text.spans, shortfalls, cosines, losses, limit, match)


def _received(
    receivers: _States, senders: _States, temperature: float
) -> tuple[_PerToken, _PerToken, _PerToken]:
    """For each receiver: the sum that it receives, its best cosine with a sender, and its loss."""
    received, best, losses = np.zeros((3, len(receivers)), np.float32)
    block = max(1, min(_BLOCK, _WINDOW * len(senders) // max(2 * len(receivers), 1)))
    for at in range(0, len(senders), block) if len(receivers) else ():
        middle = (2 * at + block) * len(receivers) // (2 * len(senders))
        first = max(min(middle - _WINDOW // 2, len(receivers) - _WINDOW), 0)
        cosines = receivers[first : first + _WINDOW] @ senders[at : at + block].T
        start = _counterpart(_shares(cosines, temperature)) if len(cosines) > _NEAR else 0
        cosines, near = cosines[start : start + _NEAR], slice(first + start, first + start + _NEAR)
        received[near] += _shares(cosines, temperature)
        own, senders_best = cosines.max(axis=1), cosines.max(axis=0)[cosines.argmax(axis=1)]
        losses[near] = np.where(own > best[near], senders_best - own, losses[near])
        best[near] = np.maximum(best[near], own)
    return received, best, losses


def _shares(
    cosines: Float[np.ndarray, "receiver sender"], temperature: float
) -> Float[np.ndarray, " receiver"]:
    """Each sender spreads one unit by the softmax of its cosines. This sums what each receives."""
    top = cosines.max(axis=0, initial=_UNRELATED)
    weights, kept = (np.exp((each - top) / temperature) for each in (cosines, _UNRELATED))
    return (weights / (weights.sum(axis=0) + kept)).sum(axis=1)


def _counterpart(shares: Float[np.ndarray, " receiver"]) -> int:
    """The start of the `_NEAR` tokens that receive the most, weighted towards their middle."""
    middle = int(np.convolve(shares, np.bartlett(_NEAR), "same").argmax())
    return max(min(middle - _NEAR // 2, len(shares) - _NEAR), 0)


def runs_above(shortfalls: list[float], limit: float) -> Iterator[range]:
    """The runs whose sum is above `limit`. A covered stretch of that size separates two runs.

    >>> list(runs_above([1, 1, -1, 1, 1, -1, -1, -1, 1, 1, 1, -1], limit=2))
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
