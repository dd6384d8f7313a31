"""Sums whose rounding does not depend on the shape of the batch."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdebias.runtime.shapes import bucket


def ordered_sum(values: Float[Array, "..."], axis: int = -1) -> Float[Array, "..."]:
    """Sum an axis by folding it in half again and again.

    XLA chooses the order of a plain sum by the array's whole shape, so its last bits change with
    the batch. This order is fixed, and zeros at the end of the axis change no bit either.

    >>> ordered_sum(jnp.array([[1.0, 2.0, 4.0]])).tolist()
    [7.0]
    """
    padding = [(0, 0)] * values.ndim
    padding[axis] = 0, bucket(values.shape[axis]) - values.shape[axis]
    # This `where` keeps XLA from fusing a product with the sum, which it does in some shapes only.
    values = jnp.pad(jnp.where(values == 0, 0, values), padding)
    while values.shape[axis] > 1:
        values = jnp.add(*jnp.split(values, 2, axis))
    return values.squeeze(axis)
