"""A random forest of fully grown regression trees on one input."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxdebias.regression.groups import group
from jaxdebias.regression.problem import Fitted, Problems, draws, map_problems


def fit_forest(problems: Problems, keys: Array, *, trees: int = 3) -> Fitted:
    """Average the predictions of some trees, each fitted to a bootstrap sample of the points.

    A fully grown tree has a leaf for each input in its sample, and splits halfway between them.
    It therefore predicts the sample's mean at the nearest sampled input, and need not be built.
    """
    tree_keys = jax.vmap(partial(jax.random.split, num=trees))(keys)
    return map_problems(_forest, tree_keys, problems.x[..., 0], problems.y, problems.mask)


def _forest(
    keys: Array, x: Float[Array, " point"], y: Float[Array, " point"], mask: Bool[Array, " point"]
) -> Float[Array, " point"]:
    size, groups = len(x), group(x, mask)
    index, rank = jnp.arange(size), mask.cumsum() - 1

    def tree(key: Array) -> Float[Array, " point"]:
        picks = jnp.minimum((draws(key, mask) * mask.sum()).astype(int), mask.sum() - 1)
        times_drawn = jnp.zeros_like(y).at[picks].add(mask.astype(y.dtype))[rank]
        count = groups.total(times_drawn)
        mean = groups.total(times_drawn * y) / jnp.maximum(count, 1)
        left = jax.lax.cummax(jnp.where(count > 0, index, -1))
        right = jax.lax.cummin(jnp.where(count > 0, index, size), reverse=True)
        nearer_left = groups.x <= (groups.x[left] + groups.x[right]) / 2
        return mean[jnp.where((right == size) | ((left >= 0) & nearer_left), left, right)]

    return jax.vmap(tree)(keys).mean(axis=0)[groups.of_point]
