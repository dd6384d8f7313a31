"""What a model reports to the search: which of its logits, and which of its attention maps."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models.attention import AlignmentHead, aligned_by_delay, chosen_map
from jaxdebias.models.fast_output import FastOutput
from jaxdebias.models.layers import Hidden
from jaxdebias.models.output_layer import OutputLayer
from jaxdebias.search.protocol import Cache, DetailedOutput, StepOutput
from jaxdebias.search.terms.term import static
from jaxdebias.search.token_scores import TokenScores

Shortlisted: TypeAlias = OutputLayer | Int[Array, "sentence listed"] | None
"""Each sentence's own output layer or, for a `FastOutput` or an accelerator, only its tokens."""


@dataclasses.dataclass(frozen=True)
class Reporting:
    network: Any
    _: dataclasses.KW_ONLY
    attention: tuple[int, int | None] | None = static((-1, None))
    """The map that counts as coverage: a layer and a head, or None for the mean of its heads."""
    alignment: tuple[AlignmentHead, ...] = static(())
    fast_output: FastOutput | None = None

    def with_attention(self, layer: int, head: int | None) -> Self:
        return dataclasses.replace(self, attention=(layer, head))

    def with_alignment(self, heads: Sequence[AlignmentHead]) -> Self:
        return dataclasses.replace(self, alignment=tuple(heads))

    def shortlisted(self, shortlist: Int[Array, "sentence listed"]) -> Shortlisted:
        if self.fast_output or self.network.config.accelerator:
            return shortlist
        return self.network.output_layer.restricted(shortlist)

    def step_output(
        self,
        hidden: Hidden,
        live: Bool[Array, "sentence row"],
        shortlisted: Shortlisted,
        cache: Cache,
        maps: Sequence[Float[Array, "sentence head row source"]],
        overflowed: Bool[Array, " sentence"],
    ) -> StepOutput:
        logits, previewed = self._logits(hidden, live, shortlisted)
        attention = chosen_map(maps, *self.attention) if self.attention else None
        output = DetailedOutput(logits.scores, cache, attention, overflowed)
        output.summary, output.previewed = logits, previewed
        output.alignment = aligned_by_delay(maps, self.alignment) if self.alignment else None
        return output

    def _logits(
        self, hidden: Hidden, live: Bool[Array, "sentence row"], shortlisted: Shortlisted
    ) -> tuple[TokenScores, Int[Array, "sentence row listed"] | None]:
        """With the tokens that they belong to, if a preview chose those."""
        fast, config = self.fast_output, self.network.config
        if isinstance(shortlisted, OutputLayer):
            return shortlisted.logits(hidden, live, config), None
        if fast and shortlisted is not None:
            return fast.logits(hidden, live, jnp.expand_dims(shortlisted, 1)), None
        if shortlisted is not None:
            return self.network.output_layer.listed_logits(hidden, live, shortlisted, config), None
        if fast and fast.preview:
            tokens = fast.preview.choose(hidden, live)
            return fast.logits(hidden, live, tokens), tokens
        return self.network.output_layer.logits(hidden, live, config), None
