"""The encoder-decoder Transformer, as the search and forced scoring see it."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdebias.models import tree_cache
from jaxdebias.models.attention import Heads
from jaxdebias.models.base import BaseModel, Shortlisted
from jaxdebias.models.layers import Hidden
from jaxdebias.models.output_layer import Forced
from jaxdebias.models.path_attention import Paths
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.models.transformer import Encoded, Transformer
from jaxdebias.models.tree_cache import TreeCache
from jaxdebias.search.protocol import Cache, StepOutput

_Cache: TypeAlias = TreeCache | list[Hidden]
"""The keys and values of self-attention, or the cells of each layer's SSRU."""


class _Memory(NamedTuple):
    source: Encoded
    shortlisted: Shortlisted | None = None


class _Past(NamedTuple):
    """How one step's rows see their earlier tokens."""

    mix: Callable[..., Array]
    """Given a layer's number first, this is its `Mixer`. It writes the layer's part of `cache`."""
    cache: _Cache
    overflowed: Bool[Array, " sentence"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EncoderDecoder(BaseModel):
    """A `Transformer` as a `Model`. It decodes one token at a time."""

    network: Transformer

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> _Memory:
        return _Memory(self.network.encode(tokens, mask))

    def init_cache(self, memory: _Memory, *, beam_size: int, steps: int, headroom: int) -> _Cache:
        config, sentences = self.network.config, len(memory.source.mask)
        if config.decoder.recurrent:
            cells = jnp.zeros((sentences, beam_size, config.width), jnp.float32)
            return [cells] * config.decoder.layers
        return tree_cache.empty_cache(config, config.decoder, sentences, beam_size, steps, headroom)

    def scratch_bytes(self, memory: _Memory, cache: Cache) -> int:
        return self._scratch_bytes([memory.source], cache)

    def step(
        self,
        memory: _Memory,
        cache: _Cache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        live = parents >= 0
        if isinstance(cache, TreeCache):
            past = self._attending(cache, parents, positions)
        else:
            past = _recurring(cache, parents, positions)
        mixers = [partial(past.mix, layer) for layer in range(self.facts.layers)]
        hidden, maps = self.network.decode(
            memory.source, tokens, positions[:, None], mixers, live=live
        )
        _, cache, overflowed = past
        return self._step_output(hidden, live, memory.shortlisted, cache, maps, overflowed)

    def _attending(
        self,
        cache: TreeCache,
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> _Past:
        ancestors, overflowed = tree_cache.branch(cache, parents, positions)
        offsets = jnp.arange(ancestors.shape[2])[None, :] - positions[:, None]
        bias = self.network.decoder.offset_bias(offsets)
        paths = Paths(ancestors, bias, (positions[:, None] + 1) * (parents >= 0))
        pools = list(cache.layers)

        def mix(layer: int, queries: Heads, keys: Heads, values: Heads) -> Heads:
            found, pools[layer] = tree_cache.attend_to_ancestors(
                pools[layer], queries, keys, values, paths, self.network.config
            )
            return found.mixed

        return _Past(mix, TreeCache(pools, ancestors), overflowed)

    def after(self, tokens: Sequence[int]) -> "EncoderDecoder":
        raise TypeError("an encoder sees its whole source at once, so no part can be shared")

    def score_targets(self, source: Array, mask: Array, targets: PrefixTree) -> Forced:
        network, live = self.network, targets.has_children
        token, _, depth, _ = map(jnp.asarray, targets)
        mixers = [network.decoder.over_sequence(targets.sees, live, depth)] * self.facts.layers
        hidden, maps = network.decode(network.encode(source, mask), token, depth, mixers, live=live)
        return network.output_layer.forced(hidden, maps, targets, network.config)

    def source_states(self, source: Array, mask: Array) -> Hidden:
        return self.network.read(source, mask, jnp.arange(source.shape[1])[None], live=mask)


def _recurring(
    cache: list[Hidden], parents: Int[Array, "sentence beam"], positions: Int[Array, " sentence"]
) -> _Past:
    """Each row continues its parent's SSRU cell, or starts from zeros in a new sentence."""
    cells = list(cache)

    def mix(layer: int, forget: Hidden, added: Hidden) -> Hidden:
        previous = cells[layer][jnp.arange(len(parents))[:, None], jnp.maximum(parents, 0)]
        cells[layer] = forget * jnp.where(positions[:, None, None] > 0, previous, 0) + added
        return cells[layer]

    return _Past(mix, cells, jnp.zeros(len(parents), bool))
