"""Which of its attention maps a model reports to the search."""

import dataclasses
from collections.abc import Sequence
from typing import Self, TypeAlias

from jaxtyping import Array, Bool, Float

from jaxdebias.models.attention import chosen_map
from jaxdebias.search.protocol import Cache, DetailedOutput, StepOutput
from jaxdebias.search.terms.term import static
from jaxdebias.search.token_scores import TokenScores

MapName: TypeAlias = tuple[int, int | None]
"""A decoder layer and one of its heads, or None for the mean of its heads."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reporting:
    attention: MapName | None = static((-1, None))
    """The attention to the source that counts as coverage."""
    alignment: tuple[MapName, ...] = static(())
    """The maps whose mean aligns words."""

    def with_attention(self, layer: int, head: int | None) -> Self:
        return dataclasses.replace(self, attention=(layer, head))

    def with_alignment(self, maps: Sequence[MapName]) -> Self:
        return dataclasses.replace(self, alignment=tuple(maps))

    def step_output(
        self,
        logits: TokenScores,
        cache: Cache,
        maps: Sequence[Float[Array, "sentence head row source"]],
        overflowed: Bool[Array, " sentence"],
    ) -> StepOutput:
        attention = chosen_map(maps, *self.attention) if self.attention else None
        output = DetailedOutput(logits.scores, cache, attention, overflowed)
        output.summary = logits
        if self.alignment:
            first, *others = (chosen_map(maps, *name) for name in self.alignment)
            output.alignment = sum(others, first) / len(self.alignment)
        return output
