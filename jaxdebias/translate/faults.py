"""Read the faults of hypotheses off what the search knows of them. No second model is needed."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxdebias.models.interface import Facts
from jaxdebias.scoring.guard import most_repeated, repeats_allowed
from jaxdebias.search.requests import Found
from jaxdebias.search.terms.guard import PHRASE
from jaxdebias.text.alignment import best_run

_ENOUGH = 0.3
"""A token falls short below this share of what the best covered third of its source receives.

Being relative, it suits models that spend more or less of their attention on special tokens.
"""
_OMISSION = 3.5
"""The least shortfall of a run, in tokens, that counts."""
_LEAST_ATTENTION, _LEAST_LOG_PROB = 0.12, -0.4
"""For each token written. An output below both has been made up."""
_FAILURE = 10.0
"""The severity of a loop, of a made-up output and of one that was cut off."""


def severity(found: Found, eos: Sequence[int], facts: Facts) -> Float[np.ndarray, " hypothesis"]:
    """How bad each hypothesis's worst fault is. Below 1 it has none."""
    failed, request = is_astray(found, facts), found.request
    for row in np.flatnonzero(
        found.lengths >= min(2 * len(request.text), request.max_length)
    ).tolist():
        tokens = found.tokens_of(row)
        loops = most_repeated(tokens, PHRASE) > repeats_allowed(request.source)
        failed[row] |= loops or tokens[-1] not in eos
    return np.maximum(shortfalls(found), _FAILURE * failed)


def shortfalls(found: Found) -> Float[np.ndarray, " hypothesis"]:
    """The shortfall of each hypothesis's worst run, over the least that counts."""
    totals = _token_shortfalls(found).cumsum(axis=1)
    lowest = np.minimum(np.minimum.accumulate(totals, axis=1), 0)
    return (totals - lowest).max(axis=1, initial=0) / _OMISSION


def is_astray(found: Found, facts: Facts) -> Bool[np.ndarray, " hypothesis"]:
    """Whether the model hardly looked at the source, and was unsure of what it wrote.

    A decoder-only model always spends most of its attention elsewhere.
    """
    assert found.received is not None
    is_blind = found.received.sum(axis=1) < _LEAST_ATTENTION * found.lengths * (
        not facts.decoder_only
    )
    is_long = found.lengths > len(found.request.text) + 4
    return is_blind & is_long & (found.log_probs < _LEAST_LOG_PROB * found.lengths)


def worst_run(found: Found, facts: Facts) -> range:
    """The source tokens that the first hypothesis left out, or all if that is not its fault."""
    whole = range(len(found.request.text))
    if shortfalls(found)[0] < 1 or is_astray(found, facts)[0]:
        return whole
    return best_run(_token_shortfalls(found)[0], whole)


def _token_shortfalls(found: Found) -> Float[np.ndarray, "hypothesis text"]:
    """From 1 for a token with no attention, to -1 for one with plenty."""
    assert found.received is not None
    third = np.sort(found.received, axis=1)[:, -max(found.received.shape[1] // 3, 1) :]
    enough = third.sum(axis=1, keepdims=True) * (_ENOUGH / max(third.shape[1], 1))
    return 1 - np.minimum(found.received / (enough + 1e-9), 2)
