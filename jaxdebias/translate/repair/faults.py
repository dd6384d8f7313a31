"""Read the faults of hypotheses off what the search knows of them. No second model is needed."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdebias.checks.loops import Loops, may_repeat
from jaxdebias.search.requests import Found
from jaxdebias.text.alignment import max_subarray
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.profile.profile import Profile

_FAILURE = 10.0
"""The severity of a loop, of a hallucination and of an output that was cut off."""
_FULL_TOKEN = 4
"""Bytes. A shorter token counts for less, since a right translation often skips `as a` or `of`."""
_GAIN_OVER_LOSS = 4
"""A repair must cover this many tokens anew for each that it stops covering."""


class _Rows(NamedTuple):
    """The hypotheses of some lists, one after another."""

    received: Float[np.ndarray, "hypothesis text"]
    """Padded with zeros."""
    weights: Float[np.ndarray, "hypothesis text"]
    """How much each source token counts, from 0 to 1. Padding has 0."""
    sizes: Int[np.ndarray, " hypothesis"]
    """The tokens of the source's text."""
    limits: Int[np.ndarray, " hypothesis"]
    lengths: Int[np.ndarray, " hypothesis"]
    log_probs: Float[np.ndarray, " hypothesis"]

    @classmethod
    def of(cls, lists: Sequence[Found], weight_of: Callable[[int], float]) -> "_Rows":
        facts = [(len(f.lengths), len(f.request.text), f.request.max_length) for f in lists]
        counts, sizes, limits = np.array(facts).T
        received, start = np.zeros((counts.sum(), sizes.max(initial=1)), np.float32), 0
        weights = np.zeros_like(received)
        for found, (count, size, _) in zip(lists, facts, strict=True):
            source, text = found.request.source, found.request.text
            received[start : start + count, :size] = found.received
            weights[start : start + count, :size] = [
                *map(weight_of, source[text.start : text.stop])
            ]
            start += count
        lengths = np.concatenate([found.lengths for found in lists])
        log_probs = np.concatenate([found.log_probs for found in lists])
        sizes, limits = sizes.repeat(counts), limits.repeat(counts)
        return cls(received, weights, sizes, limits, lengths, log_probs)


@dataclasses.dataclass(frozen=True)
class FaultDetector:
    tokenizer: Tokenizer
    is_limited: bool
    """The user has set a length limit, so an output that reaches it is meant to stop short."""
    profile: Profile

    def severity(self, found: Found) -> Float[np.ndarray, " hypothesis"]:
        """How bad each hypothesis's worst fault is. Below 1 it has none."""
        return self.severities([found])

    def are_sound(self, lists: Sequence[Found]) -> list[bool]:
        """Whether no hypothesis of each list has a fault."""
        owners = np.repeat(np.arange(len(lists)), [len(found.lengths) for found in lists])
        return (np.bincount(owners, self.severities(lists) >= 1, len(lists)) == 0).tolist()

    def severities(self, lists: Sequence[Found]) -> Float[np.ndarray, " hypothesis"]:
        """The `severity` of the hypotheses of many lists, in one pass over all of them."""
        rows = self._rows(lists)
        failed = self._are_hallucinated(rows)
        long = np.flatnonzero(rows.lengths >= np.minimum(2 * rows.sizes, rows.limits)).tolist()
        places = (
            [(found, row) for found in lists for row in range(len(found.lengths))] if long else []
        )
        for index in long:
            failed[index] |= self._loops_or_is_cut_off(*places[index])
        severity = np.maximum(_shortfalls(rows, self.profile), np.where(failed, _FAILURE, 0))
        return np.where(rows.lengths < rows.limits, severity, 0) if self.is_limited else severity

    def is_hallucinated(self, found: Found) -> Bool[np.ndarray, " hypothesis"]:
        """Whether the model hardly looked at the source, and was unsure of what it wrote."""
        return self._are_hallucinated(self._rows([found]))

    def is_unsure(self, rows: Found | _Rows) -> Bool[np.ndarray, " hypothesis"]:
        return rows.log_probs < self.profile.least_log_prob * rows.lengths

    def _are_hallucinated(self, rows: _Rows) -> Bool[np.ndarray, " hypothesis"]:
        # Unlike `sum`, this is the same with any padding.
        total = rows.received.cumsum(axis=1)[:, -1]
        return self.is_unsure(rows) & (total < self.profile.least_attention * rows.lengths)

    def _loops_or_is_cut_off(self, found: Found, row: int) -> bool:
        tokens, request, tokenizer = found.tokens_of(row), found.request, self.tokenizer
        if tokens[-1] not in tokenizer.eos:
            return True
        if not may_repeat(text := tokenizer.target.decode(tokens)):
            return False
        read = tokenizer.source.decode(request.source[request.text.start : request.text.stop])
        return Loops(read).are_in(text)

    def worst_run(self, found: Found) -> range:
        """The source tokens that the first hypothesis left out, or none if it has another fault."""
        rows = self._rows([found])
        if _shortfalls(rows, self.profile)[0] < 1 or self._are_hallucinated(rows)[0]:
            return range(0)
        return max_subarray(
            _token_shortfalls(rows, self.profile)[0], range(len(found.request.text))
        )

    def covers_more(self, retry: Found, first: Found) -> bool:
        """An omission is mended only by writing more, and a hallucination by reading more."""
        if self.is_hallucinated(first)[0]:
            return _attention_per_step(retry)[0] > 1.5 * _attention_per_step(first)[0]
        is_omission = bool(self.worst_run(first)) and first.tokens_of(0)[-1] in self.tokenizer.eos
        if is_omission and retry.lengths[0] <= first.lengths[0]:
            return False
        is_better = self.severity(retry)[0] < max(1, self.severity(first)[0] / 2)
        old, new = (_token_shortfalls(self._rows([f]), self.profile)[0] for f in (first, retry))
        gained, lost = old[(old > 0) & (new <= 0)].sum(), new[(new > 0.5) & (old <= 0)].sum()
        return bool(is_better and gained >= _GAIN_OVER_LOSS * lost)

    def _rows(self, lists: Sequence[Found]) -> _Rows:
        return _Rows.of(lists, self._weight_of)

    @cached_property
    def _weight_of(self) -> Callable[[int], float]:
        """Where a word takes many tokens, they share its weight."""
        written, most = self.tokenizer.source.said, 1 / self.profile.tokens_per_word[0]
        return cache(lambda token: min(len(written(token).strip()) / _FULL_TOKEN, most))


def _attention_per_step(found: Found) -> Float[np.ndarray, " hypothesis"]:
    assert found.received is not None
    return found.received.sum(axis=1) / found.lengths


def _shortfalls(rows: _Rows, profile: Profile) -> Float[np.ndarray, " hypothesis"]:
    """The shortfall of each hypothesis's worst run of tokens, divided by `least_omission`.

    This is `max_subarray`'s sum, for many rows at once.
    """
    totals = _token_shortfalls(rows, profile).cumsum(axis=1)
    lowest = np.minimum(np.minimum.accumulate(totals, axis=1), 0)
    return (totals - lowest).max(axis=1, initial=0) / profile.least_omission


def _token_shortfalls(rows: _Rows, profile: Profile) -> Float[np.ndarray, "hypothesis text"]:
    """`weight * (1 - min(received / enough, 2))`, which is positive if a token lacks attention."""
    third = np.maximum(rows.sizes // 3, 1)
    best_first = np.sort(rows.received, axis=1)[:, ::-1][:, : third.max(initial=1)]
    best = best_first.cumsum(axis=1)[np.arange(len(third)), third - 1] / third.astype(np.float32)
    enough = best[:, None] * profile.enough_coverage + 1e-9
    return rows.weights * (1 - np.minimum(rows.received / enough, 2))
