"""Attention to keys that all rows of a sentence share."""

from functools import partial
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.kernels import calls as kernels
from jaxdebias.models.products import Live, contract

Heads: TypeAlias = Float[Array, "sentence row head depth"]
Visible: TypeAlias = Bool[Array, "sentence key"] | Bool[Array, "sentence row key"]
"""The keys that may be attended to: by all rows or, where sentences are packed, by each."""

MASKED = -1e30
"""Finite, so that a row with nothing to attend to yields no NaN."""


class KeysAndValues(NamedTuple):
    """Laid out as the two products of attention read them."""

    keys: Float[Array, "sentence head depth key"]
    values: Float[Array, "sentence head key depth"]


class Sight(NamedTuple):
    """Which keys each row attends to."""

    bias: Float[Array, "#sentence #head #row key"]
    """Added to the scores. It is `MASKED` for a key that the row may not see."""
    counts: Int[Array, "#sentence #row"]
    """No later key matters to the row, so the kernels stop there."""


def sight_of(mask: Visible, live: Live) -> Sight:
    mask = mask.reshape(len(mask), -1, mask.shape[-1])
    counts = jnp.where(mask, 1 + jnp.arange(mask.shape[2])[None, None], 0).max(axis=2)
    bias = jnp.where(mask, 0, jnp.float32(MASKED))[:, None]
    return Sight(bias, counts if live is None else counts * live)


def lay_out(keys: Heads, values: Heads, config: TransformerConfig) -> KeysAndValues:
    keys, values = keys.astype(config.storage), values.astype(config.storage)
    return KeysAndValues(keys.transpose(0, 2, 3, 1), values.transpose(0, 2, 1, 3))


@partial(jax.jit, static_argnames="config")
def attend(
    queries: Heads, seen: KeysAndValues, sight: Sight, config: TransformerConfig
) -> tuple[Heads, Float[Array, "sentence head row key"]]:
    if config.kernels and all(size % kernels.LANES == 0 for size in seen.keys.shape[2:]):
        counts = jnp.broadcast_to(sight.counts, queries.shape[:2])
        return kernels.attend(queries, *seen, sight.bias, counts)
    scores = contract("shrd,shdk->shrk", queries.swapaxes(1, 2), seen.keys, config)
    weights = jax.nn.softmax(scores + sight.bias)
    return contract("shrk,shkd->shrd", weights, seen.values, config).swapaxes(1, 2), weights
