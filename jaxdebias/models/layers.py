"""The pieces of a Transformer layer."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.kernels import calls as kernels
from jaxdebias.models.attention import AttentionMask, Heads, KeysAndValues, attend, lay_out
from jaxdebias.models.config import NetworkConfig, StackConfig
from jaxdebias.models.products import Live, project

Hidden: TypeAlias = Float[Array, "sentence row width"]
"""Rows are the positions of a sequence or, in a search step, the hypotheses of a beam."""
SelfAttend: TypeAlias = Callable[[Heads, Heads, Heads], Heads]
"""Attends, given queries, keys and values. With it, one layer serves sequences and cached steps."""
Recur: TypeAlias = Callable[[Hidden, Hidden], Hidden]
"""Returns each row's SSRU cell, given its `forget` and its `(1 - forget) * candidate`."""
Dropout: TypeAlias = Callable[[Hidden], Hidden] | None


class Weights(nnx.Param):
    """A matrix of products or embeddings. A loader may store it in any form of `Matrix`."""


def matrix(rows: int, columns: int, config: NetworkConfig) -> Weights:
    return Weights(jnp.zeros((rows, columns), config.storage))


class Linear(nnx.Module):
    """A linear layer. Its weight is `(out, in)`, as in checkpoints."""

    def __init__(self, inputs: int, outputs: int, config: NetworkConfig, *, bias: bool = True):
        self.config = config
        self.weight = matrix(outputs, inputs, config)
        self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32)) if bias and config.biases else None

    def __call__(self, x: Hidden, live: Live, **how: Any) -> Float[Array, "sentence row out"]:
        """`how` holds further keywords of `project`."""
        weight, bias = self.weight.get_value(), None if self.bias is None else self.bias.get_value()
        return project(weight, x, self.config, live=live, bias=bias, **how)


class Norm(nnx.Module):
    """Layer normalisation, or T5's form without mean and bias."""

    def __init__(self, config: NetworkConfig, width: int | None = None):
        self.config, width = config, width or config.width
        self.weight = nnx.Param(jnp.ones(width, jnp.float32))
        self.bias = None if config.rms_norm else nnx.Param(jnp.zeros(width, jnp.float32))

    def __call__(self, x: Hidden) -> Hidden:
        bias = None if self.bias is None else self.bias.get_value()
        fits = self.config.kernels and x.shape[2] % kernels.LANES == 0
        normalize = kernels.normalize if fits else _normalize
        return normalize(x, self.weight.get_value(), bias, self.config.norm_epsilon)


@partial(jax.jit, static_argnames="epsilon")  # So that all layers share one trace.
def _normalize(x: Hidden, weight: Array, bias: Array | None, epsilon: float) -> Hidden:
    if bias is not None:
        x -= x.mean(axis=-1, keepdims=True)
    variance = jnp.square(x).mean(axis=-1, keepdims=True)
    x *= jax.lax.rsqrt(variance + epsilon) * weight[None, None]
    return x if bias is None else x + bias[None, None]


class _Sublayer(nnx.Module):
    """A residual connection, with its norm before or after."""

    def __init__(self, config: NetworkConfig):
        self.config = config
        self.norm = Norm(config)
        self.norm_after = Norm(config) if config.norm_after else None

    def enter(self, x: Hidden) -> Hidden:
        return self.norm(x) if self.config.pre_norm else x

    def leave(self, x: Hidden, last: Linear, inner: Array, live: Live, dropout: Dropout) -> Hidden:
        """Add `last(inner)` to `x`."""
        if self.norm_after is not None:
            return x + self.norm_after(last(inner, live))
        x = x + dropout(last(inner, live)) if dropout else last(inner, live, residual=x)
        return x if self.config.pre_norm else self.norm(x)


class FeedForward(_Sublayer):
    def __init__(self, config: NetworkConfig, stack: StackConfig):
        super().__init__(config)
        self.up = Linear(config.width, stack.hidden_width, config)
        self.gated = Linear(config.width, stack.hidden_width, config) if config.gated else None
        self.down = Linear(stack.hidden_width, config.width, config)

    def __call__(self, x: Hidden, live: Live, dropout: Dropout) -> Hidden:
        inputs = self.enter(x)
        hidden = self.up(inputs, live, activation=self.config.activation, for_kernel=not self.gated)
        if self.gated is not None:
            hidden *= self.gated(inputs, live)
        return self.leave(x, self.down, hidden, live, dropout)


class Recurrence(_Sublayer):
    """An SSRU (Kim et al. 2019), which replaces self-attention in a decoder.

    A row's whole past is one vector: `cell = forget * previous + (1 - forget) * candidate`.
    """

    def __init__(self, config: NetworkConfig):
        super().__init__(config)
        self.forget = Linear(config.width, config.width, config)
        self.candidate = Linear(config.width, config.width, config, bias=False)

    def __call__(self, x: Hidden, recur: Recur, live: Live, dropout: Dropout) -> Hidden:
        inputs = self.enter(x)
        forget = jax.nn.sigmoid(self.forget(inputs, live))
        y = jax.nn.relu(recur(forget, (1 - forget) * self.candidate(inputs, live)))
        x += dropout(y) if dropout else y
        return x if self.config.pre_norm else self.norm(x)


def recur_over_sequence(sees: Bool[Array, "sentence #row row"]) -> Recur:
    """Compute all rows of a sequence or a tree at once. Each continues the last row it sees."""
    row = jnp.arange(sees.shape[2])
    is_earlier = sees & (row[None, None, :] < row[None, :, None])
    return partial(_scan, jnp.where(is_earlier, row[None, None], -1).max(axis=2))


@jax.jit
def _scan(parents: Int[Array, "sentence row"], forget: Hidden, added: Hidden) -> Hidden:
    """A parallel scan. Each round doubles the number of ancestors that a row has taken in."""
    sentence = jnp.arange(len(parents))[:, None]
    forget, parents = jnp.where(parents[..., None] < 0, 0, forget), jnp.maximum(parents, 0)
    for _ in range((parents.shape[1] - 1).bit_length()):
        added += forget * added[sentence, parents]
        forget, parents = forget * forget[sentence, parents], parents[sentence, parents]
    return added


class _Attention(_Sublayer):
    def __init__(self, config: NetworkConfig, stack: StackConfig):
        super().__init__(config)
        self.depth, self.scale = stack.head_width, config.attention_scale or stack.head_width**-0.5
        inner, shared = stack.heads * self.depth, stack.key_heads * self.depth
        self.query = Linear(config.width, inner, config)
        self.key = Linear(config.width, shared, config)
        self.value = Linear(config.width, shared, config)
        self.output = Linear(inner, config.width, config)
        self.query_norm = Norm(config, self.depth) if config.head_norm else None
        self.key_norm = Norm(config, self.depth) if config.head_norm else None

    def split(
        self, linear: Linear, x: Hidden, live: Live, norm: Norm | None = None
    ) -> Float[Array, "sentence row _ depth"]:
        y = linear(x, live)
        y = y if norm is None else norm(y.reshape(len(x), -1, self.depth))
        return y.reshape(*x.shape[:2], -1, self.depth)

    def keys_and_values(self, x: Hidden, live: Live) -> tuple[Heads, Heads]:
        return self.split(self.key, x, live, self.key_norm), self.split(self.value, x, live)

    def queries(self, x: Hidden, live: Live) -> Heads:
        queries = self.split(self.query, x, live, self.query_norm)
        return queries if self.scale == 1 else queries * self.scale

    def merge(self, x: Hidden, mixed: Heads, live: Live, dropout: Dropout) -> Hidden:
        return self.leave(x, self.output, mixed.reshape(*x.shape[:2], -1), live, dropout)


class SelfAttention(_Attention):
    def __call__(self, x: Hidden, mix: SelfAttend, live: Live, dropout: Dropout) -> Hidden:
        inputs = self.enter(x)
        keys, values = self.keys_and_values(inputs, live)
        return self.merge(x, mix(self.queries(inputs, live), keys, values), live, dropout)


class CrossAttention(_Attention):
    def read(self, encoded: Hidden, live: Live) -> KeysAndValues:
        return lay_out(*self.keys_and_values(encoded, live), self.config, live)

    def __call__(
        self, x: Hidden, source: KeysAndValues, mask: AttentionMask, live: Live, dropout: Dropout
    ) -> tuple[Hidden, Float[Array, "sentence head row key"]]:
        mixed, _, weights = attend(self.queries(self.enter(x), live), source, mask, self.config)
        assert weights is not None
        return self.merge(x, mixed, live, dropout), weights
