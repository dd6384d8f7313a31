"""The kernels as JAX functions. They have no gradients, and `selection.in_use` must come first."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, DTypeLike, Float, Int

from jaxdebias.kernels.packing import BLOCK, PANEL, Packed
from jaxdebias.kernels.quantization import Quantized

ACTIVATIONS = {None: 0, "relu": 1, "silu": 2, "swish": 2, "gelu_new": 3}
"""The activations that `project` applies itself, with their numbers in kernels.h."""
LANES = 16
"""A norm's width, and the depth and the keys of attention, must be multiples of this."""

_FORMATS = {1: 0, 2: 1, 4: 2}
"""The numbers in kernels.h of float32, bfloat16 and int8, by how many weights fit a word."""
_ABSENT = np.zeros(0, np.float32)
_Logits: TypeAlias = tuple[
    Float[Array, "sentence row logit"],
    Float[Array, "sentence row block"],
    Float[Array, "sentence row"],
]
"""The logits, the maximum of each block of them, and their log-sum-exp."""


def project(
    weight: Packed,
    x: Float[Array, "sentence row width"],
    live: Bool[Array, "sentence row"] | None = None,
    bias: Float[Array, "*batch out"] | None = None,
    activation: str | None = None,
    residual: Float[Array, "sentence row out"] | None = None,
    clears: bool = True,
) -> Float[Array, "sentence row out"]:
    """`activation(x @ weight.T + bias) + residual`.

    Rows that are not `live` give zeros. Without `clears` they are not written, and hold anything.
    """
    return _project(weight, x, live, bias, activation, residual, summarize=False, clears=clears)[0]


def project_logits(
    weight: Packed,
    x: Float[Array, "sentence row width"],
    live: Bool[Array, "sentence row"] | None,
    bias: Float[Array, "*batch token"] | None,
) -> _Logits:
    """Compute the logits and their summaries in one pass.

    The logits of a row that is not `live` are never written, and may hold anything.
    """
    if bias is None and weight.shape[0] % BLOCK:
        bias = jnp.zeros((*weight.panels.shape[:-3], weight.shape[0]), jnp.float32)
    logits, peaks, normalizers = _project(weight, x, live, bias, None, None, summarize=True)
    return logits, peaks, normalizers[..., 0]


def _project(
    weight: Packed,
    x: Array,
    live: Array | None,
    bias: Array | None,
    activation: str | None,
    residual: Array | None,
    *,
    summarize: bool,
    clears: bool = False,
) -> tuple[Array, Array, Array]:
    panels = weight.panels.reshape(-1, *weight.panels.shape[-3:])
    groups, outputs, rows = len(panels), panels.shape[1] * PANEL, x.shape[:2]
    if x.shape[2] != weight.shape[1] or groups not in (1, len(x)):
        raise TypeError(f"cannot multiply {x.shape} by {groups} matrices of shape {weight.shape}")
    width = panels.shape[2] * weight.inputs_in_word
    x = _widened(x.astype(jnp.float32), width).reshape(groups, -1, width)
    blocks, sums = (outputs // BLOCK, 1) if summarize else (0, 0)
    results = _floats(*x.shape[:2], outputs), _floats(*rows, blocks), _floats(*rows, sums)
    y, peaks, normalizers = _kernel("project", results)(
        x,
        np.ones(rows, bool) if live is None else jnp.broadcast_to(live, rows),
        panels,
        *(weight.scales or [_ABSENT] * 4),
        _ABSENT if bias is None else _widened(bias, outputs, -np.inf if summarize else 0.0),
        _ABSENT if residual is None else _widened(residual, outputs),
        format=np.int32(_FORMATS[weight.inputs_in_word]),
        activation=np.int32(ACTIVATIONS[activation]),
        clears=np.bool_(clears),
    )
    return y.reshape(*rows, outputs)[..., : weight.shape[0]], peaks, normalizers


def project_listed(
    weight: Quantized,
    x: Float[Array, "sentence row width"],
    live: Bool[Array, "sentence row"],
    bias: Float[Array, " token"] | None,
    tokens: Int[Array, "sentence #row listed"],
) -> _Logits:
    """Like `project_logits`, for the listed tokens of each sentence or of each row.

    A list's length is a multiple of `BLOCK`. Its padding of -1 gets logits of minus infinity.
    """
    rows, lists, size = x.shape[:2], tokens.shape[0] * tokens.shape[1], tokens.shape[2]
    x = x.astype(jnp.float32).reshape(lists, -1, x.shape[2])
    results = _floats(*x.shape[:2], size), _floats(*rows, size // BLOCK), _floats(*rows, 1)
    logits, peaks, normalizers = _kernel("project_listed", results)(
        x, live, tokens, weight.integers, *weight.scales, _ABSENT if bias is None else bias
    )
    return logits.reshape(*rows, size), peaks, normalizers[..., 0]


def leading_outputs(
    weight: Packed,
    x: Float[Array, "sentence row width"],
    live: Bool[Array, "sentence row"],
    bias: Float[Array, " out"],
    most: int,
) -> Int[Array, "sentence row listed"]:
    """An approximate top-k of `x @ weight.T + bias` in int8, which never writes the product out.

    Each live row gets between about 2/3 of `most` and `most` indices, ascending and padded with -1.
    """
    assert weight.scales is not None
    call = _kernel("leading_outputs", jax.ShapeDtypeStruct((*x.shape[:2], most), jnp.int32))
    bias = _widened(bias, len(weight.scales.outputs), -np.inf)
    return call(x.astype(jnp.float32), live, weight.panels, *weight.scales, bias)


def normalize(
    x: Float[Array, "sentence row width"],
    weight: Float[Array, " width"],
    bias: Float[Array, " width"] | None,
    epsilon: float,
) -> Float[Array, "sentence row width"]:
    """Layer normalisation or, with no bias, RMS normalisation."""
    call = _kernel("normalize", _floats(*x.shape))
    return call(x, weight, _ABSENT if bias is None else bias, epsilon=np.float32(epsilon))


def attend(
    queries: Float[Array, "sentence row head depth"],
    keys: Float[Array, "..."],
    values: Float[Array, "..."],
    bias: Float[Array, "#sentence #head #row key"],
    counts: Int[Array, "sentence row"],
    paths: Int[Array, "sentence row key"] | None = None,
    with_weights: bool = True,
) -> tuple[
    Float[Array, "sentence row head depth"],
    Float[Array, "sentence row head"],
    Float[Array, "sentence head row _"],
]:
    """Let each row attend to its first `counts` keys, which are float32 or float16.

    The results are the mixed values, the log-sum-exp of the scores, and the weights.
    Without `paths`, a sentence's rows share keys `[sentence, head, depth, key]` and values
    `[sentence, head, key, depth]`. With them, there are no weights, both are
    `[node, head, depth]`, and each sentence numbers its own equal share of the nodes from 0.
    """
    sentences, rows, heads, _ = queries.shape
    maps = _floats(sentences, heads, rows, bias.shape[3] if with_weights and paths is None else 0)
    call = _kernel("attend", (_floats(*queries.shape), _floats(sentences, rows, heads), maps))
    nodes = np.zeros(0, np.int32) if paths is None else paths.astype(jnp.int32)
    mixed, normalizers, weights = call(queries, keys, values, nodes, counts.astype(jnp.int32), bias)
    return mixed, normalizers, weights


def lay_out(
    keys: Float[Array, "sentence key head depth"],
    values: Float[Array, "sentence key head depth"],
    dtype: DTypeLike,
    live: Bool[Array, "sentence key"] | None = None,
) -> tuple[Float[Array, "sentence head depth key"], Float[Array, "sentence head key depth"]]:
    """Keys and values as `attend` reads them without paths. Those that are not `live` become 0."""
    sentences, length, heads, depth = keys.shape
    shapes = (sentences, heads, depth, length), (sentences, heads, length, depth)
    call = _kernel("lay_out", [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes])
    flags = np.ones(keys.shape[:2], bool) if live is None else live
    kept_keys, kept_values = call(keys, values, flags)
    return kept_keys, kept_values


def remember(
    pools: Sequence[Float[Array, "node head depth"]],
    keys: Float[Array, "sentence row head depth"],
    values: Float[Array, "sentence row head depth"],
    nodes: Int[Array, "sentence row"],
) -> Sequence[Float[Array, "node head depth"]]:
    """The pools of keys and of values, with each row's written in place at its node."""
    results = [jax.ShapeDtypeStruct(pool.shape, pool.dtype) for pool in pools]
    call = _kernel("remember", results, input_output_aliases={0: 0, 1: 1})
    return call(*pools, keys, values, nodes.astype(jnp.int32))


def _kernel(name: str, results: Any, **options: Any) -> Callable[..., Any]:
    return jax.ffi.ffi_call(f"jaxdebias_{name}", results, vmap_method="sequential", **options)


def _floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def _widened(array: Array, size: int, filler: float = 0.0) -> Array:
    """Pad the last axis to `size`."""
    if array.shape[-1] == size:
        return array
    padding = [(0, 0)] * (array.ndim - 1) + [(0, size - array.shape[-1])]
    return jnp.pad(array, padding, constant_values=filler)
