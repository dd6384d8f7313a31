"""Weights in 8 bits, and their products in plain JAX.

Before a matrix is rounded, its mean row is taken out and its columns are brought to one size.
Neither needs any data. On `t5-small` the two leave a tenth of the error of rounding each row as it
is, mostly because a few large columns no longer set the step for all others.

Without VNNI, a processor is fastest if it adds 16 products in 16 bits before it widens their sum.
So the steps keep those 16 weights within a Euclidean length of 152, and their inputs within 215.
By the Cauchy-Schwarz inequality no such sum then passes 32,767. Every instruction set, and XLA,
rounds in this one way.
"""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8

_Values = TypeVar("_Values", Array, np.ndarray)

_LONGEST_WEIGHTS, _LONGEST_INPUTS = 150, 213
"""The limits on length before rounding, which can add 2 to each. rows.h repeats the second."""
_ROWS_AT_ONCE = 256
"""This many rows are rounded together, so that the temporaries stay in the processor's cache."""


class Scales(NamedTuple):
    """`weight = integers * outputs[:, None] * inputs + mean`, but for rounding."""

    outputs: Float[Array | np.ndarray, "*batch out"]
    sums: Float[Array | np.ndarray, "*batch out"]
    """The sum of each output's integers."""
    inputs: Float[Array | np.ndarray, "*batch width"]
    mean: Float[Array | np.ndarray, "*batch width"]

    def restore(self, integers: Int8[Array, "*at width"], rows: Array) -> Float[Array, "*at width"]:
        """The weights of `rows`, given their integers."""
        spread = integers * jnp.asarray(self.outputs)[rows][..., None]
        inputs, mean = (jnp.broadcast_to(array, spread.shape) for array in (self.inputs, self.mean))
        return spread * inputs + mean

    def for_rows(self, rows: Array) -> "Scales":
        """The scales of one matrix for each sentence, made of that sentence's `rows`."""
        outputs, sums = (jnp.asarray(array)[rows] for array in (self.outputs, self.sums))
        inputs, mean = (jnp.tile(array, (len(rows), 1)) for array in (self.inputs, self.mean))
        return Scales(outputs, sums, inputs, mean)


class Quantized(NamedTuple):
    """A matrix of 8-bit weights."""

    integers: Int8[Array | np.ndarray, "*batch out width"]
    scales: Scales


def quantize(weight: Float[np.ndarray, "out width"]) -> Quantized:
    """Round to 8 bits, with one step for each output."""
    parts = [weight[at : at + _ROWS_AT_ONCE] for at in range(0, len(weight), _ROWS_AT_ONCE)]
    mean = weight.mean(axis=0, dtype=np.float32)
    squares = sum(np.einsum("ow,ow->w", *[part - mean] * 2) for part in parts)
    inputs = np.sqrt(squares / len(weight))
    inputs = np.maximum(inputs, 1e-4 * inputs.max() + 1e-20)

    def rounded(part: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        even = (part - mean) * (1 / inputs)
        # AVX2 adds the products of two neighbours in 16 bits, so their sum must fit a byte too.
        pairs = even[:, :-1:2] + even[:, 1::2]
        largest = np.maximum(np.abs(even).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
        steps = np.maximum(largest / 127, _longest_run(even) / _LONGEST_WEIGHTS).clip(1e-20)
        even *= (1 / steps)[:, None]
        np.rint(even, out=even)
        with np.errstate(invalid="ignore"):  # A NaN weight still shows, through the mean.
            return even.astype(np.int8), steps, even.sum(axis=1)

    integers, outputs, sums = map(np.concatenate, zip(*map(rounded, parts), strict=True))
    return Quantized(integers, Scales(outputs, sums, inputs, mean))


def _longest_run(values: Float[_Values, "row width"]) -> Float[_Values, " row"]:
    """The largest norm of 16 values that share a 16-bit sum: alternate pairs in a run of 32."""
    numpy = values.__array_namespace__()
    if values.shape[1] % 32:
        values = numpy.pad(values, ((0, 0), (0, -values.shape[1] % 32)))
    in_first_sum = np.arange(32) % 4 < 2
    sums = numpy.square(values).reshape(-1, 32) @ np.array([in_first_sum, ~in_first_sum], "f4").T
    return numpy.sqrt(sums.reshape(len(values), -1).max(axis=1))


def integer_product(weight: Quantized, x: Float[Array, "row width"]) -> Float[Array, "row out"]:
    """`x @ weight.T`, with each row of `x` rounded to 8 bits too. The CPU kernels do the same."""
    scales = weight.scales
    scaled = x * scales.inputs[None]
    below, above = (part.max(axis=1, keepdims=True, initial=0) for part in (-scaled, scaled))
    spread = jnp.maximum(below + above, 1e-28)
    step = spread * jnp.maximum(1 / 255, _longest_run(scaled / spread)[:, None] / _LONGEST_INPUTS)
    zero = jnp.round(below / step) - 128
    values = jnp.clip(jnp.round(scaled / step) + zero, -128, 127).astype(jnp.int8)
    sums = jnp.einsum("rw,ow->ro", values, weight.integers, preferred_element_type=jnp.int32)
    return _rescaled((sums - zero * scales.sums[None]) * step, scales, x)


def bfloat16_product(weight: Quantized, x: Float[Array, "row width"]) -> Float[Array, "row out"]:
    """`x @ weight.T` for accelerators. Every 8-bit integer is exact in bfloat16."""
    operands = x * weight.scales.inputs[None], weight.integers
    sums = jnp.einsum(
        "rw,ow->ro",
        *(operand.astype(jnp.bfloat16) for operand in operands),
        precision=jax.lax.Precision.DEFAULT,
        preferred_element_type=jnp.float32,
    )
    return _rescaled(sums, weight.scales, x)


def _rescaled(
    sums: Float[Array, "row out"], scales: Scales, x: Float[Array, "row width"]
) -> Float[Array, "row out"]:
    return sums * scales.outputs[None] + (x * scales.mean[None]).sum(axis=1, keepdims=True)
