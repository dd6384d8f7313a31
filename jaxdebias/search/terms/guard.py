"""The guard inside the search.

Once a copy or a loop has begun, the model is almost sure of its further tokens, so it overtakes
every translation in a wide beam. A penalty on those tokens takes that advantage away.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.runtime.shapes import pad_rows
from jaxdebias.scoring.guard import is_summary, ngrams, repeats_allowed, share_of
from jaxdebias.search.requests import Request
from jaxdebias.search.terms.term import Term, TermContext

PENALTY = 1.0
"""In nats. A translated token costs about half as much."""
PHRASE = 6
"""The tokens that make a phrase, about three words."""


class CopyPenalty(Term):
    """Penalise a pair of tokens that the source has, unless the greedy output has it too."""

    name = "copies"
    needs_greedy_output = True

    def prepare(self, requests: Sequence[Request], source_length: int) -> np.ndarray:
        rows = [copy_penalties(r.source, r.text, r.greedy or ()) for r in requests]
        return pad_rows(rows, (len(rows), source_length), np.float32)

    def extend(
        self, state: None, token: Int[Array, "sentence row"], context: TermContext
    ) -> tuple[None, Float[Array, "sentence row"]]:
        copied = _phrase_ends(context.source[:, None], 2, token, context)
        return state, -(copied * context.inputs[:, None]).max(axis=-1)


class LoopPenalty(Term):
    """Penalise a token that completes a phrase more often than the source gives reason to."""

    name = "loops"

    def prepare(self, requests: Sequence[Request], source_length: int) -> np.ndarray:
        return np.array([repeats_allowed(request.source) for request in requests], np.int32)

    def extend(
        self, state: None, token: Int[Array, "sentence row"], context: TermContext
    ) -> tuple[None, Float[Array, "sentence row"]]:
        step = jnp.arange(context.tokens.shape[-1])[None, None]
        written = (step >= PHRASE - 1) & (step < context.position[:, None, None])
        earlier = _phrase_ends(context.tokens, PHRASE, token, context) & written
        return state, -PENALTY * (earlier.sum(axis=-1) >= context.inputs[:, None])


def copy_penalties(source: Sequence[int], text: range, greedy: Sequence[int]) -> list[float]:
    """For each token of `source`, the penalty for writing it right after the one before it.

    What the greedy output copies is free, and the more it copies, the less the rest costs.

    >>> copy_penalties([5, 6, 7, 8, 1], range(4), greedy=[9, 7, 8, 4, 1])
    [0.0, 0.5, 0.5, 0.0, 0.0]
    """
    penalties, words = [0.0] * len(source), source[text.start : text.stop]
    if not is_summary(greedy, words):
        pairs, free = ngrams(words, 2), set(ngrams(greedy, 2))
        penalty = PENALTY * max(0.0, 1 - 2 * share_of(set(pairs), greedy))
        for place, pair in enumerate(pairs, text.start + 1):
            penalties[place] = 0.0 if pair in free else penalty
    return penalties


def _phrase_ends(
    text: Int[Array, "sentence #row place"],
    size: int,
    token: Int[Array, "sentence row"],
    context: TermContext,
) -> Bool[Array, "sentence row place"]:
    """The places in `text` that end the same `size` tokens as `token` does in its row."""
    now = context.position[:, None, None]
    found = (text == token[..., None]) & (now >= size - 1)
    for back in range(1, size):
        earlier = jnp.take_along_axis(context.tokens, now - back, axis=-1, mode="clip")
        found &= jnp.roll(text, back, axis=-1) == earlier
    return found
