"""The encoder-decoder Transformer, as the search and forced scoring see it."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models import tree_cache
from jaxdebias.models.attention import Heads, chosen_map
from jaxdebias.models.interface import Facts, facts_of
from jaxdebias.models.layers import Hidden
from jaxdebias.models.output_layer import OutputLayer
from jaxdebias.models.path_attention import Paths
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.models.reporting import Reporting
from jaxdebias.models.transformer import Encoded, Transformer
from jaxdebias.models.tree_cache import TreeCache
from jaxdebias.search.protocol import StepOutput


class _Memory(NamedTuple):
    source: Encoded
    shortlisted: OutputLayer | None = None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EncoderDecoder(Reporting):
    """A `Transformer` as a `Model`. It decodes one token at a time through a `TreeCache`."""

    network: Transformer

    @property
    def facts(self) -> Facts:
        return facts_of(self.network.config, self.network.config.decoder)

    @property
    def output_share(self) -> float:
        """How much of a step's arithmetic is the output layer's."""
        stack = self.network.config.decoder
        layer = (
            6 * stack.heads * stack.head_width
            + (2 + self.network.config.gated) * stack.hidden_width
        )
        return stack.vocab_size / (stack.vocab_size + stack.layers * layer)

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> _Memory:
        return _Memory(self.network.encode(tokens, mask))

    def restrict(self, memory: _Memory, shortlist: Int[Array, "sentence token"]) -> _Memory:
        return _Memory(memory.source, self.network.output_layer.restricted(shortlist))

    def init_cache(
        self, memory: _Memory, *, beam_size: int, steps: int, headroom: int
    ) -> TreeCache:
        config, sentences = self.network.config, len(memory.source.mask)
        return tree_cache.empty_cache(config, config.decoder, sentences, beam_size, steps, headroom)

    def step(
        self,
        memory: _Memory,
        cache: TreeCache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        live = parents >= 0
        ancestors, overflowed = tree_cache.branch(cache, parents, positions)
        offsets = jnp.arange(ancestors.shape[2])[None, :] - positions[:, None]
        bias = self.network.decoder.offset_bias(offsets)
        paths = Paths(ancestors, bias, (positions[:, None] + 1) * live)
        pools = list(cache.layers)

        def mix(layer: int, queries: Heads, keys: Heads, values: Heads) -> Heads:
            found, pools[layer] = tree_cache.attend_to_ancestors(
                pools[layer],
                queries,
                keys,
                values,
                paths,
                self.network.config,
            )
            return found.mixed

        mixers = [partial(mix, layer) for layer in range(len(pools))]
        hidden, maps = self.network.decode(
            memory.source, tokens, positions[:, None], mixers, live=live
        )
        output = memory.shortlisted or self.network.output_layer
        logits = output.logits(hidden, live, self.network.config)
        return self.step_output(logits, TreeCache(pools, ancestors), maps, overflowed)

    def after(self, tokens: Sequence[int]) -> "EncoderDecoder":
        raise TypeError("an encoder sees its whole source at once, so no part can be shared")

    def score_targets(
        self, source: Array, mask: Array, targets: PrefixTree
    ) -> tuple[Float[Array, "sentence node"], Float[Array, "sentence node source"]]:
        network, live = self.network, targets.has_children
        token, _, depth, _ = map(jnp.asarray, targets)
        mixers = [network.decoder.over_sequence(targets.sees, live, depth)] * self.facts.layers
        hidden, maps = network.decode(network.encode(source, mask), token, depth, mixers, live=live)
        log_probs = network.output_layer.log_probs(hidden, targets, network.config)
        return log_probs, chosen_map(maps, *self.attention or (-1, None))

    def source_states(self, source: Array, mask: Array) -> Hidden:
        return self.network.read(source, mask, jnp.arange(source.shape[1])[None], live=mask)
