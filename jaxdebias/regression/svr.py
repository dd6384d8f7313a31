"""Support vector regression with an RBF kernel, at the settings of Shi et al.

Their tolerance stops the solver far from the optimum, so the result depends on its path. This is
therefore the solver that they used: sequential minimal optimisation with second-order selection
of the working pair (Fan, Chen and Lin 2005), with ties going to the later variable.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.regression.problem import Fitted, Problems, map_problems

_C = 100.0
_EPSILON = 0.1
_TOLERANCE = 1.5
_MOST_STEPS = 100_000


def fit_svr(problems: Problems, key: Array) -> Fitted:
    return map_problems(_solve, problems.x[..., 0], problems.y, problems.mask)


def _solve(
    x: Float[Array, " point"], y: Float[Array, " point"], mask: Bool[Array, " point"]
) -> Float[Array, " point"]:
    # Each point has two signed variables: one in [0, C] pulls the fit up, one in [-C, 0] down.
    size = len(x)
    target = jnp.concatenate([y - _EPSILON, y + _EPSILON])
    high = jnp.concatenate([jnp.where(mask, _C, 0), jnp.zeros_like(y)])
    low = -jnp.roll(high, size)
    index = jnp.arange(2 * size)

    def kernel(variable: Int[Array, ""]) -> Float[Array, " variable"]:
        return jnp.tile(jnp.exp(-((x - x[variable % size]) ** 2)), 2)

    def last_best(values: Float[Array, " variable"]) -> Int[Array, ""]:
        return jnp.where(values == values.max(), index, 0).max()

    def extremes(weights: Array, error: Array) -> tuple[Array, Array]:
        """Return the errors of the variables that can rise, and of the ones that can fall."""
        return jnp.where(weights < high, error, -jnp.inf), jnp.where(weights > low, error, jnp.inf)

    def unsolved(state: tuple[Array, Array, Array]) -> Bool[Array, ""]:
        rising, falling = extremes(*state[:2])
        return (rising.max() - falling.min() >= _TOLERANCE) & (state[2] < _MOST_STEPS)

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        weights, error, steps = state
        rising, falling = extremes(weights, error)
        up = last_best(rising)
        near_up = kernel(up)
        gap, curvature = error[up] - falling, jnp.maximum(2 - 2 * near_up, 1e-12)
        down = last_best(jnp.where(gap > 0, gap**2 / curvature, -jnp.inf))
        room_up, room_down = high[up] - weights[up], weights[down] - low[down]
        move = jnp.minimum(gap[down] / curvature[down], jnp.minimum(room_up, room_down))
        raised = jnp.where(move == room_up, high[up], weights[up] + move)
        lowered = jnp.where(move == room_down, low[down], weights[down] - move)
        weights = jnp.where(index == up, raised, jnp.where(index == down, lowered, weights))
        return weights, error - move * (near_up - kernel(down)), steps + 1

    start = (jnp.zeros_like(target), target, jnp.int32(0))
    weights, error, _ = jax.lax.while_loop(unsolved, improve, start)
    rising, falling = extremes(weights, error)
    free = (low < weights) & (weights < high)
    bias = jnp.where(free.any(), error.mean(where=free), (rising.max() + falling.min()) / 2)
    return (target - error)[:size] + bias
