"""The passes over the whole vocabulary: the softmax's normaliser and an exact top-k."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

BLOCK = 64
_KERNEL_VALUES, _KERNEL_K = 1024, 16
"""XLA's top-k kernel for GPUs needs at least this many values, and finds at most this many."""


class TokenScores(NamedTuple):
    """A score for each token of each row, and all that the search needs from a pass over them."""

    scores: Float[Array, "slot beam token"]
    peaks: Float[Array, "slot beam block"]
    """The maximum of each block of 64 tokens."""
    log_sum_exp: Float[Array, "slot beam"]

    def at(
        self, parents: Int[Array, "slot pick"], tokens: Int[Array, "slot pick"]
    ) -> Float[Array, "slot pick"]:
        slots = jnp.arange(len(parents))[:, None]
        return self.scores.at[slots, parents, tokens].get(mode="fill", fill_value=-jnp.inf)


def in_blocks(scores: Float[Array, "slot beam token"]) -> Float[Array, "slot beam block place"]:
    padding = ((0, 0), (0, 0), (0, -scores.shape[2] % BLOCK))
    padded = jnp.pad(scores, padding, constant_values=-jnp.inf)
    return padded.reshape(*scores.shape[:2], -1, BLOCK)


def summarize(scores: Float[Array, "slot beam token"]) -> TokenScores:
    summary = jax.lax.platform_dependent(scores, cpu=_in_two_passes, default=_in_one_pass)
    return TokenScores(scores, *summary)


def _in_one_pass(scores: Float[Array, "slot beam token"]) -> tuple[Array, Array]:
    """Each block's sum is relative to its own maximum, so one kernel finds both."""
    blocks = in_blocks(scores)

    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        peak = jnp.maximum(left[0], right[0])
        shift = jnp.maximum(peak, -3e38)  # Both may be banned.
        return peak, left[1] * jnp.exp(left[0] - shift) + right[1] * jnp.exp(right[0] - shift)

    nothing = jnp.float32(-jnp.inf), jnp.float32(0)
    peaks, masses = jax.lax.reduce((blocks, jnp.ones_like(blocks)), nothing, join, (3,))
    return peaks, jax.nn.logsumexp(peaks, axis=2, b=masses)


def _in_two_passes(scores: Float[Array, "slot beam token"]) -> tuple[Array, Array]:
    # With tokens first, as they leave XLA's product, reductions run over whole vectors of rows.
    padding = ((0, -scores.shape[2] % BLOCK), (0, 0), (0, 0))
    padded = jnp.pad(jnp.moveaxis(scores, 2, 0), padding, constant_values=-jnp.inf)
    blocks = padded.reshape(-1, BLOCK, *scores.shape[:2])
    # Without the barrier, XLA reads every score again to find the highest peak.
    peaks = jax.lax.optimization_barrier(blocks.max(axis=1))
    top = peaks.max(axis=0)
    log_sum_exp = top + jnp.log(jnp.exp(blocks - top[None, None]).sum(axis=(0, 1)))
    return jnp.moveaxis(peaks, 0, 2), log_sum_exp


def top_continuations(
    scores: TokenScores, offset: Float[Array, "slot beam"], slope: Float[Array, "slot beam"], k: int
) -> tuple[Float[Array, "slot k"], Int[Array, "slot k"], Int[Array, "slot k"]]:
    """The best `k` of `offset + slope * score` in each slot: their values, parents and tokens.

    The best `k` tokens lie within the `k` blocks with the best maxima, so only those are read.
    A row whose offset is minus infinity is never chosen, whatever its scores hold.
    """

    def ranked(offset: Array, slope: Array, scores: Array) -> Array:
        return jnp.where(offset > -jnp.inf, offset + slope * scores, -jnp.inf)

    slots, beam_size, block_count = scores.peaks.shape
    peaks = ranked(offset[..., None], slope[..., None], scores.peaks)
    _, best = top_k(peaks.reshape(slots, -1), min(k, beam_size * block_count))
    parents, blocks = jnp.divmod(best, block_count)

    slot = jnp.arange(slots)[:, None]
    offset, slope = offset[slot, parents, None], slope[slot, parents, None]
    parents = jnp.repeat(parents, BLOCK, axis=1)
    tokens = (blocks[..., None] * BLOCK + jnp.arange(BLOCK)[None, None]).reshape(slots, -1)
    values = ranked(offset, slope, scores.at(parents, tokens).reshape(slots, -1, BLOCK))
    values, best = top_k(values.reshape(slots, -1), k)
    return values, parents[slot, best], tokens[slot, best]


def best_token(scores: TokenScores, row: Int[Array, " slot"]) -> Int[Array, " slot"]:
    """The token with the highest score in one row of each slot."""
    first = BLOCK * scores.peaks[jnp.arange(len(row)), row].argmax(axis=1).astype(jnp.int32)
    tokens = first[:, None] + jnp.arange(BLOCK, dtype=jnp.int32)[None]
    values = scores.at(jnp.broadcast_to(row[:, None], tokens.shape), tokens)
    return first + values.argmax(axis=1).astype(jnp.int32)


def leading_tokens(
    scores: TokenScores,
) -> tuple[Int[Array, "slot beam leader"], Float[Array, "slot beam leader"]]:
    """The tokens of each row's four best blocks, and their scores."""
    _, blocks = jax.lax.top_k(scores.peaks, min(4, scores.peaks.shape[2]))
    tokens = (blocks[..., None] * BLOCK + jnp.arange(BLOCK)[None, None, None]).reshape(
        *blocks.shape[:2], -1
    )
    return tokens, jnp.take_along_axis(
        scores.scores, tokens, axis=2, mode="fill", fill_value=-jnp.inf
    )


def top_k(values: Float[Array, "slot value"], k: int) -> tuple[Array, Array]:
    """`jax.lax.top_k`, which on a GPU would sort everything wherever its kernel does not apply."""
    if k > _KERNEL_K or values.shape[1] < _KERNEL_VALUES // 2:
        return _top_k_by_groups(values, k)
    by_kernel, by_groups = partial(_top_k_by_kernel, k=k), partial(_top_k_by_groups, k=k)
    return jax.lax.platform_dependent(values, cuda=by_kernel, default=by_groups)


def _top_k_by_kernel(values: Float[Array, "slot value"], k: int) -> tuple[Array, Array]:
    size = values.shape[1]
    padding = (0, 0), (0, max(_KERNEL_VALUES - size, 0))
    found, places = jax.lax.top_k(jnp.pad(values, padding, constant_values=-jnp.inf), k)
    return found, jnp.minimum(places, size - 1)


def _top_k_by_groups(values: Float[Array, "slot value"], k: int) -> tuple[Array, Array]:
    """This sorts about `32 * k` values at a time.

    As with blocks, the best `k` lie within the `k` groups with the best maxima.
    """
    slots, size = values.shape
    if size <= 32 * k:
        return tuple(jax.lax.top_k(values, k))  # type: ignore[return-value]
    members = 8 if size <= 64 * k else 16
    padded = jnp.pad(values, ((0, 0), (0, -size % members)), constant_values=-jnp.inf)
    _, groups = _top_k_by_groups(padded.reshape(slots, -1, members).max(axis=2), k)
    places = (groups[..., None] * members + jnp.arange(members)[None, None]).reshape(slots, -1)
    found, best = jax.lax.top_k(jnp.take_along_axis(padded, places, axis=1), k)
    return found, jnp.minimum(jnp.take_along_axis(places, best, axis=1), size - 1)
