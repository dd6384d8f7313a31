"""The passes over the whole vocabulary: the softmax's normaliser and an exact two-stage top-k.

The token axis comes first, as it leaves the output projection, so that every reduction runs
over whole vectors of rows.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdebias.padding import round_up

_BLOCK = 64


class TokenScores(NamedTuple):
    """A score for each token of each row, cut into blocks whose maxima are known."""

    scores: Float[Array, "token slot beam"]
    blocks: Float[Array, "block member slot beam"]
    peaks: Float[Array, "block slot beam"]

    def log_sum_exp(self) -> Float[Array, "slot beam"]:
        top = self.peaks.max(axis=0)
        return top + jnp.log(jnp.exp(self.blocks - top[None, None]).sum(axis=(0, 1)))

    def at(
        self, parents: Int[Array, "slot pick"], tokens: Int[Array, "slot pick"]
    ) -> Float[Array, "slot pick"]:
        slots = jnp.arange(len(parents))[:, None]
        # Reading `blocks` here would have XLA pad the scores a second time.
        return self.scores.at[tokens, slots, parents].get(mode="fill", fill_value=-jnp.inf)


def in_blocks(scores: Float[Array, "token slot beam"]) -> TokenScores:
    tokens, *rows = scores.shape
    padding = ((0, round_up(tokens, _BLOCK) - tokens), (0, 0), (0, 0))
    blocks = jnp.pad(scores, padding, constant_values=-jnp.inf).reshape(-1, _BLOCK, *rows)
    # Without the barrier, XLA reads every score again to find the highest peak.
    return TokenScores(scores, blocks, jax.lax.optimization_barrier(blocks.max(axis=1)))


def top_continuations(
    scores: TokenScores, offset: Float[Array, "slot beam"], slope: Float[Array, "slot beam"], k: int
) -> tuple[Float[Array, "slot k"], Int[Array, "slot k"], Int[Array, "slot k"]]:
    """The best `k` of `offset + slope * score` in each slot: their values, parents and tokens.

    The best `k` tokens lie within the `k` blocks with the best maxima, so only those are read.
    """
    block_count, slots, beam_size = scores.peaks.shape
    peaks = offset[..., None] + slope[..., None] * jnp.moveaxis(scores.peaks, 0, -1)
    _, best = jax.lax.top_k(peaks.reshape(slots, -1), min(k, beam_size * block_count))
    parents, blocks = jnp.divmod(best, block_count)

    slot = jnp.arange(slots)[:, None]
    parents = jnp.repeat(parents, _BLOCK, axis=1)
    tokens = (blocks[..., None] * _BLOCK + jnp.arange(_BLOCK)[None, None]).reshape(slots, -1)
    values = offset[slot, parents] + slope[slot, parents] * scores.at(parents, tokens)
    values, best = jax.lax.top_k(values, k)
    return values, parents[slot, best], tokens[slot, best]
