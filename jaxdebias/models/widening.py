"""Widen a lexical shortlist, at the steps where it may lack the model's best token.

Without that token the model writes a near miss, such as a misspelling or an antonym. It is seldom
sure of a near miss. So only a row that is unsure also scores the tokens outside its list.
"""

import math

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdebias.search.token_scores import TokenScores, best_token

Tokens = Int[Array, "sentence row listed"]
_SURE = math.log(0.998)
"""A row is sure if its best listed token has this probability. Chosen on NTREX's dev set."""


def unsure_rows(listed: TokenScores) -> Bool[Array, "sentence row"]:
    return listed.peaks.max(axis=2) - listed.log_sum_exp < _SURE


def widened(
    listed: TokenScores,
    shortlist: Int[Array, "sentence listed"],
    unsure: Bool[Array, "sentence row"],
    whole: TokenScores,
    previewed: Tokens | None,
) -> tuple[TokenScores, Tokens]:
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
