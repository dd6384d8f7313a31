"""Points that share an input. Lengths are small integers, so there are few such groups."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Groups(NamedTuple):
    """The groups, numbered by rising input. There are as many as points, so the last are empty."""

    of_point: Int[Array, " point"]
    """Each point's group. That of a masked point is out of range, so that sums drop it."""
    x: Float[Array, " point"]
    order: Int[Array, " point"]
    """The points, group after group."""

    def total(self, values: Float[Array, " point"]) -> Float[Array, " point"]:
        return jax.lax.platform_dependent(self, values, cpu=_by_scatter, default=total_by_scan)


def _by_scatter(groups: Groups, values: Array) -> Array:
    return jax.ops.segment_sum(values, groups.of_point, num_segments=len(values))


def total_by_scan(groups: Groups, values: Array) -> Array:
    """Sum each group in a fixed order. An accelerator's scatter would vary from run to run."""
    numbers, size = groups.of_point[groups.order], len(values)

    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return right[0], right[1] + jnp.where(left[0] == right[0], left[1], 0)

    _, running = jax.lax.associative_scan(join, (numbers, values[groups.order]))
    is_last = (numbers != jnp.roll(numbers, -1)).at[-1].set(True)
    return jnp.zeros_like(values).at[jnp.where(is_last, numbers, size)].set(running, mode="drop")


def group(x: Float[Array, " point"], mask: Bool[Array, " point"]) -> Groups:
    size = len(x)
    ordered, order = jax.lax.sort((jnp.where(mask, x, jnp.inf), jnp.arange(size)), num_keys=1)
    numbers = (ordered != jnp.roll(ordered, 1)).at[0].set(False).cumsum()
    of_point = jnp.where(mask, jnp.zeros_like(numbers).at[order].set(numbers), size)
    return Groups(of_point, jnp.zeros_like(x).at[of_point].set(x, mode="drop"), order)
