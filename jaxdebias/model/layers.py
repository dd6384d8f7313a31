"""The pieces of a Transformer layer."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from jaxdebias.model.config import ACTIVATIONS, StackConfig, TransformerConfig
from jaxdebias.model.products import contract, project

Hidden: TypeAlias = Float[Array, "sentence row width"]
"""Rows are the positions of a sequence or, in a search step, the hypotheses of a beam."""
Heads: TypeAlias = Float[Array, "sentence row head depth"]
SelfAttend: TypeAlias = Callable[[Heads, Heads, Heads], Heads]
"""Mixes queries, keys and values, so that one layer serves whole sequences and cached steps."""
Visible: TypeAlias = Bool[Array, "sentence key"] | Bool[Array, "sentence row key"]
"""The keys that may be attended to: by all rows or, where sentences are packed, by each."""
Dropout: TypeAlias = Callable[[Hidden], Hidden]

MASKED = -1e30
"""Finite, so that a row with nothing to attend to yields no NaN."""


def no_dropout(x: Hidden) -> Hidden:
    return x


def matrix(rows: int, columns: int, config: TransformerConfig) -> nnx.Param:
    return nnx.Param(jnp.zeros((rows, columns), config.storage))


class Linear(nnx.Module):
    """Its weight is `(out, in)`, as in checkpoints."""

    def __init__(self, inputs: int, outputs: int, config: TransformerConfig):
        self.config = config
        self.weight = matrix(outputs, inputs, config)
        self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32)) if config.biases else None

    def __call__(self, x: Hidden) -> Float[Array, "sentence row out"]:
        y = project(self.weight[...], x, self.config)
        return y if self.bias is None else y + self.bias[None, None]


class Norm(nnx.Module):
    """Layer normalisation, or T5's form without mean and bias."""

    def __init__(self, config: TransformerConfig):
        self.config = config
        self.weight = nnx.Param(jnp.ones(config.width, jnp.float32))
        self.bias = None if config.rms_norm else nnx.Param(jnp.zeros(config.width, jnp.float32))

    def __call__(self, x: Hidden) -> Hidden:
        if not self.config.rms_norm:
            x -= x.mean(axis=-1, keepdims=True)
        variance = jnp.square(x).mean(axis=-1, keepdims=True)
        x *= jax.lax.rsqrt(variance + self.config.norm_epsilon) * self.weight[None, None]
        return x if self.bias is None else x + self.bias[None, None]


class _Sublayer(nnx.Module):
    """A residual connection, with its norm before or after."""

    def __init__(self, config: TransformerConfig):
        self.config = config
        self.norm = Norm(config)

    def enter(self, x: Hidden) -> Hidden:
        return self.norm(x) if self.config.pre_norm else x

    def leave(self, x: Hidden, update: Hidden) -> Hidden:
        return x + update if self.config.pre_norm else self.norm(x + update)


class FeedForward(_Sublayer):
    def __init__(self, config: TransformerConfig, stack: StackConfig):
        super().__init__(config)
        self.up = Linear(config.width, stack.hidden_width, config)
        self.gated = Linear(config.width, stack.hidden_width, config) if config.gated else None
        self.down = Linear(stack.hidden_width, config.width, config)

    def __call__(self, x: Hidden, dropout: Dropout) -> Hidden:
        inputs = self.enter(x)
        hidden = ACTIVATIONS[self.config.activation](self.up(inputs))  # type: ignore[operator]
        if self.gated is not None:
            hidden *= self.gated(inputs)
        return self.leave(x, dropout(self.down(hidden)))


class KeysAndValues(NamedTuple):
    """Laid out as the two products of attention read them."""

    keys: Float[Array, "sentence head depth key"]
    values: Float[Array, "sentence head key depth"]


def lay_out(keys: Heads, values: Heads, config: TransformerConfig) -> KeysAndValues:
    keys, values = keys.astype(config.storage), values.astype(config.storage)
    return KeysAndValues(keys.transpose(0, 2, 3, 1), values.transpose(0, 2, 1, 3))


def attend(
    queries: Heads,
    seen: KeysAndValues,
    bias: Float[Array, "#sentence #head #row key"],
    config: TransformerConfig,
) -> tuple[Heads, Float[Array, "sentence head row key"]]:
    scores = contract("shrd,shdk->shrk", queries.swapaxes(1, 2), seen.keys, config)
    weights = jax.nn.softmax(scores + bias)
    return contract("shrk,shkd->shrd", weights, seen.values, config).swapaxes(1, 2), weights


def mask_bias(mask: Visible) -> Float[Array, "sentence 1 #row key"]:
    return jnp.where(mask, 0, jnp.float32(MASKED)).reshape(len(mask), 1, -1, mask.shape[-1])


class _Attention(_Sublayer):
    def __init__(self, config: TransformerConfig, stack: StackConfig):
        super().__init__(config)
        self.heads = stack.heads
        self.scale = stack.head_width**-0.5 if config.scale_attention else 1.0
        inner = stack.heads * stack.head_width
        self.query = Linear(config.width, inner, config)
        self.key = Linear(config.width, inner, config)
        self.value = Linear(config.width, inner, config)
        self.output = Linear(inner, config.width, config)

    def split(self, linear: Callable[[Hidden], Array], x: Hidden) -> Heads:
        return linear(x).reshape(*x.shape[:2], self.heads, -1)

    def merge(self, x: Hidden, mixed: Heads, dropout: Dropout) -> Hidden:
        return self.leave(x, dropout(self.output(mixed.reshape(*x.shape[:2], -1))))


class SelfAttention(_Attention):
    def __call__(self, x: Hidden, mix: SelfAttend, dropout: Dropout) -> Hidden:
        inputs = self.enter(x)
        queries = self.split(self.query, inputs) * self.scale
        keys, values = self.split(self.key, inputs), self.split(self.value, inputs)
        return self.merge(x, mix(queries, keys, values), dropout)


class CrossAttention(_Attention):
    def read(self, encoded: Hidden) -> KeysAndValues:
        keys, values = self.split(self.key, encoded), self.split(self.value, encoded)
        return lay_out(keys, values, self.config)

    def __call__(
        self, x: Hidden, source: KeysAndValues, mask: Visible, dropout: Dropout
    ) -> tuple[Hidden, Float[Array, "sentence head row key"]]:
        queries = self.split(self.query, self.enter(x)) * self.scale
        mixed, weights = attend(queries, source, mask_bias(mask), self.config)
        return self.merge(x, mixed, dropout), weights
