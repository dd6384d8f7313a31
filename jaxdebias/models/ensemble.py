"""Several models as one, whose probability for each token is the weighted mean of theirs."""

import dataclasses
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models.attention import AlignmentHead
from jaxdebias.models.interface import Facts, Model
from jaxdebias.models.output_layer import Forced
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.search.protocol import DetailedOutput, StepOutput, summary_of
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

    def scratch_bytes(self, memory: list[Any], cache: list[Any]) -> int:
        each = zip(self.members, memory, cache, strict=True)
        return sum(member.scratch_bytes(own, kept) for member, own, kept in each)

    def step(
        self, memory: list[Any], cache: list[Any], tokens: Array, parents: Array, positions: Array
    ) -> StepOutput:
        steps = [
            member.step(own, kept, tokens, parents, positions)
            for member, own, kept in zip(self.members, memory, cache, strict=True)
        ]
        scores, first = self._mixed([summary_of(step) for step in steps]), steps[0]
        flags = jnp.stack([step.overflowed for step in steps if step.overflowed is not None])
        caches = [step.cache for step in steps]
        output = DetailedOutput(scores.scores, caches, first.attention, flags.any(axis=0))
        output.summary, output.alignment = scores, getattr(first, "alignment", None)
        return output

    def with_attention(self, layer: int, head: int | None) -> "Ensemble":
        first, *others = self.members
        return dataclasses.replace(self, members=(first.with_attention(layer, head), *others))

    def with_alignment(self, heads: Sequence[AlignmentHead]) -> "Ensemble":
        first, *others = self.members
        return dataclasses.replace(self, members=(first.with_alignment(heads), *others))

    def after(self, tokens: Sequence[int]) -> "Ensemble":
        return dataclasses.replace(self, members=tuple(m.after(tokens) for m in self.members))

    def score_targets(self, source: Array, mask: Array, targets: PrefixTree) -> Forced:
        forced = [member.score_targets(source, mask, targets) for member in self.members]
        return forced[0]._replace(log_probs=self._mean(each.log_probs for each in forced))

    def source_states(self, source: Array, mask: Array) -> Float[Array, "sentence source width"]:
        return self.members[0].source_states(source, mask)

    def _mixed(self, members: Sequence[TokenScores]) -> TokenScores:
        """The log of the members' mean probabilities, which is already normalised."""
        size = min(each.scores.shape[2] for each in members)
        mean = self._mean(each.scores[..., :size] - each.log_sum_exp[..., None] for each in members)
        # The normaliser is 0, or NaN if a member has overflowed, so that the search notices.
        normalizer = reduce(jnp.add, (0 * each.log_sum_exp for each in members))
        return TokenScores(mean, in_blocks(mean).max(axis=3), normalizer)

    def _mean(self, log_probs: Iterable[Array]) -> Array:
        weighted = [each + self.log_weights[place] for place, each in enumerate(log_probs)]
        top = jnp.maximum(reduce(jnp.maximum, weighted), -3e38)  # All may have banned a token.
        return top + jnp.log(sum(jnp.exp(each - top) for each in weighted))
