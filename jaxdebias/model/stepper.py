"""The Transformer behind the search's protocol."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.model import integers, tree_cache
from jaxdebias.model.integers import IntegerMatrix
from jaxdebias.model.layers import Heads, Hidden
from jaxdebias.model.products import project_each
from jaxdebias.model.transformer import AttentionMaps, Encoded, Transformer
from jaxdebias.model.tree_cache import TreeCache
from jaxdebias.search.protocol import StepOutput


class AttentionChoice(NamedTuple):
    """The cross-attention map that counts as coverage. With no head, the mean of the layer's."""

    layer: int = -1
    head: int | None = None

    def pick(self, maps: AttentionMaps) -> Float[Array, "sentence row source"]:
        heads = maps[self.layer]
        return heads.mean(axis=1) if self.head is None else heads[:, self.head]


class _Memory(NamedTuple):
    source: Encoded
    output_table: Float[Array, "sentence token width"] | None = None
    """The rows of each sentence's shortlist, as is `output_bias`."""
    output_bias: Float[Array, "sentence token"] | None = None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Stepper:
    """Decodes one token at a time through a `TreeCache`."""

    model: Transformer
    attention: AttentionChoice | None = dataclasses.field(metadata={"static": True})
    integer_table: IntegerMatrix | None = None
    """Good enough to choose a shortlist. The shortlist's own logits would suffer most from it."""

    def for_fast_mode(self) -> "Stepper":
        """On a CPU, where arithmetic bounds a step, do it in integers."""
        if self.model.embedding[...].device.platform != "cpu":
            return self
        model, table = integers.converted(self.model)
        return Stepper(model, self.attention, table)

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> _Memory:
        return _Memory(self.model.encode(tokens, mask))

    def restrict(self, memory: _Memory, shortlist: Int[Array, "sentence token"]) -> _Memory:
        bias = None if self.model.output_bias is None else self.model.output_bias[...][shortlist]
        return _Memory(memory.source, self.model.output_table[shortlist], bias)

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
        ancestors, overflowed = tree_cache.branch(cache, parents, positions)
        offsets = jnp.arange(ancestors.shape[2])[None, :] - positions[:, None]
        bias = self.model.decoder.offset_bias(offsets)
        pools = list(cache.layers)

        def mix(layer: int, queries: Heads, keys: Heads, values: Heads) -> Heads:
            mixed, pools[layer] = tree_cache.attend_to_ancestors(
                pools[layer], queries, keys, values, ancestors, bias, positions
            )
            return mixed

        mixers = [partial(mix, layer) for layer in range(len(pools))]
        hidden, maps = self.model.decode(memory.source, tokens, positions[:, None], mixers)
        logits = self._logits(memory, hidden)
        attention = None if self.attention is None else self.attention.pick(maps)
        return StepOutput(logits, TreeCache(pools, ancestors), attention, overflowed)

    @jax.named_scope("output")
    def _logits(self, memory: _Memory, hidden: Hidden) -> Float[Array, "sentence beam token"]:
        if memory.output_table is not None:
            logits = project_each(memory.output_table, hidden, self.model.config)
            return logits if memory.output_bias is None else logits + memory.output_bias[:, None]
        if self.integer_table is None:
            return self.model.logits(hidden)
        logits, bias = integers.project(self.integer_table, hidden), self.model.output_bias
        return logits if bias is None else logits + bias[None, None]
