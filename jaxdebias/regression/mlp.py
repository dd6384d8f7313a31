"""A perceptron with one hidden layer of 50 ReLU units, trained by Adam, in two recipes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxdebias.regression.groups import group
from jaxdebias.regression.linear import fit_line
from jaxdebias.regression.problem import (
    EXACT,
    Fitted,
    Problems,
    centred,
    draws,
    map_problems,
    masked_mean,
    root,
)

_UNITS = 50
_STEPS = 35
_START_SCALE = 0.2
"""About the size of a weight under Glorot's rule."""
_MINIBATCH = 200
_GROUP_COUNTS = (32, 512)


class _Network(NamedTuple):
    hidden: Float[Array, "input unit"]
    hidden_bias: Float[Array, "1 unit"]
    output: Float[Array, " unit"]
    output_bias: Float[Array, ""]

    def __call__(self, x: Float[Array, "point input"]) -> Float[Array, " point"]:
        summed = jnp.dot(x, self.hidden, precision=EXACT) + self.hidden_bias
        return jnp.dot(jax.nn.relu(summed), self.output, precision=EXACT) + self.output_bias


class _Sample(NamedTuple):
    """Weighted points. A point of weight `n` stands for `n` points with that mean."""

    x: Float[Array, "point input"]
    y: Float[Array, " point"]
    weight: Float[Array, " point"]


def _adam(rate: float, epsilon: float = 1e-8) -> Any:
    import optax  # It is slow to import, and the other regressors do without it.

    # A dead unit's moment stays at 0, where the square root alone would have no gradient.
    return optax.adam(rate, eps=epsilon, eps_root=1e-30)


def fit_stable(problems: Problems, key: Array) -> Fitted:
    """Standardise both axes, and let the network bend the least-squares line, starting from it."""
    mask = problems.mask
    x, _ = centred(problems.x, mask)
    y, mean = centred(problems.y, mask)
    x_scale, y_scale = (root(masked_mean(v**2, mask)) for v in (x, y))
    x_scale, y_scale = (jnp.where(scale > 0, scale, 1) for scale in (x_scale, y_scale))
    x, y = x / x_scale, y / y_scale
    line = fit_line(Problems(x, y, mask), key)

    start = jax.vmap(lambda _: _even_network(key, x.shape[-1], x.dtype))(mask)  # The same for all.
    # With its usual epsilon, Adam would blow the rounding noise of a perfect line up to full steps.
    train = partial(_train_full_batch, _adam(0.02, 1e-3), _STEPS, 0.0)
    bend = _on_distinct_inputs(train, start, Problems(x, jnp.where(mask, y - line, 0), mask))
    return mean + y_scale * (line + jnp.where(_needs_no_bend(x, mask), 0, bend))


def _needs_no_bend(
    x: Float[Array, "problem point input"], mask: Bool[Array, "problem point"]
) -> Bool[Array, "problem 1"]:
    """Find the problems with at most two distinct inputs, for which a line is the best fit."""
    real = mask[..., None]
    low = x.min(axis=1, keepdims=True, where=real, initial=jnp.inf)
    high = x.max(axis=1, keepdims=True, where=real, initial=-jnp.inf)
    at_an_end = (x == low).all(axis=2) | (x == high).all(axis=2)
    return at_an_end.all(axis=1, keepdims=True, where=mask)


def fit_paper(problems: Problems, keys: Array, *, epochs: int = _STEPS) -> Fitted:
    """Train as scikit-learn does, on unscaled data (Shi et al.). The random start dominates."""
    x, (start_keys, order_keys) = problems.x, jax.vmap(jax.random.split, out_axes=1)(keys)
    start = jax.vmap(lambda key: _random_network(key, x.shape[-1], x.dtype))(start_keys)
    optimizer, decay = _adam(1e-3), 1e-4
    if problems.mask.shape[1] <= _MINIBATCH:
        train = partial(_train_full_batch, optimizer, epochs, decay)
        return _on_distinct_inputs(train, start, problems)
    epoch_keys = jax.vmap(partial(jax.random.split, num=epochs))(order_keys)
    return map_problems(partial(_train_minibatches, optimizer, decay), start, epoch_keys, *problems)


def _random_network(key: Array, inputs: int, dtype: jnp.dtype) -> _Network:
    """Initialise the weights and the biases by Glorot's uniform rule."""
    values = jax.random.uniform(key, (inputs + 3, _UNITS), dtype, -1, 1)
    first = values[:-2] * (6 / (inputs + _UNITS)) ** 0.5
    second = values[-2:] * (6 / (_UNITS + 1)) ** 0.5
    return _Network(first[:-1], first[-1:], second[0], second[1, 0])


def _even_network(key: Array, inputs: int, dtype: jnp.dtype) -> _Network:
    """Initialise a network that outputs zero, with its ReLU kinks spread evenly for any seed."""
    from jax.scipy.special import ndtri  # It is slow to import.

    directions = jax.random.normal(key, (inputs, _UNITS // 2), dtype)
    directions /= jnp.linalg.norm(directions, axis=0, keepdims=True)
    shift = jax.random.uniform(key, (), dtype)
    bends = ndtri((jnp.arange(_UNITS // 2, dtype=dtype) + 0.25 + shift / 2) / (_UNITS // 2))[None]
    # Each bend has two units, one for each side of it.
    hidden = _START_SCALE * jnp.concatenate([directions, -directions], axis=1)
    bends *= jnp.sign(directions[:1])
    bias = _START_SCALE * jnp.concatenate([-bends, bends], axis=1)
    return _Network(hidden, bias, jnp.zeros(_UNITS, dtype), jnp.zeros((), dtype))


def _descend(optimizer: Any, decay: float, sample: _Sample, state: Any) -> Any:
    def loss(network: _Network) -> Float[Array, ""]:
        error = (sample.weight * (network(sample.x) - sample.y) ** 2).sum()
        size = (network.hidden**2).sum() + (network.output**2).sum()
        return (error + decay * size) / (2 * jnp.maximum(sample.weight.sum(), 1))

    network, moments = state
    updates, moments = optimizer.update(jax.grad(loss)(network), moments)
    return jax.tree.map(jnp.add, network, updates), moments


def _train_full_batch(
    optimizer: Any, steps: int, decay: float, start: _Network, sample: _Sample
) -> Float[Array, " point"]:
    def step(_: Array, state: Any) -> Any:
        return _descend(optimizer, decay, sample, state)

    network, _ = jax.lax.fori_loop(0, steps, step, (start, optimizer.init(start)))
    return network(sample.x)


def _train_minibatches(
    optimizer: Any,
    decay: float,
    start: _Network,
    epoch_keys: Array,
    x: Float[Array, "point input"],
    y: Float[Array, " point"],
    mask: Bool[Array, " point"],
) -> Float[Array, " point"]:
    def epoch(state: Any, key: Array) -> tuple[Any, None]:
        order = jnp.argsort(jnp.where(mask, draws(key, mask), 2))

        def step(number: Array, state: Any) -> Any:
            places = number * _MINIBATCH + jnp.arange(_MINIBATCH)
            rows, real = order[places], places < mask.sum()
            sample = _Sample(x[rows], y[rows], real.astype(y.dtype))
            return jax.lax.cond(
                real[0], partial(_descend, optimizer, decay, sample), lambda same: same, state
            )

        # The count of steps is fixed, since JAX cannot differentiate a loop of varying length.
        return jax.lax.fori_loop(0, -(-len(mask) // _MINIBATCH), step, state), None

    (network, _), _ = jax.lax.scan(epoch, (start, optimizer.init(start)), epoch_keys)
    return network(x)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _on_distinct_inputs(
    train: Callable[[_Network, _Sample], Array], start: _Network, problems: Problems
) -> Fitted:
    """Train each problem's `start` on one weighted point for each of its distinct inputs.

    That gives the same gradients as all its points do, in less time.
    """
    x, y, mask = problems
    weight, points = mask.astype(y.dtype), mask.shape[1]
    if x.shape[-1] > 1 or points <= _GROUP_COUNTS[0]:
        return _on_all_points(train, start, problems)

    groups = jax.vmap(group)(x[..., 0], mask)
    count, total = (jax.vmap(lambda g, v: g.total(v))(groups, v) for v in (weight, y))
    sample = _Sample(groups.x[..., None], total / jnp.maximum(count, 1), count)

    def train_first(size: int) -> Fitted:
        fitted = map_problems(train, start, jax.tree.map(lambda array: array[:, :size], sample))
        return jnp.take_along_axis(fitted, groups.of_point, axis=1, mode="clip")

    # How many groups there are is known only at run time, so a few sizes are compiled.
    sizes = [size for size in _GROUP_COUNTS if size < points] + [points]
    needed = jnp.searchsorted(jnp.array(sizes), (count > 0).sum(axis=1).max())
    return jax.lax.switch(needed, [partial(train_first, size) for size in sizes])


@_on_distinct_inputs.defjvp
def _tangent(train: Callable[..., Array], primals: tuple, tangents: tuple) -> tuple[Fitted, Fitted]:
    """Differentiate on all points, since each of two equal inputs has a gradient of its own."""
    return jax.jvp(partial(_on_all_points, train), primals, tangents)


def _on_all_points(train: Callable[..., Array], start: _Network, problems: Problems) -> Fitted:
    x, y, mask = problems
    return map_problems(train, start, _Sample(x, y, mask.astype(y.dtype)))
