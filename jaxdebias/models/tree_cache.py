"""A self-attention cache that is never reordered.

The hypotheses of a beam share most of their past, so together they form a tree. Each token's
keys and values are written once, to a node of a pool, and each row lists its ancestors' nodes.
A node that no row lists is free again.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models.attention import MASKED, Heads
from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.kernels import calls as kernels
from jaxdebias.runtime.shapes import round_up

_STEPS_AT_ONCE = 8


class Nodes(NamedTuple):
    """One layer's pool, for all sentences."""

    keys: Float[Array, "node _ _"]
    """For XLA, `[node, depth, head]`. For the kernels, as the values."""
    values: Float[Array, "node head depth"]


class TreeCache(NamedTuple):
    layers: list[Nodes]
    ancestors: Int[Array, "sentence beam step"]
    """Each sentence numbers its own nodes from 0."""

    @property
    def pool_size(self) -> int:
        return len(self.layers[0].keys) // len(self.ancestors)


def _by_kernel(config: TransformerConfig) -> bool:
    return config.kernels and config.decoder.head_width % kernels.LANES == 0


def empty_cache(
    config: TransformerConfig, sentences: int, beam_size: int, steps: int, headroom: int
) -> TreeCache:
    stack = config.decoder
    # One whole path, and a branch for each row. Real branches average 11 nodes, but vary widely.
    branches = headroom * beam_size * min(max(steps // 4, 16), 64)
    nodes = sentences * min(beam_size * steps, steps + branches)
    values = jnp.zeros((nodes, stack.heads, stack.head_width), config.storage)
    pools = [Nodes(values if _by_kernel(config) else values.swapaxes(1, 2), values)] * stack.layers
    rows = (sentences, beam_size, round_up(steps, kernels.LANES))
    return TreeCache(pools, jnp.zeros(rows, jnp.int32))


def branch(
    cache: TreeCache, parents: Int[Array, "sentence beam"], positions: Int[Array, " sentence"]
) -> tuple[Int[Array, "sentence beam step"], Bool[Array, " sentence"]]:
    """Give each row its parent's ancestors and a free node, and tell which pools had too few.

    The new node also fills the row's future steps, so that masked reads touch no other memory.
    """
    sentences, beam_size, steps = cache.ancestors.shape
    sentence, size = jnp.arange(sentences)[:, None], cache.pool_size
    inherited = cache.ancestors[sentence, parents]
    past = jnp.arange(steps)[None, None] < positions[:, None, None]
    in_use = jnp.where(past, inherited, size)
    free = jnp.ones((sentences, size), bool).at[sentence[..., None], in_use].set(False, mode="drop")
    # Row i takes the i-th free node. Taking the lowest keeps the live ones close together.
    rank = jnp.where(free, free.cumsum(axis=1, dtype=jnp.int32) - 1, beam_size)
    nodes = jnp.broadcast_to(jnp.arange(size, dtype=jnp.int32)[None], rank.shape)
    fresh = jnp.zeros_like(parents).at[sentence, rank].set(nodes, mode="drop")
    return jnp.where(past, inherited, fresh[..., None]), free.sum(axis=1) < beam_size


@partial(jax.jit, static_argnames="config")
def attend_to_ancestors(
    nodes: Nodes,
    queries: Heads,
    keys: Heads,
    values: Heads,
    ancestors: Int[Array, "sentence row step"],
    bias: Float[Array, "sentence step #head"],
    positions: Int[Array, " sentence"],
    live: Bool[Array, "sentence row"],
    config: TransformerConfig,
) -> tuple[Heads, Nodes]:
    """Store this step's keys and values, and let each row attend to its own path."""
    sentences = len(queries)
    first_node = jnp.arange(sentences, dtype=jnp.int32) * (len(nodes.keys) // sentences)
    paths = (ancestors + first_node[:, None, None]).transpose(2, 0, 1)
    fresh = paths[positions, jnp.arange(sentences)]
    keys = keys if _by_kernel(config) else keys.swapaxes(2, 3)
    nodes = Nodes(
        nodes.keys.at[fresh].set(keys.astype(nodes.keys.dtype)),
        nodes.values.at[fresh].set(values.astype(nodes.values.dtype)),
    )
    if _by_kernel(config):
        by_head, counts = bias.swapaxes(1, 2)[:, :, None], (positions[:, None] + 1) * live
        return kernels.attend(queries, *nodes, by_head, counts, ancestors)[0], nodes
    mixed = jax.lax.platform_dependent(
        nodes,
        queries,
        paths,
        bias.swapaxes(0, 1)[:, :, None],
        positions.max() + 1,
        cpu=attend_in_chunks,
        default=attend_at_once,
    )
    return mixed, nodes


def attend_at_once(
    nodes: Nodes,
    queries: Heads,
    paths: Int[Array, "step sentence row"],
    bias: Float[Array, "step sentence 1 #head"],
    used_steps: Int[Array, ""],
) -> Heads:
    """The form for accelerators: no loop, since each turn of one costs kernel launches."""
    scores = (_read(nodes.keys, paths) * queries.swapaxes(2, 3)[None]).sum(axis=3)
    weights = jax.nn.softmax(scores + bias, axis=0)
    return (_read(nodes.values, paths) * weights[..., None]).sum(axis=0)


def attend_in_chunks(
    nodes: Nodes,
    queries: Heads,
    paths: Int[Array, "step sentence row"],
    bias: Float[Array, "step sentence 1 #head"],
    used_steps: Int[Array, ""],
) -> Heads:
    """The same for CPUs: a running softmax over only the steps in use."""
    sentences, beam_size, heads, depth = queries.shape
    # Summing over `depth` in two parts leaves the first, large sum whole vectors to work on.
    folds = math.gcd(depth, 4)
    keys = nodes.keys.reshape(len(nodes.keys), depth // folds, folds * heads)
    parts = queries.swapaxes(2, 3).reshape(1, sentences, beam_size, *keys.shape[1:])

    def add_chunk(chunk: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        top, total, mixed = carry
        path, offsets = (
            jax.lax.dynamic_slice_in_dim(array, chunk * _STEPS_AT_ONCE, _STEPS_AT_ONCE)
            for array in (paths, bias)
        )
        products = _fused_sum(_read(keys, path) * parts, axis=3)
        scores = sum(jnp.split(products, folds, axis=-1), offsets)
        new_top = jnp.maximum(top, scores.max(axis=0))
        weights, decay = jnp.exp(scores - new_top[None]), jnp.exp(top - new_top)
        mixed *= decay[..., None]
        for step in range(_STEPS_AT_ONCE):  # Spelled out, so that these gathers fuse too.
            mixed += _read(nodes.values, path[step]) * weights[step, ..., None]
        return new_top, total * decay + weights.sum(axis=0), mixed

    zeros = jnp.zeros((sentences, beam_size, heads), jnp.float32)
    chunks = (used_steps + _STEPS_AT_ONCE - 1) // _STEPS_AT_ONCE
    start = (zeros + MASKED, zeros, jnp.zeros_like(queries))
    _, total, mixed = jax.lax.fori_loop(0, chunks, add_chunk, start)
    return mixed / total[..., None]


def _fused_sum(terms: Array, axis: int) -> Array:
    """A sum that XLA's CPU backend fuses with the gather before it, and so runs 15 times as fast.

    It hands a plain sum to a library, and must first write all the terms out to memory.
    """
    return jax.lax.reduce(terms, 0.0, lambda left, right: left - (-right), (axis,))


def _read(pool: Float[Array, "node *rest"], nodes: Int[Array, "*at"]) -> Float[Array, "..."]:
    found = pool.at[nodes].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return found.astype(jnp.float32)
