"""The inputs and outputs of every regressor, and the masked arithmetic that they share."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError

Fitted: TypeAlias = Float[Array, "problem point"]

EXACT = jax.lax.Precision.HIGHEST
"""Full precision. By default, accelerators round the operands of a float32 product."""


class Problems(NamedTuple):
    """Independent regressions of `y` on `x`. Both are zero where `mask` is false."""

    x: Float[Array, "problem point input"]
    y: Float[Array, "problem point"]
    mask: Bool[Array, "problem point"]


class Regressor(NamedTuple):
    fit: Callable[..., Fitted]
    """Maps problems and a random key to the fitted value at each point."""
    several_inputs: bool = False
    random: bool = False
    key_for_each: bool = False
    """It takes a random key for each problem, since one shared draw would bias them all alike."""
    large: Mapping[str, int] = {}
    """The settings of Shi et al. for one fit to a whole corpus."""
    fits_corpus: bool = True


def root(values: Array) -> Array:
    """Return the square root, with a gradient of 0 at 0, where `jnp.sqrt` would spread NaN."""
    return jnp.where(values > 0, jnp.sqrt(jnp.where(values > 0, values, 1)), values * 0)


def masked_mean(values: Array, mask: Bool[Array, "problem point"]) -> Array:
    """Return the mean over points, with that axis kept."""
    mask = jnp.expand_dims(mask, range(2, values.ndim))
    count = jnp.maximum(mask.sum(axis=1, keepdims=True), 1)
    return values.sum(axis=1, keepdims=True, where=mask) / count


def centred(values: Array, mask: Bool[Array, "problem point"]) -> tuple[Array, Array]:
    """Return the deviations from the mean, which are zero where masked, and the mean.

    Measuring from a real point first makes a constant's deviations exactly zero.
    """
    trailing = range(2, values.ndim)
    first = jnp.expand_dims(mask.argmax(axis=1, keepdims=True), trailing)
    origin = jnp.take_along_axis(values, first, axis=1)
    shift = masked_mean(values - origin, mask)
    return jnp.where(jnp.expand_dims(mask, trailing), values - origin - shift, 0), origin + shift


def own_keys(key: Array, problems: Problems) -> Array:
    """Derive each problem's key from its own points, so that its row and padding do not matter.

    The points are rounded first, so that noise in their last digits leaves the key as it is.
    """
    x, y, mask = jax.lax.stop_gradient(problems)
    highest = y.max(axis=1, where=mask, initial=-1e9, keepdims=True)
    summary = x.sum(axis=2).round() + (16 * highest).round()
    rank = mask.cumsum(axis=1, dtype=jnp.uint32)
    mixed = (summary.astype(jnp.int32).astype(jnp.uint32) + (rank << 16)) * jnp.uint32(0x9E3779B1)
    digests = (mixed ^ (mixed >> 15)).sum(axis=1, where=mask, dtype=jnp.uint32)
    return jax.vmap(jax.random.fold_in, (None, 0))(key, digests)


def draws(key: Array, mask: Bool[Array, " point"]) -> Float[Array, " point"]:
    """Draw a uniform number for each real point. It depends only on how many precede the point."""
    rank: Int[Array, " point"] = mask.cumsum() - 1
    numbers = jax.vmap(lambda index: jax.random.uniform(jax.random.fold_in(key, index)))
    return numbers(jnp.arange(len(mask)))[rank]


def map_problems(function: Callable[..., Array], *arrays: object) -> Array:
    """`vmap` over problems. A CPU takes a few at a time, so that their work stays in its cache."""

    def in_chunks(*arrays: object) -> Array:
        size, count = 32, len(jax.tree.leaves(arrays)[0])
        if count <= size:
            return jax.vmap(function)(*arrays)

        rows = (jnp.arange(count + -count % size) % count).reshape(-1, size)  # Repeats fill up.
        chunks = jax.tree.map(lambda array: array[rows], arrays)
        results = jax.lax.map(lambda chunk: jax.vmap(function)(*chunk), chunks)
        return results.reshape(-1, *results.shape[2:])[:count]

    return jax.lax.platform_dependent(*arrays, cpu=in_chunks, default=jax.vmap(function))


def without_gradient(name: str, fit: Callable[[Problems, Array], Fitted]) -> Callable[..., Fitted]:
    """Wrap a regressor so that differentiating it raises a clear error."""
    guarded = jax.custom_jvp(fit)

    @guarded.defjvp
    def refuse(primals: tuple, tangents: tuple) -> tuple[Fitted, Fitted]:
        raise JaxdebiasError(f"the {name} regressor has no gradient. Use linear, mlp or mlp-paper")

    return guarded
