"""A KV cache for self-attention that is never reordered.

The hypotheses of a beam share most of their past, so together they form a tree. Each token's
keys and values are written once, to a node of a pool, and each row lists its ancestors' nodes.
A node that no row lists is free again.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.kernels import calls as kernels
from jaxdebias.models import path_attention
from jaxdebias.models.attention import Attended, Heads, split_by_head
from jaxdebias.models.config import NetworkConfig, StackConfig
from jaxdebias.models.path_attention import Nodes, Paths
from jaxdebias.runtime.scatters import scattered
from jaxdebias.runtime.shapes import round_up

_Pool: TypeAlias = Float[Array, "sentence head node depth"]


class TreeCache(NamedTuple):
    layers: list[Nodes]
    ancestors: Int[Array, "sentence beam step"]
    """Each sentence numbers its own nodes from 0."""

    @property
    def pool_size(self) -> int:
        """The number of nodes of each sentence."""
        values = self.layers[0].values
        return values.size // (len(self.ancestors) * values.shape[1] * values.shape[-1])


def attention_form(config: NetworkConfig, depth: int) -> Callable[..., Attended]:
    """The function of `path_attention` that suits this device. It decides the pool's layout."""
    if config.accelerator or config.mesh is not None:
        return path_attention.on_accelerator
    by_kernel = config.kernels and depth % kernels.LANES == 0 and not config.attention_cap
    return path_attention.by_cpu_kernel if by_kernel else path_attention.in_chunks


def _as_keys(array: Array, config: NetworkConfig) -> Array:
    is_chunked = attention_form(config, array.shape[-1]) is path_attention.in_chunks
    return array.swapaxes(-2, -1) if is_chunked else array


def empty_cache(
    config: NetworkConfig,
    stack: StackConfig,
    sentences: int,
    beam_size: int,
    steps: int,
    headroom: int,
) -> TreeCache:
    # One whole path, and a branch for each row. Real branches average 11 nodes, but vary widely.
    branches = headroom * beam_size * min(max(steps // 4, 28), 64)
    nodes, heads = min(beam_size * steps, steps + branches), stack.key_heads
    by_sentence = attention_form(config, stack.head_width) is path_attention.on_accelerator
    if by_sentence:  # For cuBLAS, XLA would copy a pool at each step to pad it to a multiple of 8.
        nodes = min(round_up(beam_size * steps, 8), (steps + branches) // 8 * 8)
    leading = (sentences, heads, nodes) if by_sentence else (sentences * nodes, heads)
    values = jnp.zeros((*leading, stack.head_width), config.storage)
    pools = [split_by_head(Nodes(_as_keys(values, config), values), config)] * stack.layers
    rows = (sentences, beam_size, round_up(steps, path_attention.STEPS_AT_ONCE))
    return TreeCache(pools, jnp.zeros(rows, jnp.int32))


def branch(
    cache: TreeCache, parents: Int[Array, "sentence beam"], positions: Int[Array, " sentence"]
) -> tuple[Int[Array, "sentence beam step"], Bool[Array, " sentence"]]:
    """Give each row its parent's ancestors and a free node. Also return which pools overflowed.

    The new node also fills the row's future steps, so that masked reads touch no other memory.
    """
    sentences, beam_size, steps = cache.ancestors.shape
    sentence, size = jnp.arange(sentences)[:, None], cache.pool_size
    inherited = cache.ancestors[sentence, jnp.maximum(parents, 0)]  # An idle row adds no branch.
    past = jnp.arange(steps)[None, None] < positions[:, None, None]
    in_use = jnp.where(past, inherited, size)
    free = ~scattered(jnp.bool_(True), in_use.reshape(sentences, -1), size)
    # Row i takes the i-th free node. Taking the lowest keeps the live ones close together.
    rank = jnp.where(free, free.cumsum(axis=1, dtype=jnp.int32) - 1, beam_size)
    fresh = scattered(jnp.arange(size, dtype=jnp.int32), rank, beam_size)
    return jnp.where(past, inherited, fresh[..., None]), free.sum(axis=1) < beam_size


@partial(jax.jit, static_argnames="config")
def attend_to_ancestors(
    pool: Nodes,
    queries: Float[Array, "sentence query head depth"],
    keys: Heads,
    values: Heads,
    paths: Paths,
    config: NetworkConfig,
) -> tuple[Attended, Nodes]:
    """Store this step's keys and values, and let each row attend to its own path.

    In grouped-query attention, `queries` and `paths` have several rows for each row of `keys`.
    """
    # `branch` has filled all future steps with the new node.
    last = np.s_[:, :: queries.shape[1] // keys.shape[1], -1]
    form = attention_form(config, queries.shape[3])
    if form is path_attention.by_cpu_kernel:
        pool = Nodes(*kernels.remember(pool, keys, values, paths.nodes(pool)[last]))
    elif form is path_attention.in_chunks:
        new, at = Nodes(_as_keys(keys, config), values), paths.nodes(pool)[last]
        pool = jax.tree.map(lambda old, new: old.at[at].set(new.astype(old.dtype)), pool, new)
    else:
        store = partial(jax.lax.platform_dependent, tpu=_stored_by_product, default=_stored)
        at = paths.ancestors[last]
        pool = Nodes(store(pool.keys, at, keys), store(pool.values, at, values))
        pool, form = split_by_head(pool, config), partial(form, config=config)
    return form(pool, queries, paths, config.attention_cap), pool


def _stored(pool: _Pool, nodes: Int[Array, "sentence row"], new: Heads) -> _Pool:
    sentence, _, head = jnp.ogrid[: len(new), :1, : new.shape[2]]
    return pool.at[sentence, head, nodes[..., None]].set(new.astype(pool.dtype))


def _stored_by_product(pool: _Pool, nodes: Int[Array, "sentence row"], new: Heads) -> _Pool:
    """Store by a one-hot product, since a TPU is slow at scatters."""
    places = jax.nn.one_hot(nodes, pool.shape[2], dtype=pool.dtype)
    exactly = jax.lax.Precision.HIGHEST if pool.dtype == jnp.float32 else None
    spread = jnp.einsum("srn,srhd->shnd", places, new.astype(pool.dtype), precision=exactly)
    return jnp.where(places.any(axis=1)[:, None, :, None], spread, pool)


def keys_scored(cache: TreeCache, config: NetworkConfig, stack: StackConfig) -> int:
    """How many keys each row scores in one layer's self-attention, on an accelerator."""
    (_, rows, steps), group = cache.ancestors.shape, stack.heads // stack.key_heads
    gathers = path_attention.gathers(cache.layers[0], rows * group, steps, config)
    return steps if gathers and jax.default_backend() != "tpu" else cache.pool_size
