"""What the encoder-decoder and the decoder-only model share as a `Model`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import jax
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models.attention import AlignmentHead, aligned_by_delay, chosen_map
from jaxdebias.models.fast_output import FastOutput
from jaxdebias.models.interface import Facts
from jaxdebias.models.layers import Hidden
from jaxdebias.models.output_layer import OutputLayer
from jaxdebias.models.tree_cache import TreeCache, keys_scored
from jaxdebias.search.planning import bytes_of
from jaxdebias.search.protocol import Cache, DetailedOutput, Memory, StepOutput
from jaxdebias.search.shortlists import unsure_rows, widened
from jaxdebias.search.terms.term import static
from jaxdebias.search.token_scores import TokenScores

_REFILLED = 1 / 8
"""The share of a batch's slots that are refilled at a time."""


class Shortlisted(NamedTuple):
    tokens: Int[Array, "sentence listed"]
    layer: OutputLayer | None
    """Each sentence's own output layer. A `FastOutput` and an accelerator need none."""


@dataclasses.dataclass(frozen=True)
class BaseModel:
    """A network, with the choice of the logits and the attention maps that its steps return."""

    decoder_only: ClassVar[bool] = False
    network: Any
    _: dataclasses.KW_ONLY
    attention: tuple[int, int | None] | None = static((-1, None))
    """The attention map for coverage: a layer, and a head or None for the mean of its heads."""
    alignment: tuple[AlignmentHead, ...] = static(())
    fast_output: FastOutput | None = None
    widens_shortlists: bool = static(False)

    @property
    def facts(self) -> Facts:
        config, stack = self.network.config, self.network.config.decoder
        sizes = stack.vocab_size, config.max_positions, config.width, stack.layers, stack.heads
        sharded = config.mesh is not None
        return Facts(*sizes, config.dtype, config.kernels, sharded, self.decoder_only)

    @property
    def output_share(self) -> float:
        """The output layer's share of a step's arithmetic."""
        config, stack = self.network.config, self.network.config.decoder
        heads = 2 * (stack.heads + stack.key_heads)
        if not self.decoder_only:
            heads += 2 * stack.heads  # For the queries and the output of cross-attention.
        layer = heads * stack.head_width + (3 if config.gated else 2) * stack.hidden_width
        return stack.vocab_size / (stack.vocab_size + stack.layers * layer)

    def with_attention(self, layer: int, head: int | None) -> Self:
        return dataclasses.replace(self, attention=(layer, head))

    def with_alignment(self, heads: Sequence[AlignmentHead]) -> Self:
        return dataclasses.replace(self, alignment=tuple(heads))

    def restrict(self, memory: Memory, shortlist: Int[Array, "sentence listed"]) -> Memory:
        reads_by_token = self.fast_output or self.network.config.accelerator
        layer = None if reads_by_token else self.network.output_layer.restricted(shortlist)
        return memory._replace(shortlisted=Shortlisted(shortlist, layer))

    def _scratch_bytes(self, sources: Sequence[Any], cache: Cache) -> int:
        """Estimate the temporaries of one sentence, whose rows attend to all of `sources`.

        The last source is the sentence's own. A CPU's kernels keep no scores, so there it is 0.
        """
        config, stack = self.network.config, self.network.config.decoder
        if not config.accelerator:
            return 0
        has_pool = isinstance(cache, TreeCache)
        rows = (cache.ancestors if has_pool else jax.tree.leaves(cache)[0]).shape[1]
        own_keys = keys_scored(cache, config, stack) if has_pool else 0
        lengths = [source.mask.shape[1] for source in sources]
        scores = rows * (own_keys + sum(lengths)) + _REFILLED * lengths[-1] * sum(lengths)
        # One layer's scores and weights in float32, and a few copies of each new source.
        return round(8 * stack.heads * scores + 4 * _REFILLED * bytes_of(sources[-1]))

    def _step_output(
        self,
        hidden: Hidden,
        live: Bool[Array, "sentence row"],
        shortlisted: Shortlisted | None,
        cache: Cache,
        maps: Sequence[Float[Array, "sentence head row source"]],
        overflowed: Bool[Array, " sentence"],
    ) -> StepOutput:
        logits, tokens = self._logits(hidden, live, shortlisted)
        attention = chosen_map(maps, *self.attention) if self.attention else None
        output = DetailedOutput(logits.scores, cache, attention, overflowed)
        output.summary, output.listed = logits, tokens
        output.alignment = aligned_by_delay(maps, self.alignment) if self.alignment else None
        return output

    def _logits(
        self, hidden: Hidden, live: Bool[Array, "sentence row"], shortlisted: Shortlisted | None
    ) -> tuple[TokenScores, Int[Array, "sentence row listed"] | None]:
        """The logits and, if each row has its own, the tokens that they belong to."""
        fast, config, layer = self.fast_output, self.network.config, self.network.output_layer
        if shortlisted is None:
            if fast and fast.preview:
                tokens = fast.preview.choose(hidden, live)
                return fast.logits(hidden, live, tokens), tokens
            return layer.logits(hidden, live, config), None
        if shortlisted.layer:
            listed = shortlisted.layer.logits(hidden, live, config)
        elif fast:
            listed = fast.logits(hidden, live, shortlisted.tokens[:, None])
        else:
            listed = layer.listed_logits(hidden, live, shortlisted.tokens, config)
        if not self.widens_shortlists:
            return listed, None
        unsure = live & unsure_rows(listed)
        return widened(listed, shortlisted.tokens, unsure, *self._logits(hidden, unsure, None))
