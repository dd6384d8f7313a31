"""Past translations inside the search: each votes for the token with which it went on.

A vote counts more the longer the row has followed that translation. It is also scaled by how much
less likely the model finds the token now than it did under the past source. So where the two
sources differ, as in a number or a negation, the vote fades and the model's own word wins.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxdebias.runtime.shapes import bucket, pad_rows
from jaxdebias.runtime.sums import ordered_sum
from jaxdebias.search.requests import Example, Request
from jaxdebias.search.terms.term import RowScores, SearchStep, SearchTerm, static

_START = -1
"""What stands before an example's first token."""
_Followed = Int[Array, "sentence row place"]
"""For each token of the examples, how many of those before it are the row's latest."""


class _Examples(NamedTuple):
    """The tokens of all of a sentence's examples, end to end."""

    token: Int[ArrayLike, "sentence place"]
    previous: Int[ArrayLike, "sentence place"]
    first: Int[ArrayLike, "sentence place"]
    """The first place that holds the same token, where its votes are summed."""
    log_prob: Float[ArrayLike, "sentence place"]
    weight: Float[ArrayLike, "sentence place"]


class Recall(SearchTerm):
    """Mixes the examples' votes into the model's probabilities."""

    name = "search:recall"
    places: int = static()
    by_context: tuple[float, ...] = (0.0, 0.1, 0.3, 0.6, 1.0)
    """A factor on a vote, by how many tokens the row has followed its example."""
    tolerance: float = 0.5
    """The nats that a token may have lost before it is doubted."""
    doubt: float = 2.0
    """Beyond that, its vote falls by this many nats for each."""
    penalty: float = 1.0
    """And where the row follows its example, the model's own probability for it by this many."""

    def prepare(self, sentences: Sequence[Request], source_length: int) -> _Examples:
        columns = zip(*(_laid_out(each.examples) for each in sentences), strict=True)
        kinds, shape = (*[np.int32] * 3, *[np.float32] * 2), (len(sentences), self.places)
        return _Examples(
            *(pad_rows(c, shape, kind) for c, kind in zip(columns, kinds, strict=True))
        )

    def start(self, step: SearchStep) -> _Followed:
        return jnp.zeros((*step.log_prob.shape, self.places), jnp.int32)

    def before_token(self, state: _Followed, step: SearchStep) -> tuple[_Followed, float]:
        now, previous = step.position[:, None, None], step.inputs.previous[:, None]
        latest = jnp.take_along_axis(step.tokens, now - 1, axis=2, mode="clip")
        # At the start, the whole context agrees.
        longer = jnp.where(now == 0, len(self.by_context), jnp.roll(state, 1, axis=2) + 1)
        return jnp.where(previous == jnp.where(now == 0, _START, latest), longer, 0), 0.0

    def for_tokens(self, state: _Followed, step: SearchStep) -> RowScores:
        assert step.token_scores is not None
        token, _, first, log_prob, weight = (array[:, None] for array in step.inputs)
        sentence, row, _ = jnp.ogrid[: len(state), : state.shape[1], :1]
        now = step.token_scores[sentence, row, token]
        lost = jnp.maximum(log_prob - now - self.tolerance, 0)
        context = jnp.take(jnp.asarray(self.by_context), state, mode="clip")
        votes = weight * context * jnp.exp(-self.doubt * lost)
        stale = jnp.where(
            context * weight > 0, self.penalty * context * jnp.minimum(weight, 1) * lost, 0
        )
        stale = jnp.zeros_like(stale).at[sentence, row, first].max(stale)[sentence, row, first]
        summed = jnp.zeros_like(votes).at[sentence, row, first].add(votes)[sentence, row, first]
        gains = jnp.logaddexp(-stale, jnp.where(summed > 0, jnp.log(summed) - now, -jnp.inf))
        cost = jnp.log1p(ordered_sum(votes))[..., None]
        voted = jnp.where(weight > 0, token, step.token_scores.shape[2])
        others = jnp.broadcast_to(-cost, step.token_scores.shape)
        return others.at[sentence, row, voted].set(gains - cost, mode="drop")


def places_for(examples: Sequence[Example]) -> int:
    """The size of the program for these examples. With none it is 0."""
    return bucket(size, 128, factor=4) if (size := sum(len(e.tokens) for e in examples)) else 0


def _laid_out(examples: Sequence[Example]) -> tuple[list, ...]:
    tokens = [token for each in examples for token in each.tokens]
    first = {token: place for place, token in reversed(list(enumerate(tokens)))}
    return (
        tokens,
        [token for each in examples for token in (_START, *each.tokens[:-1])],
        [first[token] for token in tokens],
        [log_prob for each in examples for log_prob in each.log_probs],
        [each.weight for each in examples for _ in each.tokens],
    )
