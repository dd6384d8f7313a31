"""Fuzzy matches inside the search: each match's target votes for the token that it has next.

A vote counts more the longer the row has followed that translation. It fades as far as the model
now finds the token less likely than its bar, and so does the model's own probability for it. So
where the two sources differ, as in a number or a negation, another word wins.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxdebias.runtime.shapes import bucket, pad_rows
from jaxdebias.search.requests import FuzzyTarget, Request
from jaxdebias.search.terms.sparse import Edits, SparseTerm
from jaxdebias.search.terms.term import SearchStep, static

_START, _FILLER = -1, 2**30
"""What stands before a target's first token, and a token past any vocabulary."""
_Followed = Int[Array, "sentence row place"]
"""For each token of the targets, how many of those before it are the row's latest."""


class _Targets(NamedTuple):
    """The tokens of all of a sentence's fuzzy targets, end to end."""

    token: Int[ArrayLike, "sentence place"]
    previous: Int[ArrayLike, "sentence place"]
    first: Int[ArrayLike, "sentence place"]
    """The first place that holds the same token, where its votes are summed."""
    bar: Float[ArrayLike, "sentence place"]
    weight: Float[ArrayLike, "sentence place"]


class FuzzyVotes(SparseTerm):
    """Mixes the targets' votes into the model's probabilities."""

    name = "search:memory"
    places: int = static()
    by_context: tuple[float, ...] = (0.0, 0.1, 0.3, 0.6, 1.0)
    """A factor on a vote, by how many tokens the row has followed its target."""
    doubt: float = 2.0
    """The nats that a vote loses, for each by which its token falls below its bar."""
    tolerance: float = 0.3
    """The nats by which a token may fall below its bar at no cost."""

    def prepare(self, sentences: Sequence[Request], source_length: int) -> _Targets:
        columns = zip(*(_laid_out(each.fuzzy_targets) for each in sentences), strict=True)
        kinds, shape = (*[np.int32] * 3, *[np.float32] * 2), (len(sentences), self.places)
        return _Targets(*(pad_rows(c, shape, kind) for c, kind in zip(columns, kinds, strict=True)))

    def start(self, step: SearchStep) -> _Followed:
        return jnp.zeros((*step.log_prob.shape, self.places), jnp.int32)

    def before_token(self, state: _Followed, step: SearchStep) -> tuple[_Followed, float]:
        now, previous = step.position[:, None, None], step.inputs.previous[:, None]
        latest = jnp.take_along_axis(step.tokens, now - 1, axis=2, mode="clip")
        # At the start, the whole context agrees.
        longer = jnp.where(now == 0, len(self.by_context), jnp.roll(state, 1, axis=2) + 1)
        follows = previous == jnp.where(now == 0, _START, latest)
        # A row may write words of its own and then go on, so a token waits a little for its turn.
        is_waiting = (step.inputs.token[:, None] != latest) & (state > 0)
        waiting = jnp.where(is_waiting, jnp.minimum(state, len(self.by_context)) - 1, 0)
        return jnp.maximum(jnp.where(follows, longer, 0), waiting), 0.0

    def for_some_tokens(
        self, state: _Followed, step: SearchStep, log_probs_of: Callable[[Array], Array]
    ) -> Edits:
        _, _, first, bar, weight = (array[:, None] for array in step.inputs)
        now, is_real = log_probs_of(step.inputs.token), weight > 0
        lost = jnp.where(is_real, jnp.clip(bar - now - self.tolerance, 0, 50), 0)
        context = jnp.take(jnp.asarray(self.by_context), state, mode="clip")
        votes = weight * context * jnp.exp(-self.doubt * lost)
        doubts = jnp.minimum(weight, 1) * context * lost

        sentence, row, place = jnp.ogrid[: len(state), : state.shape[1], : self.places]
        votes = jnp.zeros_like(votes).at[sentence, row, first].add(votes)
        doubts = jnp.zeros_like(doubts).at[sentence, row, first].max(doubts)
        gains = jnp.logaddexp(-doubts, jnp.where(now > -jnp.inf, jnp.log(votes) - now, -jnp.inf))
        return Edits(
            jnp.where(is_real & (first == place), step.inputs.token[:, None], _FILLER)[:, 0], gains
        )


def places_for(targets: Sequence[FuzzyTarget]) -> int:
    """The size of the program for these targets. With none it is 0."""
    return bucket(size, 128, factor=4) if (size := sum(len(e.tokens) for e in targets)) else 0


def _laid_out(targets: Sequence[FuzzyTarget]) -> tuple[list, ...]:
    tokens = [token for each in targets for token in each.tokens]
    first = {token: place for place, token in reversed(list(enumerate(tokens)))}
    return (
        tokens,
        [token for each in targets for token in (_START, *each.tokens[:-1])],
        [first[token] for token in tokens],
        [bar for each in targets for bar in each.bars],
        [each.weight for each in targets for _ in each.tokens],
    )
