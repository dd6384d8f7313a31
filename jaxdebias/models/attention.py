"""Attention to keys that all rows of a sentence share."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.kernels import calls as kernels
from jaxdebias.models.config import NetworkConfig
from jaxdebias.models.products import Live, contract
from jaxdebias.runtime.sums import ordered_sum

Heads: TypeAlias = Float[Array, "sentence row head depth"]
Visible: TypeAlias = Bool[Array, "sentence key"] | Bool[Array, "sentence row key"]
"""The keys that may be attended to: by all rows or, where sentences are packed, by each."""
AlignmentHead: TypeAlias = tuple[int, int, int]
"""A decoder layer, a head, and a delay: 0 if it aligns the token written, 1 for the one read."""

MASKED = -1e30
"""Finite, so that a row with nothing to attend to yields no NaN."""


class KeysAndValues(NamedTuple):
    """One layer's keys and values, laid out as the two products of attention read them."""

    keys: Float[Array, "sentence head depth key"]
    values: Float[Array, "sentence head key depth"]


class AttentionMask(NamedTuple):
    """Which keys each row attends to."""

    bias: Float[Array, "#sentence #head #row key"]
    """Added to the scores. It is `MASKED` for a key that the row may not see."""
    counts: Int[Array, "#sentence #row"]
    """How many leading keys the row needs. The kernels skip the rest."""


class Attended(NamedTuple):
    """The result of attention to one set of keys."""

    mixed: Heads
    """The weighted sum of the values."""
    normalizer: Float[Array, "sentence row head"]
    """The log-sum-exp of the scores, by which results for several sets of keys are merged."""
    weights: Float[Array, "sentence head row key"] | None = None


def soft_cap(scores: Float[Array, "*shape"], cap: float | None) -> Float[Array, "*shape"]:
    return scores if cap is None else cap * jnp.tanh(scores / cap)


def chosen_map(
    maps: Sequence[Float[Array, "sentence head row key"]], layer: int, head: int | None
) -> Float[Array, "sentence row key"]:
    """One head's attention or, if `head` is None, the mean of the layer's heads."""
    if head is not None:
        return maps[layer][:, head]
    return ordered_sum(maps[layer], axis=1) / maps[layer].shape[1]


def aligned_by_delay(
    maps: Sequence[Float[Array, "sentence head row key"]], heads: Sequence[AlignmentHead]
) -> tuple[Float[Array, "sentence row key"], Float[Array, "sentence row key"]]:
    """The mean of these heads' attention, split into the heads with delay 0 and with delay 1."""

    def part(delay: int) -> Float[Array, "sentence row key"]:
        own = (maps[layer][:, head] for layer, head, late in heads if late == delay)
        return sum(own, jnp.zeros_like(maps[0][:, 0])) / len(heads)

    return part(0), part(1)


def attention_mask(mask: Visible, live: Live) -> AttentionMask:
    mask = mask.reshape(len(mask), -1, mask.shape[-1])
    counts = jnp.where(mask, 1 + jnp.arange(mask.shape[2])[None, None], 0).max(axis=2)
    bias = jnp.where(mask, 0, jnp.float32(MASKED))[:, None]
    return AttentionMask(bias, counts if live is None else counts * live)


def lay_out(keys: Heads, values: Heads, config: NetworkConfig, live: Live = None) -> KeysAndValues:
    if config.kernels and keys.shape[3] % kernels.LANES == 0:
        return KeysAndValues(*kernels.lay_out(keys, values, config.storage, live))
    keys, values = keys.astype(config.storage), values.astype(config.storage)
    return KeysAndValues(keys.transpose(0, 2, 3, 1), values.transpose(0, 2, 1, 3))


def split_by_head(tree: Any, config: NetworkConfig) -> Any:
    """In a sharded model, keep keys and values on the device that computes their heads."""
    if config.mesh is None:
        return tree
    return jax.tree.map(
        lambda a: jax.lax.with_sharding_constraint(a, config.sharding(a.shape, axes=[1])), tree
    )


@partial(jax.jit, static_argnames=("config", "with_weights"))
def attend(
    queries: Heads,
    seen: KeysAndValues,
    mask: AttentionMask,
    config: NetworkConfig,
    with_weights: bool = True,
) -> Attended:
    fits = all(size % kernels.LANES == 0 for size in seen.keys.shape[2:])
    if config.kernels and fits and not config.attention_cap:
        counts = jnp.broadcast_to(mask.counts, queries.shape[:2])
        return Attended(*kernels.attend(queries, *seen, mask.bias, counts, None, with_weights))
    scores = contract("shrd,shdk->shrk", queries.swapaxes(1, 2), seen.keys, config)
    scores = soft_cap(scores, config.attention_cap) + mask.bias
    weights, normalizer = jax.nn.softmax(scores), jax.nn.logsumexp(scores, axis=3)
    mixed = contract("shrk,shkd->shrd", weights, seen.values, config)
    return Attended(mixed.swapaxes(1, 2), normalizer.swapaxes(1, 2), weights)
