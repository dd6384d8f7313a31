"""The Transformer behind the search's protocol."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models import tree_cache
from jaxdebias.models.attention import Heads
from jaxdebias.models.kernels import calls as kernels
from jaxdebias.models.kernels.packing import Packed
from jaxdebias.models.layers import Hidden
from jaxdebias.models.products import Live, Matrix, for_rows, project
from jaxdebias.models.transformer import AttentionMaps, Encoded, Transformer
from jaxdebias.models.tree_cache import TreeCache
from jaxdebias.search.protocol import StepOutput
from jaxdebias.search.token_scores import TokenScores, summarize


class AttentionChoice(NamedTuple):
    """The cross-attention map that counts as coverage. With no head, the mean of the layer's."""

    layer: int = -1
    head: int | None = None

    def pick(self, maps: AttentionMaps) -> Float[Array, "sentence row source"]:
        heads = maps[self.layer]
        return heads.mean(axis=1) if self.head is None else heads[:, self.head]


class _Memory(NamedTuple):
    source: Encoded
    output_table: Matrix | None = None
    """The rows of each sentence's shortlist, as is `output_bias`."""
    output_bias: Float[Array, "sentence token"] | None = None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Stepper:
    """Decodes one token at a time through a `TreeCache`."""

    model: Transformer
    attention: AttentionChoice | None = dataclasses.field(metadata={"static": True})

    @property
    def output_share(self) -> float:
        """How much of a step's arithmetic is the output layer's."""
        stack = self.model.config.decoder
        layer = (
            6 * stack.heads * stack.head_width + (2 + self.model.config.gated) * stack.hidden_width
        )
        return stack.vocab_size / (stack.vocab_size + stack.layers * layer)

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> _Memory:
        return _Memory(self.model.encode(tokens, mask))

    def restrict(self, memory: _Memory, shortlist: Int[Array, "sentence token"]) -> _Memory:
        table, bias = for_rows(self.model.output_table, shortlist), self.model.logit_bias
        return _Memory(memory.source, table, None if bias is None else bias[shortlist])

    def init_cache(
        self, memory: _Memory, *, beam_size: int, steps: int, headroom: int
    ) -> TreeCache:
        sentences = len(memory.source.mask)
        return tree_cache.empty_cache(self.model.config, sentences, beam_size, steps, headroom)

    def step(
        self,
        memory: _Memory,
        cache: TreeCache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        live = jnp.ones(tokens.shape, bool)
        output = self.step_live_rows(memory, cache, tokens, parents, positions, live)
        return output._replace(logits=output.logits.scores)

    def step_live_rows(
        self,
        memory: _Memory,
        cache: TreeCache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
        live: Bool[Array, "sentence beam"],
    ) -> StepOutput:
        ancestors, overflowed = tree_cache.branch(cache, parents, positions)
        offsets = jnp.arange(ancestors.shape[2])[None, :] - positions[:, None]
        bias = self.model.decoder.offset_bias(offsets)
        pools = list(cache.layers)

        def mix(layer: int, queries: Heads, keys: Heads, values: Heads) -> Heads:
            mixed, pools[layer] = tree_cache.attend_to_ancestors(
                pools[layer],
                queries,
                keys,
                values,
                ancestors,
                bias,
                positions,
                live,
                self.model.config,
            )
            return mixed

        mixers = [partial(mix, layer) for layer in range(len(pools))]
        hidden, maps = self.model.decode(
            memory.source, tokens, positions[:, None], mixers, live=live
        )
        logits = self.logits(hidden, live, memory.output_table, memory.output_bias)
        attention = None if self.attention is None else self.attention.pick(maps)
        return StepOutput(logits, TreeCache(pools, ancestors), attention, overflowed)

    @jax.named_scope("output")
    def logits(
        self, hidden: Hidden, live: Live, table: Matrix | None = None, bias: Array | None = None
    ) -> TokenScores:
        """Over the whole vocabulary, unless `table` and `bias` are those of shortlists."""
        if table is None:
            table, bias = self.model.output_table, self.model.logit_bias
        if isinstance(table, Packed):
            return TokenScores(*kernels.project_logits(table, hidden, live, bias))
        return summarize(project(table, hidden, self.model.config, bias=bias, outputs_first=True))
