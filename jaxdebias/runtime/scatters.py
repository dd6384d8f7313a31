"""Writes at computed places. A TPU is slow at scatters, so it multiplies by one-hot rows."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, Shaped

_LANES = 128
"""The width of a TPU's vectors."""


def scattered(
    values: Shaped[Array, "*#places"], places: Int[Array, "*batch place"], size: int
) -> Shaped[Array, "*batch size"]:
    """Zeros, with `values` at their `places`. A place of `size` or more is left out.

    The values are booleans, or whole numbers below 2**24. Only booleans may share a place.

    >>> scattered(jnp.array([[7, 8, 9]]), jnp.array([[2, 4, 0]]), 4).tolist()
    [[9, 0, 7, 0]]
    """
    by_scatter, by_product = (partial(way, size=size) for way in (_by_scatter, _by_product))
    values = jnp.broadcast_to(values, places.shape)
    return jax.lax.platform_dependent(values, places, tpu=by_product, default=by_scatter)


def _by_scatter(values: Array, places: Array, size: int) -> Array:
    batch = jnp.indices(places.shape, sparse=True)[:-1]
    zeros = jnp.zeros((*places.shape[:-1], size), values.dtype)
    return zeros.at[*batch, places].set(values, mode="drop")


def _by_product(values: Array, places: Array, size: int) -> Array:
    """A place is split into a block and a lane, so that neither one-hot row is long."""
    is_mask = values.dtype == bool
    dtype = jnp.bfloat16 if is_mask else jnp.float32
    blocks = jax.nn.one_hot(places // _LANES, -(-size // _LANES), dtype=dtype)
    lanes = jax.nn.one_hot(places % _LANES, _LANES, dtype=dtype) * values[..., None].astype(dtype)
    precision = jax.lax.Precision.DEFAULT if is_mask else jax.lax.Precision.HIGHEST
    sums = jnp.einsum("...pb,...pl->...bl", blocks, lanes, precision=precision)
    return sums.reshape(*places.shape[:-1], -1)[..., :size].astype(values.dtype)


def set_at_step(
    array: Shaped[Array, "slot ..."], step: Int[Array, " slot"], new: Array, axis: int
) -> Shaped[Array, "slot ..."]:
    """Write `new` at each slot's own step along `axis`. A step past the end is left out.

    >>> set_at_step(jnp.zeros((2, 3), int), jnp.array([1, 3]), jnp.array([7, 8]), 1).tolist()
    [[0, 7, 0], [0, 0, 0]]
    """
    in_place, by_mask = (partial(way, axis=axis) for way in (_set_in_place, _set_by_mask))
    return jax.lax.platform_dependent(array, step, new, tpu=by_mask, default=in_place)


def _set_in_place(array: Array, step: Array, new: Array, axis: int) -> Array:
    return array.at[jnp.arange(len(step)), *[slice(None)] * (axis - 1), step].set(new, mode="drop")


def _set_by_mask(array: Array, step: Array, new: Array, axis: int) -> Array:
    steps = jax.lax.broadcasted_iota(step.dtype, array.shape, axis)
    is_now = steps == jnp.expand_dims(step, range(1, array.ndim))
    return jnp.where(is_now, jnp.expand_dims(new, axis), array)
