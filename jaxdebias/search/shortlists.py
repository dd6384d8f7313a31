"""Decide which tokens a shortlist of the fast mode holds.

A wide beam mostly rewords and reorders the greedy output. So it needs only the tokens that stood
out at some step of a greedy pass.

A checkpoint's lexical shortlist may lack the model's best token. The model would then write a near
miss, such as a misspelling or an antonym. It is seldom sure of one, so the list is widened for the
rows that are unsure.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.state import Task
from jaxdebias.search.token_scores import TokenScores, best_token

SIZE = 4096
_COST = 8
"""What a shortlist adds to a sentence's search, in rows of the beam: its greedy pass, and reading
output weights of its own. It counts alike in every batch, so that no result depends on that."""
_SURE = math.log(0.998)
"""A row is sure if its best listed token has this probability. Chosen on NTREX's dev set."""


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


def unsure_rows(listed: TokenScores) -> Bool[Array, "sentence row"]:
    return listed.peaks.max(axis=2) - listed.log_sum_exp < _SURE


def widened(
    listed: TokenScores,
    shortlist: Int[Array, "sentence listed"],
    unsure: Bool[Array, "sentence row"],
    whole: TokenScores,
    previewed: Int[Array, "sentence row previewed"] | None,
) -> tuple[TokenScores, Int[Array, "sentence row listed"]]:
    """Give each unsure row its best token and its softmax's sum, both from the `whole` logits.

    The token takes the list's last place, which must be padding. If a preview chose the tokens of
    `whole`, they are `previewed`. The result has each row's scores, and their tokens.
    """
    as_slots = TokenScores(*(each.reshape(unsure.size, 1, *each.shape[2:]) for each in whole))
    best = best_token(as_slots, jnp.zeros(unsure.size, jnp.int32)).reshape(*unsure.shape, 1)
    best = best if previewed is None else jnp.take_along_axis(previewed, best, axis=2)
    is_new = unsure & (shortlist[:, None] != best).all(axis=2)
    score = jnp.where(is_new, whole.peaks.max(axis=2), -jnp.inf)
    at_least = jnp.logaddexp(listed.log_sum_exp, score)  # A preview may lack listed tokens.
    total = jnp.where(unsure, jnp.maximum(whole.log_sum_exp, at_least), listed.log_sum_exp)
    is_last = (jnp.arange(shortlist.shape[1]) == shortlist.shape[1] - 1)[None, None]
    scores, peaks = listed.scores.at[..., -1].set(score), listed.peaks.at[..., -1].max(score)
    tokens = jnp.where(is_last & is_new[..., None], best, shortlist[:, None])
    return TokenScores(scores, peaks, total), tokens
