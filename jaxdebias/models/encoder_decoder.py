"""The encoder-decoder Transformer, as the search and forced scoring see it."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models import tree_cache
from jaxdebias.models.attention import Heads
from jaxdebias.models.interface import Facts
from jaxdebias.models.kernels import calls as kernels
from jaxdebias.models.kernels.packing import Packed
from jaxdebias.models.layers import Hidden
from jaxdebias.models.path_attention import Paths
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.models.products import Live, Matrix, for_rows, project
from jaxdebias.models.transformer import AttentionMaps, Encoded, Transformer
from jaxdebias.models.tree_cache import TreeCache
from jaxdebias.search.protocol import StepOutput
from jaxdebias.search.terms import static
from jaxdebias.search.token_scores import TokenScores, summarize


class _Memory(NamedTuple):
    source: Encoded
    output_table: Matrix | None = None
    """The rows of each sentence's shortlist, as is `output_bias`."""
    output_bias: Float[Array, "sentence token"] | None = None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EncoderDecoder:
    """A `Transformer` as a `Model`. It decodes one token at a time through a `TreeCache`."""

    network: Transformer
    attention: tuple[int, int | None] | None = static((-1, None))
    """The layer and head of the cross-attention that counts as coverage."""

    @property
    def facts(self) -> Facts:
        config, stack = self.network.config, self.network.config.decoder
        sizes = stack.vocab_size, config.max_positions, config.width, stack.layers, stack.heads
        return Facts(*sizes, config.dtype, config.kernels)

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
        table, bias = for_rows(self.network.output_table, shortlist), self.network.logit_bias
        return _Memory(memory.source, table, None if bias is None else bias[shortlist])

    def init_cache(
        self, memory: _Memory, *, beam_size: int, steps: int, headroom: int
    ) -> TreeCache:
        sentences = len(memory.source.mask)
        return tree_cache.empty_cache(self.network.config, sentences, beam_size, steps, headroom)

    def step(
        self,
        memory: _Memory,
        cache: TreeCache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
    ) -> StepOutput:
        live = jnp.ones(tokens.shape, bool)
        return self.step_live_rows(memory, cache, tokens, parents, positions, live)[0]

    def step_live_rows(
        self,
        memory: _Memory,
        cache: TreeCache,
        tokens: Int[Array, "sentence beam"],
        parents: Int[Array, "sentence beam"],
        positions: Int[Array, " sentence"],
        live: Bool[Array, "sentence beam"],
    ) -> tuple[StepOutput, TokenScores]:
        """`step`, with a summary of the logits. Only the `live` rows' results mean anything."""
        ancestors, overflowed = tree_cache.branch(cache, parents, positions)
        offsets = jnp.arange(ancestors.shape[2])[None, :] - positions[:, None]
        bias = self.network.decoder.offset_bias(offsets)
        paths = Paths(ancestors, bias, (positions[:, None] + 1) * live)
        pools = list(cache.layers)

        def mix(layer: int, queries: Heads, keys: Heads, values: Heads) -> Heads:
            mixed, pools[layer] = tree_cache.attend_to_ancestors(
                pools[layer],
                queries,
                keys,
                values,
                paths,
                self.network.config,
            )
            return mixed

        mixers = [partial(mix, layer) for layer in range(len(pools))]
        hidden, maps = self.network.decode(
            memory.source, tokens, positions[:, None], mixers, live=live
        )
        logits = self._logits(hidden, live, memory.output_table, memory.output_bias)
        attention = self._chosen(maps) if self.attention else None
        return StepOutput(logits.scores, TreeCache(pools, ancestors), attention, overflowed), logits

    def with_attention(self, layer: int, head: int | None) -> "EncoderDecoder":
        return dataclasses.replace(self, attention=(layer, head))

    def score_targets(
        self, source: Array, mask: Array, targets: PrefixTree
    ) -> tuple[Float[Array, "sentence node"], Float[Array, "sentence node source"]]:
        network, live = self.network, targets.has_children
        token, parent, depth, _ = map(jnp.asarray, targets)
        mixers = [network.decoder.over_sequence(targets.sees, live, depth)] * self.facts.layers
        hidden, maps = network.decode(network.encode(source, mask), token, depth, mixers, live=live)
        logits = self._logits(hidden, live)
        normalizers = jnp.take_along_axis(logits.log_sum_exp, parent, axis=1)
        return logits.at(parent, token) - normalizers, self._chosen(maps)

    def source_states(self, source: Array, mask: Array) -> Hidden:
        return self.network.read(source, mask, jnp.arange(source.shape[1])[None], live=mask)

    def _chosen(self, maps: AttentionMaps) -> Float[Array, "sentence row source"]:
        layer, head = self.attention or (-1, None)
        return maps[layer].mean(axis=1) if head is None else maps[layer][:, head]

    @jax.named_scope("output")
    def _logits(
        self, hidden: Hidden, live: Live, table: Matrix | None = None, bias: Array | None = None
    ) -> TokenScores:
        """Over the whole vocabulary, unless `table` and `bias` are those of shortlists."""
        if table is None:
            table, bias = self.network.output_table, self.network.logit_bias
        if isinstance(table, Packed):
            return TokenScores(*kernels.project_logits(table, hidden, live, bias))
        return summarize(project(table, hidden, self.network.config, bias=bias, outputs_first=True))
