"""Read the faults of hypotheses off what the search knows of them. No second model is needed."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxdebias.search.requests import Found
from jaxdebias.search.terms.guard import PHRASE
from jaxdebias.text.alignment import best_run
from jaxdebias.text.words import ngrams
from jaxdebias.translate.profile.profile import Profile

_FAILURE = 10.0
"""The severity of a loop, of a made-up output and of one that was cut off."""


@dataclasses.dataclass(frozen=True)
class Judge:
    eos: Sequence[int]
    is_limited: bool
    """The user has set a length limit, so an output that reaches it is meant to stop short."""
    profile: Profile

    def severity(self, found: Found) -> Float[np.ndarray, " hypothesis"]:
        """How bad each hypothesis's worst fault is. Below 1 it has none."""
        failed, request = self.is_made_up(found), found.request
        is_long = found.lengths >= min(2 * len(request.text), request.max_length)
        for row in np.flatnonzero(is_long).tolist():
            tokens = found.tokens_of(row)
            loops = _most_repeated(tokens, PHRASE) > max(2, _most_repeated(request.source, 2))
            failed[row] |= loops or tokens[-1] not in self.eos
        severity = np.maximum(shortfalls(found, self.profile), _FAILURE * failed)
        return severity * (found.lengths < request.max_length) if self.is_limited else severity

    def is_made_up(self, found: Found) -> Bool[np.ndarray, " hypothesis"]:
        """Whether the model hardly looked at the source, and was unsure of what it wrote."""
        is_unsure = found.log_probs < self.profile.least_log_prob * found.lengths
        return is_unsure & (attention_per_step(found) < self.profile.least_attention)

    def worst_run(self, found: Found) -> range:
        """The source tokens that the first hypothesis left out, or none if it has another fault."""
        if shortfalls(found, self.profile)[0] < 1 or self.is_made_up(found)[0]:
            return range(0)
        return best_run(_token_shortfalls(found, self.profile)[0], range(len(found.request.text)))

    def covers_more(self, retry: Found, first: Found) -> bool:
        """An omission is mended only by writing more, and an invention by reading more."""
        if self.is_made_up(first)[0]:
            return attention_per_step(retry)[0] > 1.5 * attention_per_step(first)[0]
        is_omission = bool(self.worst_run(first)) and first.tokens_of(0)[-1] in self.eos
        is_better = self.severity(retry)[0] < max(1, self.severity(first)[0] / 2)
        return is_better and (retry.lengths[0] > first.lengths[0] or not is_omission)


def _most_repeated(tokens: Sequence[int], length: int) -> int:
    return max(Counter(ngrams(tokens, length)).values(), default=0)


def attention_per_step(found: Found) -> Float[np.ndarray, " hypothesis"]:
    assert found.received is not None
    return found.received.sum(axis=1) / found.lengths


def shortfalls(found: Found, profile: Profile) -> Float[np.ndarray, " hypothesis"]:
    """The shortfall of each hypothesis's worst run, over the least that counts."""
    totals = _token_shortfalls(found, profile).cumsum(axis=1)
    lowest = np.minimum(np.minimum.accumulate(totals, axis=1), 0)
    return (totals - lowest).max(axis=1, initial=0) / profile.least_omission


def _token_shortfalls(found: Found, profile: Profile) -> Float[np.ndarray, "hypothesis text"]:
    """From 1 for a token with no attention, to -1 for one with plenty."""
    assert found.received is not None
    third = np.sort(found.received, axis=1)[:, -max(found.received.shape[1] // 3, 1) :]
    enough = third.sum(axis=1, keepdims=True) * (profile.enough_coverage / max(third.shape[1], 1))
    return 1 - np.minimum(found.received / (enough + 1e-9), 2)
