"""The decoder-only Transformer: Llama, Mistral, Qwen, Gemma and Hunyuan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models import layers
from jaxdebias.models.attention import (
    MASKED,
    Attended,
    AttentionMask,
    Heads,
    KeysAndValues,
    attend,
    attention_mask,
)
from jaxdebias.models.config import NetworkConfig, StackConfig
from jaxdebias.models.layers import Hidden
from jaxdebias.models.output_layer import OutputLayer
from jaxdebias.models.positions import Rotary, rotate
from jaxdebias.models.products import rows_of
from jaxdebias.models.transformer import AttentionMaps, Layer

AttendToOwn: TypeAlias = Callable[[int, Heads, Heads, Heads], Attended]
"""Given a layer's number and its new queries, keys and values, attends to the rows' own past."""


class Reach(NamedTuple):
    """One layer's rotary positions and sliding window."""

    rotary: Rotary
    window: int | None = None
    """It attends to at most this many tokens, its own included."""

    def hides(self, distances: Int[Array, "*shape"]) -> Bool[Array, "*shape"]:
        """Whether a key is masked, by its distance before the query."""
        is_later = distances < 0
        return is_later if self.window is None else is_later | (distances >= self.window)


@dataclass(frozen=True, kw_only=True)
class LanguageModelConfig(NetworkConfig):
    decoder: StackConfig
    reaches: tuple[Reach, ...]
    """One for each layer."""
    norm_after_rotary: bool = False
    """Normalise each head's queries and keys once they are rotated, and only then scale them."""

    @property
    def group(self) -> int:
        """How many query heads share one head of keys and values."""
        return self.decoder.heads // self.decoder.key_heads


class Context(NamedTuple):
    """The KV cache of some earlier tokens. If it has one sentence, all sentences share it."""

    layers: list[KeysAndValues]
    mask: Bool[Array, "#sentence key"]
    start: Int[Array, " #sentence"]
    """The position of the first token."""

    @property
    def end(self) -> Int[Array, " #sentence"]:
        return self.start + self.mask.sum(axis=1, dtype=jnp.int32)


class HeadNorms(nnx.Module):
    """One layer's norms for its rotated queries and keys."""

    def __init__(self, config: LanguageModelConfig):
        self.depth = config.decoder.head_width
        self.query, self.key = layers.Norm(config, self.depth), layers.Norm(config, self.depth)

    def __call__(self, queries: Heads, keys: Heads) -> tuple[Heads, Heads]:
        def normalized(norm: layers.Norm, heads: Heads) -> Heads:
            return norm(heads.reshape(len(heads), -1, self.depth)).reshape(heads.shape)

        return normalized(self.query, queries) * self.depth**-0.5, normalized(self.key, keys)


class LanguageModel(nnx.Module):
    """A decoder-only Transformer. Its weights start as zeros, for a loader to fill."""

    def __init__(self, config: LanguageModelConfig):
        stack, self.config = config.decoder, config
        table = partial(layers.matrix, stack.vocab_size, config.width, config)
        self.embedding, self.output = table(), None if config.tied_output else table()
        bias = jnp.zeros(stack.vocab_size, jnp.float32)
        self.output_bias = nnx.Param(bias) if config.output_bias else None
        self.layers = nnx.List([Layer(config, stack) for _ in range(stack.layers)])
        if config.norm_after_rotary:
            self.head_norms = nnx.List([HeadNorms(config) for _ in range(stack.layers)])
        self.final_norm = layers.Norm(config)

    @property
    def output_layer(self) -> OutputLayer:
        table = self.embedding if self.output is None else self.output
        bias = None if self.output_bias is None else self.output_bias.get_value()
        return OutputLayer(table.get_value(), bias)

    def __call__(
        self,
        tokens: Int[Array, "sentence row"],
        positions: Int[Array, "sentence row"],
        earlier: Sequence[Context],
        attend_to_own: AttendToOwn,
        live: Bool[Array, "sentence row"],
    ) -> tuple[Hidden, AttentionMaps]:
        """The last states, and each layer's attention to the last part of `earlier`.

        Each context is attended to separately, and the results are merged. The query heads of a
        group are treated as further rows, since they read the same keys.
        """
        config, maps = self.config, []
        kinds = dict.fromkeys(config.reaches)
        turns = {reach: reach.rotary.turns(positions, config.decoder.head_width) for reach in kinds}
        masks = {
            reach: [_mask(part, positions, live, reach, config.group) for part in earlier]
            for reach in kinds
        }

        def mix(layer: int, queries: Heads, keys: Heads, values: Heads) -> Heads:
            reach = config.reaches[layer]
            queries, keys = rotate(queries, turns[reach]), rotate(keys, turns[reach])
            if config.norm_after_rotary:
                queries, keys = self.head_norms[layer](queries, keys)
            queries = _heads_as_rows(queries, config.group)
            own = attend_to_own(layer, queries, keys, values)
            seen = [part.layers[layer] for part in earlier]
            mixed, weights = _with_earlier(own, queries, seen, masks[reach], config)
            maps.append(weights)
            return mixed

        x = rows_of(self.embedding.get_value(), tokens).astype(jnp.float32) * config.embedding_scale
        for number, layer in enumerate(self.layers):
            x = layer.self_attention(x, partial(mix, number), live, None)
            x = layer.feed_forward(x, live, None)
        return self.final_norm(x), maps


def _mask(part: Context, positions: Array, live: Array, reach: Reach, group: int) -> AttentionMask:
    bias, counts = attention_mask(part.mask, None)
    counts = jnp.repeat(counts * live, group, axis=1)
    if reach.window is not None:
        places = part.start[:, None] + jnp.arange(part.mask.shape[1])[None]
        hidden = reach.hides(jnp.repeat(positions, group, axis=1)[..., None] - places[:, None])
        bias = jnp.where(hidden[:, None], MASKED, bias)
    bias = bias.reshape(len(part.mask), 1, -1, bias.shape[3])
    return AttentionMask(bias, counts.reshape(len(part.mask), -1))


@partial(jax.jit, static_argnames="config")  # So that all layers share one trace.
def _with_earlier(
    own: Attended,
    queries: Heads,
    seen: list[KeysAndValues],
    masks: list[AttentionMask],
    config: LanguageModelConfig,
) -> tuple[Heads, Float[Array, "sentence head _ _"]]:
    """Attend to each context, and merge the results with `own` as one softmax over all would."""
    (sentences, rows, heads, depth), parts = queries.shape, [own]
    for keys, mask in zip(seen, masks, strict=True):
        found = attend(queries.reshape(len(keys.keys), -1, heads, depth), keys, mask, config)
        mixed = found.mixed.reshape(queries.shape)
        parts.append(Attended(mixed, found.normalizer.reshape(-1, rows, heads), found.weights))
    total = reduce(jnp.logaddexp, (part.normalizer for part in parts))
    shares = [jnp.exp(part.normalizer - total)[..., None] for part in parts]
    mixed = reduce(jnp.add, (p.mixed * share for p, share in zip(parts, shares, strict=True)))
    last = parts[-1].weights
    assert last is not None
    weights = last.swapaxes(1, 2).reshape(sentences, rows, heads, -1) * shares[-1]
    return _rows_as_heads(mixed, config.group), _rows_as_heads(weights, config.group).swapaxes(1, 2)


def _heads_as_rows(array: Array, group: int) -> Array:
    sentences, rows, _, depth = array.shape
    grouped = array.reshape(sentences, rows, -1, group, depth).swapaxes(2, 3)
    return grouped.reshape(sentences, rows * group, -1, depth)


def _rows_as_heads(array: Array, group: int) -> Array:
    sentences, _, heads, depth = array.shape
    grouped = array.reshape(sentences, -1, group, heads, depth).swapaxes(2, 3)
    return grouped.reshape(sentences, -1, heads * group, depth)
