"""Beam search, as a strategy. docs/architecture.md states its two stopping rules."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.search.options import MAX_BEAM, SearchOptions
from jaxdebias.search.strategies.strategy import Proposals, Selection, Strategy
from jaxdebias.search.terms.term import SearchStep, static
from jaxdebias.search.token_scores import TokenScores, top_continuations


class _Progress(NamedTuple):
    finished: Int[Array, " slot"]
    """How many hypotheses have ever finished."""
    best_has_ended: Bool[Array, " slot"]
    """At some step, the best continuation finished."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BeamSearch(Strategy):
    enough_finished: Int[ArrayLike, ""] | None
    """How many finished hypotheses the standard rule waits for. None selects the optimal rule."""
    beam_size: int = static()
    eos_count: int = static()

    @staticmethod
    def check(options: SearchOptions) -> None:
        check_count("beam_size", options.beam_size, 1, MAX_BEAM)
        patience = options.patience
        if not isinstance(patience, Real) or not 0 < float(patience) <= 1000:
            raise JaxdebiasError(f"patience must be above 0 and at most 1000, not {patience!r}")
        if options.stop not in ("standard", "optimal"):
            raise unknown_name("stopping rule", options.stop, ["standard", "optimal"])
        if options.stop == "optimal":
            options.refuse(["patience"], "{} belongs to the standard rule, not to stop='optimal'")
            unbounded = "a logits_hook or terms may raise scores, so stop='optimal' has no bound"
            options.refuse(["logits_hook", "terms"], unbounded)

    @staticmethod
    def of(options: SearchOptions, eos: Sequence[int]) -> "BeamSearch":
        enough = np.int32(math.ceil(options.patience * options.beam_size - 1e-9))
        is_standard = options.stop == "standard"
        return BeamSearch(enough if is_standard else None, int(options.beam_size), len(eos))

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
        # Enough that a whole beam remains after those that are EOS. A prompt may have hundreds of
        # tokens that end a line, but few of them are ever likely.
        count = (1 + min(self.eos_count, 4)) * self.beam_size
        return Proposals(*top_continuations(scores, offset, slope, count))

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
