"""A search that can prove its result (Stahlberg and Byrne 2019).

A prefix only gets less likely as it grows. So one that is less likely than the best finished
output can be dropped with no loss. Their search goes depth first. This one keeps all other prefixes
of one length in a beam, which suits a batch, and notes the best for which the beam had no room.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.errors import check_count
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.strategies.strategy import Proposals, Selection, Strategy
from jaxdebias.search.terms.term import SearchStep, static
from jaxdebias.search.token_scores import TokenScores, top_continuations

REFUSAL = "exact finds the model's one most probable output, so leave out {}"
_MAX_BEAM = 4096
_ENDING = 1
"""The place of the best proposal that is EOS. Place 0 is the best other, or a forced token."""


class _Bounds(NamedTuple):
    reached: Float[Array, " slot"]
    """The log-probability of the best output that is known."""
    unexplored: Float[Array, " slot"]
    """That of the best prefix for which there was no room."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ExactSearch(Strategy):
    default_beam: ClassVar[int] = 2048
    eos: Int[ArrayLike, " eos"]
    ends_at_limit: Bool[ArrayLike, ""]
    """An output may lack EOS, since the minimum length leaves no room for it."""
    gives_up: Bool[ArrayLike, ""]
    """Stop as soon as the beam is too narrow, since a wider one will follow."""
    beam_size: int = static()

    @staticmethod
    def check(options: SearchOptions) -> None:
        check_count("beam_size, for an exact search,", options.beam_size, 2, _MAX_BEAM)
        options.refuse(["samples", "fast", "terms", "logits_hook", "stop", "patience"], REFUSAL)
        if options.n_best != 1:
            options.refuse(["n_best"], REFUSAL)

    @staticmethod
    def of(options: SearchOptions, eos: Sequence[int]) -> "ExactSearch":
        ends_at_limit = np.bool_(options.min_length == options.max_length)
        return ExactSearch(np.array(eos, np.int32), ends_at_limit, False, int(options.beam_size))

    def start(self, step: SearchStep) -> _Bounds:
        return _Bounds(step.inputs, jnp.full_like(step.inputs, -jnp.inf))

    def propose(
        self,
        state: _Bounds,
        scores: TokenScores,
        offset: Float[Array, "slot beam"],
        slope: Float[Array, "slot beam"],
        term_states: dict[str, Any],
    ) -> Proposals:
        """The best continuations, one more than fit, and the best ending however low it ranks."""
        eos, is_live = jnp.asarray(self.eos), offset[..., None] > -jnp.inf
        score, parent, token = top_continuations(scores, offset, slope, self.beam_size + 1)
        leaders = Proposals(jnp.where(jnp.isin(token, eos), -jnp.inf, score), parent, token)
        leaders = leaders._replace(score=leaders.score.at[:, -1].set(score[:, -1]))

        endings = jnp.where(is_live, offset[..., None] + scores.scores[..., eos], -jnp.inf)
        row, which = jnp.divmod(endings.reshape(len(offset), -1).argmax(axis=1), len(eos))
        ending = Proposals(endings.max(axis=(1, 2)), row.astype(jnp.int32), eos[which])
        return jax.tree.map(lambda each, one: jnp.insert(each, _ENDING, one, 1), leaders, ending)

    def select(
        self,
        state: _Bounds,
        proposals: Proposals,
        is_eos: Bool[Array, "slot proposal"],
        at_limit: Bool[Array, " slot"],
    ) -> Selection:
        scores, place = proposals.score, jnp.arange(self.beam_size, dtype=jnp.int32)[None]
        ending = jnp.where(at_limit & self.ends_at_limit, 0, _ENDING)[:, None]
        ended = jnp.take_along_axis(scores, ending, axis=1)
        finishing = (place == ending) & (ended > state.reached[:, None])
        reached = jnp.maximum(state.reached, ended[:, 0])

        survivors = jnp.broadcast_to(place + (place >= _ENDING), finishing.shape)
        kept = jnp.take_along_axis(scores, survivors, axis=1)
        unexplored = jnp.maximum(state.unexplored, jnp.where(at_limit, -jnp.inf, scores[:, -1]))
        kept = jnp.where(kept > reached[:, None], kept, -jnp.inf)
        return Selection(survivors, kept, finishing, _Bounds(reached, unexplored))

    def is_settled(
        self, state: _Bounds, can_improve: Callable[[], Bool[Array, " slot"]]
    ) -> Bool[Array, " slot"]:
        return (state.unexplored > state.reached) & self.gives_up

    def is_proven(self, state: _Bounds) -> Bool[Array, " slot"]:
        return state.unexplored <= state.reached
