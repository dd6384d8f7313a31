"""Matrix products, at the model's precision and in the form that each platform runs fastest."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdebias.model.config import TransformerConfig
from jaxdebias.padding import round_up

_TILE = 64
"""XLA's CPU kernels take this many columns at a time, in vectors of 16."""


def contract(spec: str, left: Array, right: Array, config: TransformerConfig) -> Array:
    """An einsum that sums in float32."""
    left, right = left.astype(config.storage), right.astype(config.storage)
    return jnp.einsum(
        spec, left, right, precision=config.precision, preferred_element_type=jnp.float32
    )


@partial(jax.jit, static_argnames=("config", "outputs_first"))
def project(
    weight: Float[Array, "out width"],
    x: Float[Array, "sentence row width"],
    config: TransformerConfig,
    *,
    outputs_first: bool = False,
) -> Float[Array, "sentence row out"]:
    """`x @ weight.T`. `outputs_first` says that the caller will move the last axis to the front."""
    rows = x.shape[0] * x.shape[1]
    padded = round_up(rows, 16) if _TILE - 16 < rows < _TILE else rows

    def plain(weight: Array, x: Array) -> Array:
        return contract("srw,ow->sro", x, weight, config)

    def weight_first(weight: Array, x: Array) -> Array:
        # A CPU product repacks its right operand on every call, so the small one must go there.
        # The barriers stop XLA from folding the transposes back in.
        columns = jnp.pad(x.reshape(rows, -1).T, ((0, 0), (0, padded - rows)))
        product = contract("ow,wr->or", weight, jax.lax.optimization_barrier(columns), config)
        product = jax.lax.optimization_barrier(product)[:, :rows]
        return jnp.moveaxis(product.reshape(-1, *x.shape[:2]), 0, -1)

    # With many rows the repacking is cheap, and a ragged last tile costs more.
    if outputs_first or rows <= _TILE or rows == 2 * _TILE:
        return jax.lax.platform_dependent(weight, x, cpu=weight_first, default=plain)
    return plain(weight, x)


def project_each(
    weights: Float[Array, "sentence out width"],
    x: Float[Array, "sentence row width"],
    config: TransformerConfig,
) -> Float[Array, "sentence row out"]:
    """`project`, with a weight for each sentence. As there, the large operand goes on the left."""
    columns = jax.lax.optimization_barrier(x.swapaxes(1, 2))
    product = contract("sow,swr->sor", weights, columns, config)
    return jax.lax.optimization_barrier(product).swapaxes(1, 2)
