"""One step of the search, for every slot at once: run the model, propose, extend and select."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.scoring.candidates import Candidates
from jaxdebias.search.protocol import SearchModel, StepOutput
from jaxdebias.search.shortlists import note_peaks
from jaxdebias.search.state import Hypotheses, Rules, Search, State, Task
from jaxdebias.search.strategies.strategy import Proposals
from jaxdebias.search.terms.own import OwnTerm
from jaxdebias.search.terms.term import Coverage, RowScores, Term
from jaxdebias.search.token_scores import TokenScores, summarize, top_k

_FORESEEN = 8
"""Tokens of each row that a term is shown before one of them is drawn."""


class _Continuations(NamedTuple):
    """The strategy's proposals, with real token ids and what each new token adds."""

    score: Float[Array, "slot proposal"]
    parent: Int[Array, "slot proposal"]
    token: Int[Array, "slot proposal"]
    log_prob: Float[Array, "slot proposal"]
    token_score: Float[Array, "slot proposal"]
    slope: Float[Array, "slot proposal"]
    """How much the score rises for each unit that a term adds."""


def search_step(model: SearchModel, rules: Rules, state: State) -> State:
    task, search = state.task, state.search
    alive = search.running[:, None] & (search.live.score > -jnp.inf)
    with jax.named_scope("model"):
        output, logits = _run_model(model, state, alive)

    # A step's attention is known before its token, so it is the same for all continuations.
    live, states, total = search.live, {}, search.live.total
    for term in rules.terms:
        context = task.context(term, live, search.position)
        states[term.name], bonus = term.observe(
            live.term_states[term.name], output.attention, context
        )
        total += bonus
    stepped = search._replace(
        live=live._replace(length=live.length + 1, total=total, term_states=states),
        token_peaks=note_peaks(search.token_peaks, logits, alive),
        overflowed=search.overflowed if output.overflowed is None else output.overflowed,
    )
    with jax.named_scope("propose"):
        continuations, saw_nan = _propose(rules, task, stepped, logits, alive)
    with jax.named_scope("select"):
        stepped = _select(rules, task, stepped._replace(saw_nan=saw_nan), continuations)

    def if_running(new: Array, old: Array) -> Array:
        return jnp.where(jnp.expand_dims(search.running, range(1, new.ndim)), new, old)

    return state._replace(cache=output.cache, search=jax.tree.map(if_running, stepped, search))


def _run_model(
    model: SearchModel, state: State, alive: Bool[Array, "slot beam"]
) -> tuple[StepOutput, TokenScores]:
    search = state.search
    # Idle slots run too. At position 0 they cost the least and hold no room in the cache.
    position = jnp.where(search.running, search.position, 0)
    latest = jnp.take_along_axis(search.live.tokens, position[:, None, None] - 1, axis=2)[..., 0]
    tokens = jnp.where(position[:, None] == 0, state.task.start[:, None], latest)
    arguments = state.memory, state.cache, tokens, search.parents, position
    if hasattr(model, "step_live_rows"):  # Ours skip the other rows, and summarise as they go.
        return model.step_live_rows(*arguments, alive)
    output = model.step(*arguments)
    return output, summarize(output.logits.astype(jnp.float32))


def _propose(
    rules: Rules, task: Task, search: Search, logits: TokenScores, alive: Bool[Array, "slot beam"]
) -> tuple[_Continuations, Bool[Array, " slot"]]:
    """The strategy's proposals, and the slots in which the model or a term gave NaN."""
    live, slot, shortlist = search.live, jnp.arange(len(alive))[:, None], task.shortlist
    normalizer = logits.log_sum_exp
    broken = ~jnp.isfinite(normalizer) | ~(live.total < jnp.inf)
    scores, shift = logits, normalizer  # A token's score is `scores - shift`.
    terms = [term for term in rules.terms if term.scores_all_tokens]
    early = [term for term in rules.terms if term.scores_proposals and rules.strategy.draws]
    if terms or early:
        if shortlist is not None:  # Terms speak of real token ids.
            spread = jnp.full((*alive.shape, rules.vocab_size), -jnp.inf, jnp.float32)
            spread = spread.at[slot, :, shortlist].set(logits.scores.swapaxes(1, 2))
            logits, shortlist = logits._replace(scores=spread, look_up=None), None
        changed = jnp.where(alive[..., None], logits.scores - normalizer[..., None], 0)
        for term in terms:
            context = task.context(term, live, search.position)
            changed = term.score_tokens(live.term_states[term.name], changed, context)
        if early:
            changed = _with_bonuses(early, task, search, changed)
        broken |= ~(changed < jnp.inf).all(axis=-1)
        scores, shift = summarize(changed), jnp.zeros_like(normalizer)

    # Every formula is affine in the total, so one offset and slope serve all of a row's tokens.
    offset, slope = jax.jvp(
        lambda total: rules.formula.score(_candidates(task, search, live._replace(total=total))),
        (live.total - shift,),
        (jnp.ones_like(shift),),
    )
    score, parent, token = rules.strategy.propose(
        search.strategy_state, scores, jnp.where(alive, offset, -jnp.inf), slope, live.term_states
    )

    # Inside a forced prefix, the only live row has one continuation, which no term may ban.
    position = search.position[:, None]
    forced, wanted = position < task.prefix_length[:, None], task.prefix[slot, position]
    if shortlist is not None:
        wanted = (shortlist == wanted).argmax(axis=1, keepdims=True).astype(jnp.int32)
    takes_it = (jnp.arange(score.shape[1])[None] == 0) | rules.strategy.draws
    score = jnp.where(forced, jnp.where(takes_it, 0, -jnp.inf).astype(score.dtype), score)
    parent, token = jnp.where(forced, 0, parent), jnp.where(forced, wanted, token)

    real = score > -jnp.inf
    log_prob = logits.at(parent, token) - normalizer[slot, parent]
    log_prob = jnp.where(real & (position >= task.unscored[:, None]), log_prob, 0)
    token_score = jnp.where(
        forced | ~real, log_prob, scores.at(parent, token) - shift[slot, parent]
    )
    token = jnp.minimum(token, logits.scores.shape[-1] - 1)  # A filler may lie in the padding.
    token = token if shortlist is None else shortlist[slot, token]
    continuations = _Continuations(score, parent, token, log_prob, token_score, slope[slot, parent])
    return continuations, (broken & alive).any(axis=1)


def _with_bonuses(terms: list[Term], task: Task, search: Search, scores: RowScores) -> RowScores:
    """Add to each row's likeliest tokens what the terms would give them once they are chosen."""
    slots, beam_size, size = scores.shape
    count, slot = min(_FORESEEN, size), jnp.arange(slots)[:, None]
    tokens = top_k(scores.reshape(-1, size), count)[1].reshape(slots, -1)
    rows = jnp.tile(jnp.repeat(jnp.arange(beam_size), count), (slots, 1))
    parents = search.live.take(rows)
    for term in terms:
        context = task.context(term, parents, search.position)
        _, bonus = term.extend(parents.term_states[term.name], tokens, context)
        scores = scores.at[slot, rows, tokens].add(bonus)
    return scores


def _extend(rules: Rules, task: Task, search: Search, new: _Continuations) -> Hypotheses:
    """The hypotheses that the continuations make, with the terms' bonuses and new states."""
    parents, states, bonus = search.live.take(new.parent), {}, jnp.zeros_like(new.score)
    for term in rules.terms:
        state, context = (
            parents.term_states[term.name],
            task.context(term, parents, search.position),
        )
        if isinstance(term, OwnTerm) and term.scores_all_tokens:
            before = (
                search.live.term_states[term.name],
                task.context(term, search.live, search.position),
            )
            given = term.values_given(*before, new.parent, new.token, rules.vocab_size)
            state = state._replace(total=state.total + given)
        states[term.name], added = term.extend(state, new.token, context)
        bonus += added
    return parents._replace(
        tokens=parents.tokens.at[jnp.arange(len(bonus)), :, search.position].set(new.token),
        log_prob=parents.log_prob + new.log_prob,
        total=parents.total + (new.token_score + bonus),
        score=jnp.where(new.score > -jnp.inf, new.score + new.slope * bonus, -jnp.inf),
        term_states=states,
    )


def _select(rules: Rules, task: Task, search: Search, new: _Continuations) -> Search:
    """Let some continuations go on, keep the best finished ones, and decide whether to stop."""
    position, (slots, beam_size) = search.position, search.parents.shape
    slot, at_limit = jnp.arange(slots)[:, None], position + 1 >= task.max_length
    children = _extend(rules, task, search, new)
    if any(term.scores_proposals for term in rules.terms):  # Their bonuses may change the order.
        priorities = rules.strategy.priorities(children.score, children.term_states)
        order = jax.lax.top_k(priorities, priorities.shape[1])[1]
        children, new = children.take(order), jax.tree.map(lambda array: array[slot, order], new)
    is_eos = jnp.isin(new.token, rules.eos)
    proposals = Proposals(children.score, new.parent, new.token)
    chosen = rules.strategy.select(search.strategy_state, proposals, is_eos, at_limit)

    live, alive = children.take(chosen.survivors), chosen.scores > -jnp.inf
    surprisal = -new.log_prob[slot, chosen.survivors].sum(axis=1, where=alive)
    reward = surprisal / jnp.maximum(alive.sum(axis=1), 1)
    search = search._replace(step_rewards=search.step_rewards.at[slot[:, 0], position].set(reward))

    ended = jax.tree.map(lambda array: array[:, :beam_size], children)
    final = rules.formula.score(_candidates(task, search, ended))
    ended = ended._replace(score=jnp.where(chosen.finishing, final, -jnp.inf))
    both = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), search.finished, ended)
    finished = both.take(jax.lax.top_k(both.score, beam_size)[1])

    def can_improve() -> Bool[Array, " slot"]:
        reachable = rules.formula.best_reachable(_candidates(task, search, live))
        return reachable.max(axis=1, where=alive, initial=-jnp.inf) > finished.score[:, -1]

    settled = rules.strategy.is_settled(chosen.state, can_improve)
    return search._replace(
        live=live._replace(score=chosen.scores),
        parents=new.parent[slot, chosen.survivors],
        finished=finished,
        strategy_state=chosen.state,
        position=position + 1,
        saw_nan=search.saw_nan | jnp.isnan(children.score).any(axis=1),
        running=alive.any(axis=1) & ~(settled | at_limit | search.saw_nan | search.overflowed),
    )


def _candidates(task: Task, search: Search, hypotheses: Hypotheses) -> Candidates:
    source_length = task.text_mask.sum(axis=1, keepdims=True, dtype=jnp.float32)
    return Candidates(
        log_prob=hypotheses.total,
        length=hypotheses.length.astype(jnp.float32),
        mask=hypotheses.score > -jnp.inf,
        source_length=jnp.maximum(source_length, 1),
        expected_length=task.expected_length,
        coverage=hypotheses.term_states.get(Coverage.name),
        source_mask=task.text_mask,
        step_rewards=search.step_rewards,
    )
