"""Several models as one, whose probability for each token is the weighted mean of theirs."""

import dataclasses
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models.interface import Facts, Model
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.search.protocol import StepOutput
from jaxdebias.search.token_scores import TokenScores, in_blocks


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Ensemble:
    """The members read the same tokens. Attention, and so coverage, is that of the first."""

    members: tuple[Model, ...]
    log_weights: Float[Array, " member"]

    @property
    def facts(self) -> Facts:
        each = [member.facts for member in self.members]
        # Tables may be padded to different sizes beyond their common vocabulary.
        return each[0]._replace(
            vocab_size=min(facts.vocab_size for facts in each),
            max_positions=min(facts.max_positions for facts in each),
        )

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> list[Any]:
        return [member.encode(tokens, mask) for member in self.members]

    def restrict(self, memory: list[Any], shortlist: Int[Array, "sentence token"]) -> list[Any]:
        return [m.restrict(own, shortlist) for m, own in zip(self.members, memory, strict=True)]

    def init_cache(
        self, memory: list[Any], *, beam_size: int, steps: int, headroom: int
    ) -> list[Any]:
        return [
            member.init_cache(own, beam_size=beam_size, steps=steps, headroom=headroom)
            for member, own in zip(self.members, memory, strict=True)
        ]

    def step(
        self, memory: list[Any], cache: list[Any], tokens: Array, parents: Array, positions: Array
    ) -> StepOutput:
        live = jnp.ones(tokens.shape, bool)
        return self.step_live_rows(memory, cache, tokens, parents, positions, live)[0]

    def step_live_rows(
        self,
        memory: list[Any],
        cache: list[Any],
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
        live: Bool[Array, "sentence beam"],
    ) -> tuple[StepOutput, TokenScores]:
        steps = [
            member.step_live_rows(own, kept, tokens, parents, positions, live)
            for member, own, kept in zip(self.members, memory, cache, strict=True)
        ]
        scores = self._mixed([logits for _, logits in steps])
        first, caches = steps[0][0], [output.cache for output, _ in steps]
        return first._replace(
            logits=scores.scores, cache=caches
        ), scores  # All caches overflow together.

    def with_attention(self, layer: int, head: int | None) -> "Ensemble":
        first, *others = self.members
        return dataclasses.replace(self, members=(first.with_attention(layer, head), *others))

    def after(self, tokens: Sequence[int]) -> "Ensemble":
        return dataclasses.replace(self, members=tuple(m.after(tokens) for m in self.members))

    def score_targets(
        self, source: Array, mask: Array, targets: PrefixTree
    ) -> tuple[Float[Array, "sentence node"], Float[Array, "sentence node source"]]:
        scored = [member.score_targets(source, mask, targets) for member in self.members]
        return self._mean(log_probs for log_probs, _ in scored), scored[0][1]

    def source_states(self, source: Array, mask: Array) -> Float[Array, "sentence source width"]:
        return self.members[0].source_states(source, mask)

    def _mixed(self, members: Sequence[TokenScores]) -> TokenScores:
        """A plain beam search needs logarithms only of the blocks' maxima and of a few tokens."""
        size = min(each.scores.shape[2] for each in members)
        log_probs = [each.scores[..., :size] - each.log_sum_exp[..., None] for each in members]
        shares = (
            jnp.exp(in_blocks(each) + self.log_weights[n]) for n, each in enumerate(log_probs)
        )
        # XLA's CPU backend would hand a plain maximum to a library, and write out all its terms.
        peaks = jax.lax.reduce(
            reduce(jnp.add, shares), jnp.float32(0), lambda a, b: jnp.where(a > b, a, b), (3,)
        )

        def look_up(parents: Array, tokens: Array) -> Array:
            normalizers = (jnp.take_along_axis(m.log_sum_exp, parents, axis=1) for m in members)
            mean = self._mean(
                m.at(parents, tokens) - n for m, n in zip(members, normalizers, strict=True)
            )
            return jnp.where(tokens < size, mean, -jnp.inf)

        broken = reduce(jnp.add, (0 * each.log_sum_exp for each in members))  # Zero, or else NaN.
        return TokenScores(self._mean(log_probs), jnp.log(peaks), broken, look_up)

    def _mean(self, log_probs: Iterable[Array]) -> Array:
        weighted = [each + self.log_weights[place] for place, each in enumerate(log_probs)]
        top = jnp.maximum(reduce(jnp.maximum, weighted), -3e38)  # All may have banned a token.
        return top + jnp.log(sum(jnp.exp(each - top) for each in weighted))
