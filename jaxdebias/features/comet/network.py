"""COMET's two networks (Rei et al. 2020): one vector for a text, and a score from such vectors."""

import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.features.bert import TextEncoder
from jaxdebias.models.config import NetworkConfig
from jaxdebias.models.layers import Hidden, Linear

HEAD_ACTIVATIONS = {"tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid}


class Pooling(NamedTuple):
    """How the states of all layers and tokens become one vector."""

    weights: tuple[float, ...]
    """The weight of the embedding, and then that of each layer."""
    normalizes: bool
    """Each layer is first given mean 0 and variance 1, over the whole text."""
    over_tokens: Literal["avg", "max", "cls"]


class SentenceEncoder(nnx.Module):
    def __init__(self, encoder: TextEncoder, pooling: Pooling) -> None:
        self.encoder, self.pooling = encoder, nnx.static(pooling)

    def __call__(
        self, tokens: Int[Array, "text token"], mask: Bool[Array, "text token"]
    ) -> Float[Array, "text width"]:
        weights, normalizes, over_tokens = self.pooling
        real, mixed = mask[..., None], jnp.zeros((), jnp.float32)
        for weight, states in zip(weights, self.encoder.layers(tokens, mask), strict=False):
            if weight:
                mixed += weight * (_normalized(states, real) if normalizes else states)
        if over_tokens == "max":
            return mixed.max(axis=1, where=real, initial=-jnp.inf)
        return mixed[:, 0] if over_tokens == "cls" else _mean(mixed, real, (1,))[:, 0]


class Estimator(nnx.Module):
    """The feed-forward network for the score. A new one holds zeros, for a loader to fill."""

    def __init__(self, config: NetworkConfig, sizes: Sequence[int], hidden: str, final: str):
        self.config, self.activations = config, (*[hidden] * (len(sizes) - 2), final)
        self.layers = nnx.List([Linear(*pair, config) for pair in itertools.pairwise(sizes)])

    def __call__(self, features: Float[Array, "example feature"]) -> Float[Array, " example"]:
        x = features[None]
        for layer, activation in zip(self.layers, self.activations, strict=True):
            x = HEAD_ACTIVATIONS[activation](layer(x, None)) if activation else layer(x, None)
        return x[0, :, 0]


def _normalized(x: Hidden, real: Bool[Array, "text token 1"]) -> Hidden:
    centred = x - _mean(x, real, (1, 2))
    return centred * jax.lax.rsqrt(_mean(jnp.square(centred), real, (1, 2)) + 1e-12)


def _mean(x: Hidden, real: Bool[Array, "text token 1"], axes: tuple[int, ...]) -> Array:
    """The mean over real tokens, which is 0 for a row of padding."""
    count = jnp.broadcast_to(real, x.shape).sum(axes, keepdims=True, dtype=jnp.float32)
    return jnp.where(real, x, 0).sum(axes, keepdims=True) / jnp.maximum(count, 1)
