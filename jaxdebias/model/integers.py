"""8-bit products for the fast mode. A CPU multiplies such integers several times faster."""

from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int8, Int32
from numpy._core._multiarray_umath import __cpu_features__

from jaxdebias.model.layers import Hidden, Linear
from jaxdebias.model.transformer import Transformer

_UNSIGNED_INPUTS = __cpu_features__.get("AVX512VNNI", False)
"""VNNI multiplies only unsigned by signed bytes. It is twice as fast, for the same sums."""


class IntegerMatrix(NamedTuple):
    """The weights of each output, as integers times one scale."""

    integers: Int8[Array, "width out"]
    scales: Float[Array, " out"]
    sums: Int32[Array, " out"]


def _rounded(
    vectors: Float[Array, "vector width"],
) -> tuple[Float[Array, "vector width"], Float[Array, " vector"]]:
    scales = jnp.maximum(jnp.abs(vectors).max(axis=1), 1e-30) / 127
    return jnp.round(vectors * (1 / scales[:, None])), scales


@jax.jit
def quantize(weight: Float[Array, "out width"]) -> IntegerMatrix:
    values, scales = _rounded(weight.astype(jnp.float32))
    integers = values.astype(jnp.int8).T
    return IntegerMatrix(integers, scales, integers.sum(axis=0, dtype=jnp.int32))


@partial(jax.jit, static_argnames="unsigned")
def project(
    weight: IntegerMatrix, x: Hidden, unsigned: bool = _UNSIGNED_INPUTS
) -> Float[Array, "sentence row out"]:
    values, scales = _rounded(x.reshape(-1, x.shape[-1]))
    shift = 128 if unsigned else 0
    sums = jax.lax.dot(
        (values + shift).astype(jnp.uint8 if unsigned else jnp.int8),
        weight.integers,
        precision=jax.lax.DotAlgorithmPreset.DEFAULT,  # Or JAX widens operands of unlike types.
        preferred_element_type=jnp.int32,
    )
    y = (sums - shift * weight.sums[None]).astype(jnp.float32)
    return (y * weight.scales[None] * scales[:, None]).reshape(*x.shape[:2], -1)


class IntegerLinear(nnx.Module):
    def __init__(self, linear: Linear):
        self.weight = nnx.data(quantize(linear.weight[...]))
        self.bias = linear.bias

    def __call__(self, x: Hidden) -> Float[Array, "sentence row out"]:
        y = project(self.weight, x)
        return y if self.bias is None else y + self.bias[None, None]


class IntegerModel(NamedTuple):
    model: Transformer
    output_table: IntegerMatrix


_CONVERTED: WeakKeyDictionary[Transformer, IntegerModel] = WeakKeyDictionary()


def converted(model: Transformer) -> IntegerModel:
    """Made once for each model, since it takes longer than a short sentence."""
    if model not in _CONVERTED:
        _CONVERTED[model] = IntegerModel(_with_integer_steps(model), quantize(model.output_table))
    return _CONVERTED[model]


def _with_integer_steps(model: Transformer) -> Transformer:
    """What runs only once for a sentence stays as it is."""
    copy = nnx.clone(model)
    for layer in copy.decoder.layers:
        once = (layer.cross_attention.key, layer.cross_attention.value)
        for sublayer in (layer.self_attention, layer.cross_attention, layer.feed_forward):
            for name, child in list(nnx.iter_children(sublayer)):
                if isinstance(child, Linear) and child not in once:
                    setattr(sublayer, str(name), IntegerLinear(child))
    return copy
