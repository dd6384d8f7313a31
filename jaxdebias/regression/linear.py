"""Least squares with an intercept, in closed form."""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxdebias.regression.problem import EXACT, Fitted, Problems, centred, root

_COLLINEAR = 1e-5
"""Directions of the inputs with a smaller share of the variance get no slope."""


class Moments(NamedTuple):
    """The sufficient statistics of a least-squares line. The last variable is `y`."""

    size: Float[Array | np.ndarray, " problem"]
    mean: Float[Array | np.ndarray, "problem variable"]
    scatter: Float[Array | np.ndarray, "problem variable variable"]
    """Summed products of deviations from the mean, which unlike raw sums do not cancel."""


def moments(problems: Problems) -> Moments:
    columns = [*jnp.moveaxis(problems.x, -1, 0), problems.y]
    deviations, means = zip(*(centred(column, problems.mask) for column in columns), strict=True)
    scatter = [jnp.stack([(a * b).sum(axis=1) for b in deviations], -1) for a in deviations]
    count = problems.mask.sum(axis=1, dtype=problems.y.dtype)
    return Moments(count, jnp.concatenate(means, axis=1), jnp.stack(scatter, 1))


def pool(parts: Iterable[Moments]) -> Moments | None:
    """Pool all moments into one problem. It uses float64, so that their order does not matter."""
    total = None
    for part in parts:
        arrays = [np.asarray(array, np.float64) for array in part]
        if total is not None:
            arrays = [np.concatenate(pair) for pair in zip(total, arrays, strict=True)]
        count, mean, scatter = arrays
        centre = count @ mean / max(count.sum(), 1)
        between = np.einsum("p,pi,pj->ij", count, mean - centre, mean - centre)
        total = Moments(count.sum(keepdims=True), centre[None], (scatter.sum(0) + between)[None])
    return total


def slopes(scatter: Float[Array, "problem variable variable"]) -> Float[Array, "problem input"]:
    """Return the least-squares slopes. A constant input gets 0, and collinear inputs share one."""
    inputs, with_y = scatter[:, :-1, :-1], scatter[:, :-1, -1]
    spread = root(jnp.diagonal(inputs, axis1=1, axis2=2))
    scale = jnp.where(spread > 0, 1 / jnp.where(spread > 0, spread, 1), 0)
    if inputs.shape[1] == 1:
        return with_y * scale**2
    correlation = inputs * scale[:, :, None] * scale[:, None, :]
    inverse = jnp.linalg.pinv(correlation, rtol=_COLLINEAR, hermitian=True)
    return scale * jnp.einsum("pij,pj->pi", inverse, with_y * scale, precision=EXACT)


def fit_line(problems: Problems, key: Array) -> Fitted:
    _, mean, scatter = moments(problems)
    slope = slopes(jnp.asarray(scatter))[:, None]
    return mean[:, -1:] + ((problems.x - mean[:, None, :-1]) * slope).sum(axis=-1)
