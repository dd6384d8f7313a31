"""Beam search, as a strategy. docs/architecture.md states its two stopping rules."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.search.strategies.strategy import Proposals, Selection
from jaxdebias.search.terms.term import SearchStep, static
from jaxdebias.search.token_scores import TokenScores, top_continuations


class _Progress(NamedTuple):
    finished: Int[Array, " slot"]
    """How many hypotheses have ever finished."""
    best_has_ended: Bool[Array, " slot"]
    """At some step, the best continuation finished."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BeamSearch:
    draws: ClassVar[bool] = False
    enough_finished: Int[ArrayLike, ""] | None
    """How many finished hypotheses the standard rule waits for. None selects the optimal rule."""
    beam_size: int = static()
    eos_count: int = static()

    def again(self) -> "BeamSearch":
        return self

    def start(self, step: SearchStep) -> _Progress:
        slots = len(step.position)
        return _Progress(jnp.zeros(slots, jnp.int32), jnp.zeros(slots, bool))

    def propose(
        self,
        state: _Progress,
        scores: TokenScores,
        offset: Float[Array, "slot beam"],
        slope: Float[Array, "slot beam"],
        term_states: dict[str, Any],
    ) -> Proposals:
        # So that a whole beam of them is not EOS. Of hundreds of line ends, few are ever likely.
        count = (1 + min(self.eos_count, 4)) * self.beam_size
        return Proposals(*top_continuations(scores, offset, slope, count))

    def priorities(
        self, scores: Float[Array, "slot proposal"], term_states: dict[str, Any]
    ) -> Array:
        return scores

    def select(
        self,
        state: _Progress,
        proposals: Proposals,
        is_eos: Bool[Array, "slot proposal"],
        at_limit: Bool[Array, " slot"],
    ) -> Selection:
        scores = proposals.score
        going_on = jnp.where(is_eos, -jnp.inf, scores)
        earliness = -jnp.arange(scores.shape[1], dtype=jnp.float32)[None]
        _, survivors = jax.lax.top_k(
            jnp.where(going_on > -jnp.inf, earliness, -jnp.inf), self.beam_size
        )
        kept = jnp.take_along_axis(going_on, survivors, axis=1)
        ends = ((scores > -jnp.inf) & (is_eos | at_limit[:, None]))[:, : self.beam_size]
        finished = state.finished + ends.sum(axis=1, dtype=jnp.int32)
        return Selection(
            survivors, kept, ends, _Progress(finished, state.best_has_ended | ends[:, 0])
        )

    def is_settled(
        self, state: _Progress, can_improve: Callable[[], Bool[Array, " slot"]]
    ) -> Bool[Array, " slot"]:
        if self.enough_finished is None:
            return ~can_improve()
        return state.best_has_ended & (state.finished >= self.enough_finished)

    def is_proven(self, state: _Progress) -> None:
        return None
