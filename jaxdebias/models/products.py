"""Matrix products, at the model's precision and in the form that each platform runs fastest."""

from functools import partial
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.kernels import calls as kernels
from jaxdebias.kernels.packing import Arena, Packed, pack
from jaxdebias.kernels.quantization import Quantized, bfloat16_product, integer_product, quantize
from jaxdebias.models.config import ACTIVATIONS, DTYPES, NetworkConfig
from jaxdebias.runtime.shapes import round_up

Matrix: TypeAlias = Float[Array | np.ndarray, "*_ _ _"] | Quantized | Packed
"""Weights `(out, in)`, in one of three forms. A leading axis gives each sentence its own."""
Live: TypeAlias = Bool[Array, "sentence row"] | None
"""The rows whose results are wanted. The kernels skip the others, and XLA computes them all."""

_TILE = 64
"""XLA's CPU kernels take this many columns at a time, in vectors of 16."""


def as_matrix(
    weight: Float[np.ndarray, "out width"], config: NetworkConfig, arena: Arena
) -> Matrix:
    """Convert a checkpoint's matrix to the form that this config computes with."""
    if config.dtype == "int8":
        quantized = quantize(weight)
        return pack(quantized, arena) if config.kernels else quantized
    weight = np.ascontiguousarray(weight, DTYPES[config.dtype][0])
    return pack(weight, arena) if config.kernels else weight


def rows_of(table: Matrix, rows: Int[Array, "*at"]) -> Float[Array, "*at width"]:
    """Look up embeddings."""
    if isinstance(table, Packed):
        return table.rows(rows)
    if isinstance(table, Quantized):
        return table.scales.restore(jnp.asarray(table.integers)[rows], rows)
    return jnp.asarray(table)[rows]


def for_rows(table: Matrix, rows: Int[Array, "sentence out"]) -> Matrix:
    """One matrix for each sentence, made of that sentence's `rows`."""
    if isinstance(table, Packed):
        return table.for_rows(rows)
    if isinstance(table, Quantized):
        return Quantized(jnp.asarray(table.integers)[rows], table.scales.for_rows(rows))
    return jnp.asarray(table)[rows]


def contract(spec: str, left: Array, right: Array, config: NetworkConfig) -> Array:
    """An einsum that sums in float32."""
    left, right = left.astype(config.storage), right.astype(config.storage)
    return jnp.einsum(
        spec, left, right, precision=config.precision, preferred_element_type=jnp.float32
    )


@partial(jax.jit, static_argnames=("config", "activation", "outputs_first", "for_kernel"))
def project(
    weight: Matrix,
    x: Float[Array, "sentence row width"],
    config: NetworkConfig,
    *,
    live: Live = None,
    bias: Float[Array, "*batch out"] | None = None,
    activation: str | None = None,
    residual: Float[Array, "sentence row out"] | None = None,
    outputs_first: bool = False,
    for_kernel: bool = False,
) -> Float[Array, "sentence row out"]:
    """`activation(x @ weight.T + bias) + residual`.

    `outputs_first` says that the caller will move the last axis to the front. `for_kernel`
    says that it reads only the live rows, so the kernels need not write zeros to the others.
    """
    if isinstance(weight, Packed) and activation in kernels.ACTIVATIONS:
        return kernels.project(weight, x, live, bias, activation, residual, not for_kernel)
    if isinstance(weight, Packed):
        y = kernels.project(weight, x, live)
    elif isinstance(weight, Quantized):
        y = _quantized_product(weight, x, config)
    else:
        y = _float_product(jnp.asarray(weight), x, config, outputs_first)
    if bias is not None:
        y += bias.reshape(-1, 1, y.shape[-1])
    if activation is not None:
        y = ACTIVATIONS[activation](y)
    return y if residual is None else residual + y


def _quantized_product(weight: Quantized, x: Array, config: NetworkConfig) -> Array:
    product = bfloat16_product if config.accelerator and config.has_bfloat16 else integer_product
    if weight.integers.ndim == 3:
        return jax.vmap(product)(weight, x)
    return product(weight, x.reshape(-1, x.shape[-1])).reshape(*x.shape[:2], -1)


def _float_product(weight: Array, x: Array, config: NetworkConfig, outputs_first: bool) -> Array:
    # On a CPU, XLA repacks a product's right operand on every call, so the small one must go there.
    # The barriers stop it from folding the transposes back in.
    barrier, rows = jax.lax.optimization_barrier, x.shape[0] * x.shape[1]
    if weight.ndim == 3:
        product = contract("sow,swr->sor", weight, barrier(x.swapaxes(1, 2)), config)
        return barrier(product).swapaxes(1, 2)

    def plain(weight: Array, x: Array) -> Array:
        return contract("srw,ow->sro", x, weight, config)

    def weight_first(weight: Array, x: Array) -> Array:
        padded = round_up(rows, 16) if _TILE - 16 < rows < _TILE else rows
        columns = jnp.pad(x.reshape(rows, -1).T, ((0, 0), (0, padded - rows)))
        product = barrier(contract("ow,wr->or", weight, barrier(columns), config))[:, :rows]
        return jnp.moveaxis(product.reshape(-1, *x.shape[:2]), 0, -1)

    # With many rows the repacking is cheap, and a ragged last tile costs more.
    if config.mesh is None and (outputs_first or rows <= _TILE or rows == 2 * _TILE):
        return jax.lax.platform_dependent(weight, x, cpu=weight_first, default=plain)
    return plain(weight, x)
