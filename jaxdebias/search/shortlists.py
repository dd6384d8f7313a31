"""The fast mode's shortlists: the tokens that stood out at some step of the greedy pass.

A wide beam mostly rewords and reorders the greedy output, so it needs few other tokens.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.state import Task
from jaxdebias.search.token_scores import TokenScores

SIZE = 4096
_COST = 8
"""What a shortlist adds to a sentence's search, in rows of the beam: its greedy pass, and reading
output weights of its own. It counts alike in every batch, so that no result depends on that."""


def saves_time(model: SearchModel, vocab_size: int, beam_size: int) -> bool:
    """Whether a shortlist saves more than its greedy pass costs."""
    output_share = getattr(model, "output_share", 0.4)  # The default suits small Transformers.
    return output_share * (1 - SIZE / vocab_size) * beam_size > _COST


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
