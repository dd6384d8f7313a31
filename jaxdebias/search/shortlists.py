"""The fast mode's shortlists: the tokens that stood out at some step of the greedy pass.

A wide beam mostly rewords and reorders the greedy output, so it needs few other tokens.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.search.state import Task
from jaxdebias.search.token_scores import TokenScores

SIZE = 4096


def note_peaks(
    so_far: Float[Array, "slot token"] | None, logits: TokenScores, alive: Bool[Array, "slot beam"]
) -> Float[Array, "slot token"] | None:
    """Each token's highest standardised logit.

    Probabilities would not do: a confident step makes all its runners-up improbable. The mean and
    the spread are those of the blocks' maxima, which saves two passes over the logits.
    """
    if so_far is None:
        return None
    over_blocks = {"axis": -1, "keepdims": True, "where": logits.peaks > -jnp.inf}
    mean, spread = logits.peaks.mean(**over_blocks), logits.peaks.std(**over_blocks)  # type: ignore[arg-type]
    standardized = (logits.scores - mean) * (1 / spread)
    return jnp.maximum(so_far, standardized.max(axis=1, where=alive[..., None], initial=-jnp.inf))


def choose(
    peaks: Float[Array, "slot token"], task: Task, eos: Int[ArrayLike, " eos"]
) -> Int[Array, "slot listed"]:
    """EOS, the forced prefix and the source's own tokens are always among them."""
    slot, outside = jnp.arange(len(peaks))[:, None], peaks.shape[1]
    source = jnp.where(task.source_mask, task.source, outside)[:, : SIZE // 2]
    in_prefix = jnp.arange(task.prefix.shape[1])[None] < task.prefix_length[:, None]
    peaks = jnp.nan_to_num(peaks, nan=-jnp.inf).at[slot, source].set(1e6, mode="drop")
    peaks = peaks.at[slot, jnp.where(in_prefix, task.prefix, outside)].set(jnp.inf, mode="drop")
    return jnp.sort(jax.lax.top_k(peaks.at[:, eos].set(jnp.inf), SIZE)[1], axis=1)


def cost(sentences: int, greedy_anyway: bool) -> float:
    """What a shortlist adds to each sentence's search, in rows of the beam, on a CPU.

    A sentence reads its own output weights, and a greedy pass reads all others once for the batch.
    For a lone sentence that pass can outlast the search itself.
    """
    if greedy_anyway:
        return 4
    return 7 + 40 / sentences if sentences > 1 else np.inf
