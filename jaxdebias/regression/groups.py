"""Points that share an input. Lengths are small integers, so there are few such groups."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Groups(NamedTuple):
    """Numbered by rising input. There is room for one for each point, and the rest are empty."""

    of_point: Int[Array, " point"]
    """Out of range for a masked point, so that sums drop it."""
    x: Float[Array, " point"]

    def total(self, values: Array) -> Array:
        return jax.ops.segment_sum(values, self.of_point, num_segments=len(self.of_point))


def group(x: Float[Array, " point"], mask: Bool[Array, " point"]) -> Groups:
    size = len(x)
    ordered, order = jax.lax.sort((jnp.where(mask, x, jnp.inf), jnp.arange(size)), num_keys=1)
    numbers = (ordered != jnp.roll(ordered, 1)).at[0].set(False).cumsum()
    of_point = jnp.where(mask, jnp.zeros_like(numbers).at[order].set(numbers), size)
    return Groups(of_point, jnp.zeros_like(x).at[of_point].set(x, mode="drop"))
