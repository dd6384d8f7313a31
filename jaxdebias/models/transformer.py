"""The encoder-decoder Transformer."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models import attention, layers
from jaxdebias.models.attention import MASKED, Heads, KeysAndValues, Visible, attention_mask
from jaxdebias.models.config import NetworkConfig, StackConfig, TransformerConfig
from jaxdebias.models.layers import Dropout, Hidden, SelfAttend
from jaxdebias.models.output_layer import OutputLayer
from jaxdebias.models.positions import relative_buckets
from jaxdebias.models.products import Live, Matrix, project, rows_of

AttentionMaps: TypeAlias = list[Float[Array, "sentence head row source"]]
"""The cross-attention of each decoder layer."""
Mixer: TypeAlias = SelfAttend | layers.Recur
"""Lets each row see other rows, by self-attention or by an SSRU."""


class Encoded(NamedTuple):
    """The source as the decoder's layers read it: one copy, however wide the beam."""

    layers: list[KeysAndValues]
    mask: Visible


class Layer(nnx.Module):
    def __init__(self, config: NetworkConfig, stack: StackConfig, *, reads_source: bool = False):
        if stack.recurrent:
            self.recurrence = layers.Recurrence(config)
        else:
            self.self_attention = layers.SelfAttention(config, stack)
        if reads_source:
            self.cross_attention = layers.CrossAttention(config, stack)
        self.feed_forward = layers.FeedForward(config, stack)

    def mix(self, x: Hidden, mixer: Mixer, live: Live, dropout: Dropout) -> Hidden:
        """The first sublayer, which lets each row see the others."""
        sublayer: Any = getattr(self, "recurrence", None) or self.self_attention
        return sublayer(x, mixer, live, dropout)


class Stack(nnx.Module):
    """The layers of an encoder or a decoder, with what comes before and after them."""

    def __init__(self, config: NetworkConfig, stack: StackConfig, *, decoder: bool):
        self.config, self.causal, self.recurrent = config, decoder, stack.recurrent
        if relative := config.relative_positions:
            self.relative_bias = nnx.Param(jnp.zeros((relative.buckets, stack.heads), jnp.float32))
        else:
            shape = (config.max_positions, config.width)
            self.positions = nnx.Param(jnp.zeros(shape, config.storage))
        self.embedding_norm = layers.Norm(config) if config.embedding_norm else None
        self.layers = nnx.List(
            [Layer(config, stack, reads_source=decoder) for _ in range(stack.layers)]
        )
        self.final_norm = layers.Norm(config) if config.pre_norm else None

    def begin(self, embedded: Hidden, positions: Int[Array, "#sentence #row"]) -> Hidden:
        x = embedded.astype(jnp.float32) * self.config.embedding_scale
        if not self.config.relative_positions:
            x += self.positions[...][positions]
        return x if self.embedding_norm is None else self.embedding_norm(x)

    def end(self, x: Hidden) -> Hidden:
        return x if self.final_norm is None else self.final_norm(x)

    def states(
        self,
        embedded: Hidden,
        mask: Visible,
        positions: Int[Array, "#sentence row"],
        dropout: Dropout,
        live: Live,
    ) -> Iterator[Hidden]:
        """An encoder's input, and then the output of each of its layers."""
        x, mix = self.begin(embedded, positions), self.over_sequence(mask, live)
        yield (x := dropout(x) if dropout else x)
        for layer in self.layers:
            x = layer.feed_forward(layer.mix(x, mix, live, dropout), live, dropout)
            yield x

    def offset_bias(self, offsets: Int[Array, "*shape"]) -> Float[Array, "*shape #head"]:
        """What to add to attention scores, by key position minus query position."""
        bias = jnp.zeros((*offsets.shape, 1), jnp.float32)
        if relative := self.config.relative_positions:
            buckets = jnp.asarray(relative_buckets(relative, causal=self.causal))
            reach = relative.max_distance
            bias = self.relative_bias[...][buckets][jnp.clip(offsets, -reach, reach) + reach]
        return jnp.where(offsets[..., None] > 0, MASKED, bias) if self.causal else bias

    def over_sequence(
        self, mask: Visible, live: Live = None, depths: Int[Array, "sentence row"] | None = None
    ) -> Mixer:
        """The mixer for all rows at once: those of a sequence, or a tree's nodes at `depths`."""
        if self.recurrent:
            return layers.recur_over_sequence(mask.reshape(len(mask), -1, mask.shape[-1]))
        positions, (bias, counts) = jnp.arange(mask.shape[1]), attention_mask(mask, live)
        depths = positions[None] if depths is None else depths
        by_offset = self.offset_bias(depths[:, None, :] - depths[:, :, None])
        bias = jnp.moveaxis(by_offset, -1, 1) + bias
        counts = jnp.minimum(counts, positions[None] + 1) if self.causal else counts
        masked = attention.AttentionMask(bias, counts)

        def mix(queries: Heads, keys: Heads, values: Heads) -> Heads:
            seen = attention.lay_out(keys, values, self.config, live)
            return attention.attend(queries, seen, masked, self.config, with_weights=False).mixed

        return mix


class Transformer(nnx.Module):
    """An encoder-decoder that covers T5, Marian and its students, BART, mBART, M2M100 and NLLB.

    Its weights start as zeros. `Transformer.outline` gives only their shapes, for a loader to fill.
    """

    def __init__(self, config: TransformerConfig):
        def table(rows: int) -> layers.Weights:
            return layers.matrix(rows, config.width, config)

        targets = config.decoder.vocab_size
        self.config = config
        self.embedding = table(config.encoder.vocab_size)
        self.target_embedding = None if config.shared_embeddings else table(targets)
        self.output = None if config.tied_output else table(targets)
        bias = jnp.zeros(targets, jnp.float32)
        self.output_bias = nnx.Param(bias) if config.output_bias else None
        self.encoder = Stack(config, config.encoder, decoder=False)
        self.decoder = Stack(config, config.decoder, decoder=True)

    @classmethod
    def outline(cls, config: TransformerConfig) -> "Transformer":
        return jax.eval_shape(lambda: cls(config))

    @property
    def target_table(self) -> Matrix:
        own = self.target_embedding
        return (self.embedding if own is None else own).get_value()

    @property
    def output_layer(self) -> OutputLayer:
        table = self.target_table if self.output is None else self.output.get_value()
        bias = None if self.output_bias is None else self.output_bias.get_value()
        return OutputLayer(table, bias)

    def encode(
        self, tokens: Int[Array, "sentence source"], mask: Bool[Array, "sentence source"]
    ) -> Encoded:
        states = self.read(tokens, mask, jnp.arange(tokens.shape[1])[None], live=mask)
        return self.memorize(states, mask, live=mask)

    @jax.named_scope("encoder")
    def read(
        self,
        tokens: Int[Array, "sentence row"],
        mask: Visible,
        positions: Int[Array, "#sentence row"],
        dropout: Dropout = None,
        live: Live = None,
    ) -> Hidden:
        """The encoder's last states."""
        embedded = rows_of(self.embedding.get_value(), tokens)
        *_, last = self.encoder.states(embedded, mask, positions, dropout, live)
        return self.encoder.end(last)

    def memorize(self, states: Hidden, mask: Visible, live: Live = None) -> Encoded:
        """Project the encoder's states to the keys and values of each decoder layer."""
        seen = [layer.cross_attention.read(states, live) for layer in self.decoder.layers]
        return Encoded(seen, mask)

    def decode(
        self,
        source: Encoded,
        tokens: Int[Array, "sentence row"],
        positions: Int[Array, "#sentence #row"],
        mixers: Sequence[Mixer],
        dropout: Dropout = None,
        live: Live = None,
    ) -> tuple[Hidden, AttentionMaps]:
        """The decoder's last states and its cross-attention. Each layer has its own mixer."""
        embedded = rows_of(self.target_table, tokens)
        if self.config.starts_from_zero:
            embedded = jnp.where(positions[..., None] > 0, embedded, 0)
        x = self.decoder.begin(embedded, positions)
        x, mask, maps = dropout(x) if dropout else x, attention_mask(source.mask, live), []
        for layer, seen, mix in zip(self.decoder.layers, source.layers, mixers, strict=True):
            with jax.named_scope("self_attention"):
                x = layer.mix(x, mix, live, dropout)
            with jax.named_scope("cross_attention"):
                x, weights = layer.cross_attention(x, seen, mask, live, dropout)
            with jax.named_scope("feed_forward"):
                x = layer.feed_forward(x, live, dropout)
            maps.append(weights)
        return self.decoder.end(x) * self.config.output_scale, maps

    def __call__(
        self,
        source: Int[Array, "sentence source"],
        source_mask: Bool[Array, "sentence source"],
        decoder_inputs: Int[Array, "sentence row"],
    ) -> tuple[Float[Array, "sentence row token"], AttentionMaps]:
        """Logits for every position at once. `decoder_inputs` begin with the start token."""
        mix = self.decoder.over_sequence(jnp.ones(decoder_inputs.shape, bool))
        hidden, maps = self.decode(
            self.encode(source, source_mask),
            decoder_inputs,
            jnp.arange(decoder_inputs.shape[1])[None],
            [mix] * self.config.decoder.layers,
        )
        table, bias = self.output_layer
        return project(table, hidden, self.config, bias=bias), maps
