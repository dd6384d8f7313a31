"""Beam search under lexical constraints: dynamic beam allocation (Post and Vilar 2018).

A row that is made to write a phrase loses probability to those that put it off. So rows compete
only with others that have come as far, and the beam is shared among these groups.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.search.strategies.beam import BeamSearch
from jaxdebias.search.strategies.strategy import Proposals
from jaxdebias.search.terms.phrases import Phrases
from jaxdebias.search.token_scores import TokenScores, leading_tokens

_FORCED = 2
"""Of the tokens that would advance some phrase, each row proposes this many."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class ConstrainedBeamSearch(BeamSearch):
    ends_word: Bool[ArrayLike, " token"]
    """Whether each token ends the word before it."""

    def propose(
        self,
        state: Any,
        scores: TokenScores,
        offset: Float[Array, "slot beam"],
        slope: Float[Array, "slot beam"],
        term_states: dict[str, Any],
    ) -> Proposals:
        """The best of all, and for each row its own best and those that its phrases want."""
        best = super().propose(state, scores, offset, slope, term_states)
        slots, beam_size = offset.shape
        slot = jnp.arange(slots)[:, None]
        tokens = self._of_each_row(scores, term_states[Phrases.name].wanted)
        repeated = (tokens[slot, best.parent] == best.token[..., None]).any(axis=2)

        parents = jnp.tile(jnp.repeat(jnp.arange(beam_size), tokens.shape[2]), (slots, 1))
        tokens = tokens.reshape(slots, -1)
        values = offset[slot, parents] + slope[slot, parents] * scores.at(parents, tokens)
        values = jnp.where((tokens >= 0) & (offset[slot, parents] > -jnp.inf), values, -jnp.inf)
        own = Proposals(values, parents, jnp.maximum(tokens, 0))
        best = best._replace(score=jnp.where(repeated, -jnp.inf, best.score))
        return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), best, own)

    def priorities(
        self, scores: Float[Array, "slot proposal"], term_states: dict[str, Any]
    ) -> Array:
        """The group that has come furthest gets most places, and those behind it ever fewer."""
        real, place = scores > -jnp.inf, jnp.arange(scores.shape[1])
        progress = jnp.where(real, term_states[Phrases.name].progress, -1)
        behind = progress.max(axis=1, keepdims=True) - progress
        mine, others = scores[:, :, None], scores[:, None, :]
        ahead = (others > mine) | ((others == mine) & (place[None, :] < place[:, None])[None])
        rank = (ahead & (progress[:, :, None] == progress[:, None, :])).sum(axis=2)
        return jnp.where(real, -(rank * (1 + behind) + 0.55 * behind), -jnp.inf)

    def _of_each_row(
        self, scores: TokenScores, wanted: Int[Array, "slot beam phrase 2"]
    ) -> Int[Array, "slot beam token"]:
        """Distinct tokens, or -1. One of them ends the word, in case that completes a phrase."""
        leading, values = leading_tokens(scores)
        ending = jnp.where(jnp.asarray(self.ends_word)[leading], values, -jnp.inf)
        best = jnp.stack([values.argmax(axis=2), ending.argmax(axis=2)], axis=2)

        values = jnp.take_along_axis(scores.scores, wanted.reshape(*wanted.shape[:2], -1), axis=2)
        # To go on with a phrase comes before beginning another.
        values = values.reshape(wanted.shape) + jnp.array([0.0, 100.0])[None, None, None]
        values = jnp.where(wanted >= 0, values, -jnp.inf).reshape(*wanted.shape[:2], -1)
        forced = jnp.take_along_axis(
            wanted.reshape(values.shape), jax.lax.top_k(values, _FORCED)[1], axis=2
        )

        tokens = jnp.concatenate([jnp.take_along_axis(leading, best, axis=2), forced], axis=2)
        earlier = jnp.tri(tokens.shape[2], k=-1, dtype=bool)[None, None]
        return jnp.where(
            ((tokens[..., None] == tokens[..., None, :]) & earlier).any(axis=3), -1, tokens
        )
