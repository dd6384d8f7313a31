"""Two nearest neighbours, weighted by inverse distance."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxdebias.regression.groups import group
from jaxdebias.regression.problem import Fitted, Problems, map_problems


def fit_neighbours(problems: Problems, key: Array) -> Fitted:
    """Predict the mean of the first two points that have the same input.

    A point is its own neighbour at distance zero, so points with any other input get no weight.
    """
    return map_problems(_mean_of_first_two, problems.x[..., 0], problems.y, problems.mask)


def _mean_of_first_two(
    x: Float[Array, " point"], y: Float[Array, " point"], mask: Bool[Array, " point"]
) -> Float[Array, " point"]:
    size, of_point = len(x), group(x, mask).of_point
    index = jnp.arange(size)
    first = jax.ops.segment_min(index, of_point, size)[of_point]
    second = jax.ops.segment_min(jnp.where(index == first, size, index), of_point, size)[of_point]
    return (y[first] + y[jnp.where(second < size, second, first)]) / 2
