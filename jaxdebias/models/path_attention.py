"""Attention along each row's own path through the tree cache, in a form for each kind of device."""

import math
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import PrecisionLike
from jaxtyping import Array, Float, Int

from jaxdebias.kernels import calls as kernels
from jaxdebias.models.attention import MASKED, Attended, Heads, soft_cap
from jaxdebias.models.config import NetworkConfig
from jaxdebias.runtime.scatters import scattered

STEPS_AT_ONCE = 16
"""A cache's number of steps is a multiple of this."""
_SCORE_BYTES = 6
"""The size of a score in float32 and of its weight in 16 bits."""


class Nodes(NamedTuple):
    """One layer's pool, for all sentences. Each sentence has an equal share of it."""

    keys: Float[Array, "..."]
    """Shaped like the values, except for `in_chunks`, which reads `[node, depth, head]`."""
    values: Float[Array, "..."]
    """`[node, head, depth]`, except for `on_accelerator`: `[sentence, head, node, depth]`."""


class Paths(NamedTuple):
    """What each row attends to."""

    ancestors: Int[Array, "sentence row step"]
    """Each sentence numbers its own nodes from 0."""
    bias: Float[Array, "sentence step #head"]
    """Added to the scores. It is `MASKED` beyond the sentence's position."""
    counts: Int[Array, "sentence row"]
    """The number of steps in use, or 0 for a row whose result is not wanted."""

    def nodes(self, pool: Nodes) -> Int[Array, "sentence row step"]:
        """The ancestors as indices into the pool of all sentences."""
        sentences = len(self.ancestors)
        first = jnp.arange(sentences, dtype=jnp.int32) * (len(pool.keys) // sentences)
        return self.ancestors + first[:, None, None]


def by_cpu_kernel(pool: Nodes, queries: Heads, paths: Paths, cap: float | None = None) -> Attended:
    assert cap is None
    bias = paths.bias.swapaxes(1, 2)[:, :, None]
    return Attended(*kernels.attend(queries, *pool, bias, paths.counts, paths.ancestors)[:2])


def on_accelerator(
    pool: Nodes, queries: Heads, paths: Paths, cap: float | None, config: NetworkConfig
) -> Attended:
    """Use `over_pool` at narrow beams and on a TPU, which gathers slowly, else `along_paths`."""
    by_products = partial(over_pool, cap=cap, precision=config.precision)
    _, rows, steps = paths.ancestors.shape
    if not gathers(pool, rows, steps, config):
        return by_products(pool, queries, paths)
    by_gathers = partial(along_paths, cap=cap)
    on_tpu = by_gathers if config.gathers_paths else by_products
    return jax.lax.platform_dependent(pool, queries, paths, tpu=on_tpu, default=by_gathers)


def gathers(pool: Nodes, rows: int, steps: int, config: NetworkConfig) -> bool:
    """Whether `along_paths` moves fewer bytes than `over_pool`. For T5, it does from beam 64."""
    if config.gathers_paths is not None:
        return config.gathers_paths
    *_, nodes, depth = pool.keys.shape
    key_and_value = 2 * depth * pool.keys.dtype.itemsize
    score = 2 * _SCORE_BYTES  # Each is written and then read.
    return rows * steps * (key_and_value + score) < nodes * (key_and_value + rows * score)


def along_paths(pool: Nodes, queries: Heads, paths: Paths, cap: float | None = None) -> Attended:
    """Read only each row's own nodes, so that the cost grows with the beam and not its square.

    These are sums and not matrix products, since XLA fuses a gather into a sum, and so never
    writes out the gathered keys or values.
    """
    sentences, _, heads, _ = queries.shape
    nodes = jnp.broadcast_to(
        paths.ancestors[:, None], (sentences, heads, *paths.ancestors.shape[1:])
    )
    keys, values = (jax.vmap(jax.vmap(_read))(part, nodes) for part in pool)
    scores = (keys * queries.swapaxes(1, 2)[:, :, :, None]).sum(axis=4)
    scores = soft_cap(scores, cap) + paths.bias.swapaxes(1, 2)[:, :, None]
    weights = jnp.exp(scores - scores.max(axis=3, keepdims=True))
    weights = jnp.broadcast_to(weights[..., None], values.shape)
    # For a plain sum, XLA may first transpose the gathered values. It never does for two at once.
    mixed, total = jax.lax.reduce(
        (values * weights, weights),
        (jnp.float32(0), jnp.float32(0)),
        lambda left, right: (left[0] + right[0], left[1] + right[1]),
        (3,),
    )
    normalizer = jax.nn.logsumexp(scores, axis=3)
    return Attended((mixed / total).swapaxes(1, 2), normalizer.swapaxes(1, 2))


def over_pool(
    pool: Nodes,
    queries: Heads,
    paths: Paths,
    cap: float | None = None,
    precision: PrecisionLike = None,
) -> Attended:
    """Score every node of a sentence's pool, and mask those off the row's path.

    Nothing is gathered, so this is two matrix products, and the rows share what they read.
    """
    keys, values = pool
    step, outside = jnp.arange(paths.ancestors.shape[2], dtype=jnp.int32), keys.shape[2]
    visited = jnp.where(step[None, None] < paths.counts[..., None], paths.ancestors, outside)
    step_of = scattered(step.astype(jnp.int16) + 1, visited, outside)  # It is 0 off the path.
    sentence = jnp.arange(len(queries))[:, None]
    bias = paths.bias[sentence, step_of.max(axis=1) - 1].swapaxes(1, 2)[:, :, None]

    product = partial(jnp.einsum, precision=precision, preferred_element_type=jnp.float32)
    scores = product("shrd,shnd->shrn", queries.swapaxes(1, 2).astype(keys.dtype), keys)
    scores = jnp.where(step_of[:, None] >= 1, soft_cap(scores, cap) + bias, MASKED)
    weights = jax.nn.softmax(scores).astype(values.dtype)
    mixed = product("shrn,shnd->shrd", weights, values).swapaxes(1, 2)
    return Attended(mixed, jax.nn.logsumexp(scores, axis=3).swapaxes(1, 2))


def in_chunks(pool: Nodes, queries: Heads, paths: Paths, cap: float | None = None) -> Attended:
    """Plain XLA for CPUs without our kernels: a running softmax, a few steps at a time."""
    sentences, beam_size, heads, depth = queries.shape
    nodes, bias = paths.nodes(pool).transpose(2, 0, 1), paths.bias.swapaxes(0, 1)[:, :, None]
    # Summing over `depth` in two parts leaves the first, large sum whole vectors to work on.
    folds, size = math.gcd(depth, 4), STEPS_AT_ONCE // 2
    keys = pool.keys.reshape(len(pool.keys), depth // folds, folds * heads)
    parts = queries.swapaxes(2, 3).reshape(1, sentences, beam_size, *keys.shape[1:])

    def add_chunk(chunk: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        top, total, mixed = carry
        path, offsets = (jax.lax.dynamic_slice_in_dim(a, chunk * size, size) for a in (nodes, bias))
        products = _fused_sum(_read(keys, path) * parts, axis=3)
        scores = soft_cap(reduce(jnp.add, jnp.split(products, folds, axis=-1)), cap) + offsets
        new_top = jnp.maximum(top, scores.max(axis=0))
        weights, decay = jnp.exp(scores - new_top[None]), jnp.exp(top - new_top)
        mixed *= decay[..., None]
        for step in range(size):  # Spelled out, so that these gathers fuse too.
            mixed += _read(pool.values, path[step]) * weights[step, ..., None]
        return new_top, total * decay + weights.sum(axis=0), mixed

    zeros = jnp.zeros((sentences, beam_size, heads), jnp.float32)
    chunks = jnp.maximum((paths.counts.max() + size - 1) // size, 1)
    start = (zeros + MASKED, zeros, jnp.zeros_like(queries))
    top, total, mixed = jax.lax.fori_loop(0, chunks, add_chunk, start)
    return Attended(mixed / total[..., None], top + jnp.log(total))


def _fused_sum(terms: Array, axis: int) -> Array:
    """A sum that XLA's CPU backend fuses with the gather before it, and so runs 15 times as fast.

    XLA hands a plain sum to a library, and must first write all the terms out to memory.
    """
    return jax.lax.reduce(terms, jnp.float32(0), lambda left, right: left - (-right), (axis,))


def _read(pool: Float[Array, "node *rest"], nodes: Int[Array, "*at"]) -> Float[Array, "..."]:
    found = pool.at[nodes].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return found.astype(jnp.float32)
