"""The sizes and options of a network, and how it computes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": jax.nn.relu,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "gelu_new": partial(jax.nn.gelu, approximate=True),
    "quick_gelu": lambda x: x * jax.nn.sigmoid(1.702 * x),
    "silu": jax.nn.silu,
    "swish": jax.nn.silu,
}

DTYPES = {
    # Left alone, a GPU would multiply float32 in TF32, and a TPU in bfloat16.
    "float32": (jnp.float32, jax.lax.Precision.HIGHEST),
    "tensorfloat32": (jnp.float32, jax.lax.Precision.HIGH),
    "bfloat16": (jnp.bfloat16, jax.lax.Precision.DEFAULT),
    "float16": (jnp.float16, jax.lax.Precision.DEFAULT),
    "int8": (jnp.bfloat16, jax.lax.Precision.DEFAULT),
}
"""The dtype of caches and of float weights, and the precision of products. Sums are float32."""


@dataclass(frozen=True, kw_only=True)
class StackConfig:
    """The sizes of an encoder or a decoder."""

    vocab_size: int
    layers: int
    heads: int
    head_width: int
    hidden_width: int
    shared_heads: int | None = None
    """The number of key and value heads, in grouped-query attention."""
    recurrent: bool = False
    """An SSRU takes the place of self-attention."""

    @property
    def key_heads(self) -> int:
        return self.shared_heads or self.heads


@dataclass(frozen=True, kw_only=True)
class RelativePositions:
    """T5's attention bias: exact for near keys, in logarithmic bins up to `max_distance`."""

    buckets: int = 32
    max_distance: int = 128


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """What all architectures share. The defaults give the original Transformer."""

    width: int
    max_positions: int
    relative_positions: RelativePositions | None = None
    """Without them, each stack has a table of absolute positions."""
    activation: str = "relu"
    gated: bool = False
    biases: bool = True
    rms_norm: bool = False
    norm_epsilon: float = 1e-5
    pre_norm: bool = False
    """Normalise before each sublayer and at the end of a stack, and not after each sublayer."""
    norm_after: bool = False
    """Also normalise each sublayer's result, before it joins the residual stream."""
    head_norm: bool = False
    """Normalise each head's queries and keys."""
    embedding_norm: bool = False
    attention_scale: float | None = None
    """By default, `head_width ** -0.5`."""
    attention_cap: float | None = None
    logit_cap: float | None = None
    embedding_scale: float = 1.0
    tied_output: bool = True
    output_bias: bool = False
    dtype: str = "float32"
    accelerator: bool = False
    has_bfloat16: bool = True
    """False for an accelerator that would have to widen bfloat16 to float32, such as a T4."""
    gathers_paths: bool | None = None
    """Forces one of an accelerator's two forms of self-attention, so that each can be timed."""
    kernels: bool = False
    """The weights are packed for our CPU kernels, so the model runs only there and cannot learn."""
    mesh: Mesh | None = None
    """The devices over which the model is split."""

    @property
    def storage(self) -> jnp.dtype:
        """The dtype of caches, and of the operands of XLA's products."""
        if self.dtype == "int8" and not self.accelerator:
            # XLA is slow in 16 bits on a CPU, but the kernels widen float16 as they read it.
            return jnp.dtype(jnp.float16 if self.kernels else jnp.float32)
        if self.dtype == "int8" and not self.has_bfloat16:
            return jnp.dtype(jnp.float16)
        return jnp.dtype(jnp.float32 if self.kernels else DTYPES[self.dtype][0])

    @property
    def precision(self) -> jax.lax.Precision:
        return DTYPES[self.dtype][1]

    def sharding(self, shape: tuple[int, ...], axes: Sequence[int]) -> NamedSharding:
        """Split along the first of `axes` that the mesh divides evenly, or else replicate."""
        assert self.mesh is not None
        axis = next((axis for axis in axes if shape[axis] % self.mesh.size == 0), None)
        names = (self.mesh.axis_names[0] if n == axis else None for n in range(len(shape)))
        return NamedSharding(self.mesh, PartitionSpec(*names))


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(NetworkConfig):
    """An encoder-decoder."""

    encoder: StackConfig
    decoder: StackConfig
    output_scale: float = 1.0
    shared_embeddings: bool = True
    starts_from_zero: bool = False
    """The decoder's first input is a vector of zeros, whatever the start token."""
