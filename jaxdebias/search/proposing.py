"""The first half of a step: choose candidate pairs of a parent and a token from the logits.

In the shapes, a slot is a sentence of the batch, and a row is a hypothesis of its beam.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.search.state import Rules, Search, Task, as_candidates
from jaxdebias.search.strategies.strategy import Proposals
from jaxdebias.search.terms.term import Attention, RowScores, SearchTerm
from jaxdebias.search.token_scores import TokenScores, best_token, summarize, top_k

_LOOKAHEAD = 8
"""When sampling, `after_token` terms score this many top tokens of each row before the draw."""


class Continuations(NamedTuple):
    """The strategy's proposals, with real token ids and what each new token adds."""

    score: Float[Array, "slot proposal"]
    parent: Int[Array, "slot proposal"]
    token: Int[Array, "slot proposal"]
    log_prob: Float[Array, "slot proposal"]
    token_score: Float[Array, "slot proposal"]
    """The log-probability, plus what the terms' `for_tokens` added."""
    features: dict[str, Float[Array, "slot proposal"]]
    """Each such term's own value, before its weight."""
    slope: Float[Array, "slot proposal"]
    """d(score) / d(total), such as 1 / length under length normalisation."""
    greedy_token: Int[Array, " slot"] | None
    saw_nan: Bool[Array, " slot"]


def propose(
    rules: Rules,
    task: Task,
    search: Search,
    logits: TokenScores,
    listed: Int[Array, "slot #row listed"] | None,
    attention: Attention | None,
    in_use: Bool[Array, "slot row"],
) -> Continuations:
    """Choose the candidates. In the fast mode, `listed` maps the logits' columns to token ids."""
    live, position, slot = search.live, search.position, jnp.arange(len(in_use))[:, None]
    is_forced, normalizer = position < task.prefix_length, logits.log_sum_exp
    broken = ~jnp.isfinite(normalizer) | ~(live.total < jnp.inf)

    edited = None
    if term := rules.sparse_term:
        step = task.seen_by(term, live, position, attention)
        edited = term.edit(live.term_states[term.name], step, logits, task.shortlist)
        logits, normalizer = edited.scores, edited.scores.log_sum_exp

    # A token's score is `scores - shift`. It is materialised only if a term changes it.
    scores, shift, values = logits, normalizer, dict[str, RowScores]()
    if rules.changes_token_scores:
        log_probs = jnp.where(in_use[..., None], logits.scores - normalizer[..., None], 0)
        changed, values = _with_terms(rules, task, search, log_probs, attention)
        broken |= ~(changed < jnp.inf).all(axis=-1)
        scores, shift = summarize(changed), jnp.zeros_like(normalizer)
    # `after_token` adds its value once a token is drawn, so the lookahead must not count as well.
    unsteered = None
    if later := [term for term in rules.terms if term.acts_after_token and rules.strategy.draws]:
        unsteered = scores
        scores = summarize(_with_lookahead(later, task, search, scores.scores, attention))
        broken |= ~(scores.scores < jnp.inf).all(axis=-1)
    may_ban = search.running & ~is_forced
    scores = rules.bans.apply(scores, live.tokens, position, may_ban, listed)
    if not rules.changes_token_scores:
        logits = scores  # They differ only in banned tokens, and XLA need not keep both.

    # Every formula is affine in the total, so one offset and slope serve all of a row's tokens.
    offset, slope = jax.jvp(
        lambda total: rules.formula.score(as_candidates(task, search, live._replace(total=total))),
        (live.total - shift,),
        (jnp.ones_like(shift),),
    )
    offset = jnp.where(in_use & (live.score > -jnp.inf), offset, -jnp.inf)
    free = rules.strategy.propose(search.strategy_state, scores, offset, slope, live.term_states)
    forced = jnp.take_along_axis(task.prefix, position[:, None], axis=1, mode="clip")
    place = forced if listed is None else _place_of(forced, listed[:, 0], scores.scores[:, 0])
    is_in_prefix = (search.running & is_forced)[:, None]
    score, parent, token = _within_prefix(free, is_in_prefix, place, rules.strategy.draws)

    is_real, is_scored = score > -jnp.inf, (position >= task.unscored)[:, None]
    change = 0 if edited is None else edited.change(parent, token)
    log_prob = logits.at(parent, token) - normalizer[slot, parent] - change
    log_prob = jnp.where(is_real & is_scored, log_prob, 0)
    is_free = is_real & ~is_forced[:, None]
    token_score = (unsteered or scores).at(parent, token) - shift[slot, parent]
    token_score = jnp.where(is_free, token_score, log_prob)
    token = jnp.minimum(token, logits.scores.shape[-1] - 1)  # Fillers may index the padding.

    features = {name: value[slot, parent, token] for name, value in values.items()}
    if rules.sparse_term:
        features[rules.sparse_term.name] = jnp.where(is_free, change, 0)

    def token_ids(rows: Int[Array, "slot pick"], places: Int[Array, "slot pick"]) -> Array:
        if listed is not None:  # A forced language tag may be unlisted, but it is never scored.
            places = jnp.maximum(listed[slot, jnp.minimum(rows, listed.shape[1] - 1), places], 0)
        return jnp.where(is_in_prefix, forced, places)

    greedy_token = None
    if (row := search.greedy_row) is not None:
        greedy_token = token_ids(row[:, None], best_token(scores, row)[:, None])[:, 0]
    return Continuations(
        score=score,
        parent=parent,
        token=token_ids(parent, token),
        log_prob=log_prob,
        token_score=token_score,
        features=features,
        slope=slope[slot, parent],
        greedy_token=greedy_token,
        saw_nan=(broken & in_use).any(axis=1),
    )


def _place_of(
    token: Int[Array, "slot 1"],
    listed: Int[Array, "slot listed"],
    scores: Float[Array, "slot listed"],
) -> Int[Array, "slot 1"]:
    """A token's column. One that a preview passed over is scored as the worst that it chose."""
    order = jnp.where(listed == token, -jnp.inf, jnp.where(listed < 0, jnp.inf, scores))
    return order.argmin(axis=1, keepdims=True)


def _with_terms(
    rules: Rules, task: Task, search: Search, scores: RowScores, attention: Attention | None
) -> tuple[RowScores, dict[str, RowScores]]:
    """The scores once each term has added to them in turn, and each term's own values."""
    values = {}
    for term in (term for term in rules.terms if term.acts_for_tokens):
        step = task.seen_by(term, search.live, search.position, attention)
        state = search.live.term_states[term.name]
        value = term.for_tokens(state, step._replace(token_scores=scores))
        values[term.name] = jnp.broadcast_to(jnp.asarray(value, jnp.float32), scores.shape)
        scores += term.weight * values[term.name]
    return scores, values


def _with_lookahead(
    terms: list[SearchTerm],
    task: Task,
    search: Search,
    scores: RowScores,
    attention: Attention | None,
) -> RowScores:
    """Add to each row's likeliest tokens what the terms would give them once they are chosen."""
    slots, rows, size = scores.shape
    count, slot = min(_LOOKAHEAD, size), jnp.arange(slots)[:, None]
    tokens = top_k(scores.reshape(-1, size), count)[1].reshape(slots, -1)
    row = jnp.tile(jnp.repeat(jnp.arange(rows), count), (slots, 1))
    parents, attention = search.live.take(row), None if attention is None else attention[slot, row]
    for term in terms:
        step = task.seen_by(term, parents, search.position, attention)
        _, value = term.after_token(parents.term_states[term.name], tokens, step)
        scores = scores.at[slot, row, tokens].add(term.weight * jnp.asarray(value, jnp.float32))
    return scores


def _within_prefix(
    free: Proposals, is_forced: Bool[Array, "slot 1"], place: Int[Array, "slot 1"], draws: bool
) -> Proposals:
    """Inside a forced prefix, the only live row has one continuation, which all samples take."""
    takes_it = (jnp.arange(free.score.shape[1])[None] == 0) | draws
    score = jnp.where(takes_it, 0, -jnp.inf).astype(free.score.dtype)
    forced = Proposals(score, jnp.int32(0), place.astype(jnp.int32))
    return jax.tree.map(partial(jnp.where, is_forced), forced, free)
