"""8-bit products for the fast mode. A CPU multiplies such integers several times faster."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int8

from jaxdebias.model.layers import Hidden, Linear
from jaxdebias.model.transformer import Transformer


class Quantized(NamedTuple):
    """Vectors, each as integers times one scale."""

    integers: Int8[Array, "*vector width"]
    scales: Float[Array, "*vector"]


@jax.jit
def quantize(vectors: Float[Array, "*vector width"]) -> Quantized:
    vectors = vectors.astype(jnp.float32)
    scales = jnp.maximum(jnp.abs(vectors).max(axis=-1), 1e-30) / 127
    return Quantized(jnp.round(vectors * (1 / scales[..., None])).astype(jnp.int8), scales)


@jax.jit
def project(weight: Quantized, x: Hidden) -> Float[Array, "sentence row out"]:
    """`x @ weight.T`, where the weight is one matrix, or one for each sentence."""
    x_integers, x_scales = quantize(x)
    spec = "srw,ow->sro" if weight.integers.ndim == 2 else "srw,sow->sro"
    sums = jnp.einsum(spec, x_integers, weight.integers, preferred_element_type=jnp.int32)
    scales = weight.scales.reshape(-1, 1, sums.shape[-1])
    return sums.astype(jnp.float32) * scales * x_scales[..., None]


class IntegerLinear(nnx.Module):
    def __init__(self, linear: Linear):
        self.weight = nnx.data(quantize(linear.weight[...]))
        self.bias = linear.bias

    def __call__(self, x: Hidden) -> Float[Array, "sentence row out"]:
        y = project(self.weight, x)
        return y if self.bias is None else y + self.bias[None, None]


class IntegerModel(NamedTuple):
    model: Transformer
    output_table: Quantized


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
