"""One step of the search, for every slot at once: run the model, propose, extend and select."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxdebias.runtime.scatters import set_at_step
from jaxdebias.runtime.sums import ordered_sum
from jaxdebias.search import greedy
from jaxdebias.search.proposing import Continuations, propose
from jaxdebias.search.protocol import SearchModel, StepOutput, summary_of
from jaxdebias.search.shortlists import note_peaks
from jaxdebias.search.state import Hypotheses, Rules, Search, State, Task, as_candidates
from jaxdebias.search.strategies.strategy import Proposals
from jaxdebias.search.terms.term import Attention


def search_step(model: SearchModel, rules: Rules, state: State) -> State:
    """A slot that is not running has no rows in use. So nothing is added to its result."""
    task, search = state.task, state.search
    in_use = greedy.rows_to_run(search, search.running[:, None] & (search.live.score > -jnp.inf))
    with jax.named_scope("model"):
        output = model.step(state.memory, state.cache, *_model_inputs(task, search, in_use))
        logits, (alignment, ahead) = summary_of(output), _alignment(output, search)

    # A step's attention is known before its token, so it is the same for all continuations.
    live = search.live
    for term in rules.terms:
        step = task.seen_by(term, search.live, search.position, output.attention)
        step = step._replace(alignment=alignment)
        live, _ = live.scored_by(term, *term.before_token(live.term_states[term.name], step))
    overflowed = False if output.overflowed is None else output.overflowed
    stepped = search._replace(
        live=live._replace(length=live.length + 1),
        alignment_ahead=ahead,
        token_peaks=note_peaks(search.token_peaks, logits, in_use),
        overflowed=search.overflowed | (search.running & overflowed),
    )
    with jax.named_scope("propose"):
        listed = getattr(output, "listed", None)
        if listed is None and task.shortlist is not None:
            listed = task.shortlist[:, None]
        new = propose(rules, task, stepped, logits, listed, output.attention, in_use)
    with jax.named_scope("select"):
        selected = _select(rules, task, stepped, greedy.with_spare(new, stepped), output.attention)

    alignments = _with_alignment(state.alignments, alignment, search)
    return state._replace(cache=output.cache, search=selected, alignments=alignments)


def _model_inputs(
    task: Task, search: Search, in_use: Bool[Array, "slot row"]
) -> tuple[Array, Array, Array]:
    """The tokens, parents and positions of `SearchModel.step`."""
    # Idle slots run too. At position 0 they cost the least and hold no room in the cache.
    position = jnp.where(search.running, search.position, 0)
    latest = jnp.take_along_axis(search.live.tokens, position[:, None, None] - 1, axis=2)[..., 0]
    tokens = jnp.where((position[:, None] == 0) | ~in_use, task.start[:, None], latest)
    return tokens, jnp.where(in_use, search.parents, -1), position


def _alignment(output: StepOutput, search: Search) -> tuple[Attention | None, Attention | None]:
    """The whole alignment of the token that each row has read, and the next token's first part."""
    parts = getattr(output, "alignment", None)
    if parts is None or search.alignment_ahead is None:
        return None, search.alignment_ahead
    slot = jnp.arange(len(search.parents))[:, None]
    return search.alignment_ahead[slot, search.parents] + parts[1], parts[0]


def _with_alignment(
    so_far: Float[Array, "slot step row source"] | None, alignment: Attention | None, search: Search
) -> Float[Array, "slot step row source"] | None:
    """Note this step's alignment for each row. A hypothesis knows its row at every step."""
    if so_far is None:
        return None
    assert alignment is not None, "this model reports no alignment"
    step = jnp.where(search.running, search.position, so_far.shape[1])
    return set_at_step(so_far, step, alignment, axis=1)


def _extend(
    rules: Rules, task: Task, search: Search, new: Continuations, attention: Attention | None
) -> Hypotheses:
    """The hypotheses that the continuations make, with the terms' values and new states."""
    parents, now = search.live.take(new.parent), search.position
    attention = None if attention is None else attention[jnp.arange(len(now))[:, None], new.parent]
    children = parents._replace(
        tokens=set_at_step(parents.tokens, now, new.token, axis=2),
        rows=None if parents.rows is None else set_at_step(parents.rows, now, new.parent, axis=2),
        log_prob=parents.log_prob + new.log_prob,
        total=parents.total + new.token_score,
        features={name: v + new.features.get(name, 0) for name, v in parents.features.items()},
    )
    score = new.score
    for term in (term for term in rules.terms if term.acts_after_token):
        step = task.seen_by(term, parents, search.position, attention)
        answer = term.after_token(parents.term_states[term.name], new.token, step)
        children, added = children.scored_by(term, *answer)
        score += new.slope * added
    return children._replace(score=jnp.where(new.score > -jnp.inf, score, -jnp.inf))


def _select(
    rules: Rules, task: Task, search: Search, new: Continuations, attention: Attention | None
) -> Search:
    """Let some continuations go on, keep the best finished ones, and decide whether to stop."""
    position, (slots, beam_size) = search.position, search.finished.score.shape
    slot, at_limit = jnp.arange(slots)[:, None], position + 1 >= task.max_length
    children = _extend(rules, task, search, new, attention)
    parent, token, log_prob = new.parent, new.token, new.log_prob
    if any(term.acts_after_token for term in rules.terms):  # Their values may change the order.
        priorities = rules.strategy.priorities(children.score, children.term_states)
        order = jax.lax.top_k(priorities, priorities.shape[1])[1]
        children = children.take(order)
        parent, token, log_prob = (array[slot, order] for array in (parent, token, log_prob))
    proposals, is_eos = Proposals(children.score, parent, token), jnp.isin(token, rules.eos)
    chosen = rules.strategy.select(search.strategy_state, proposals, is_eos, at_limit)
    chosen = greedy.keeping_spare(chosen, search, token.shape[1])

    live, alive = children.take(chosen.survivors), chosen.scores > -jnp.inf
    surprisal = ordered_sum(jnp.where(alive, -log_prob[slot, chosen.survivors], 0))
    reward = surprisal / jnp.maximum(alive.sum(axis=1), 1)
    search = search._replace(
        step_rewards=set_at_step(search.step_rewards, position, reward, axis=1)
    )

    ended = jax.tree.map(lambda array: array[:, :beam_size], children)
    final = rules.formula.score(as_candidates(task, search, ended))
    both = search.finished.join(ended._replace(score=jnp.where(chosen.finishing, final, -jnp.inf)))
    finished = both.take(jax.lax.top_k(both.score, beam_size)[1])

    def can_improve() -> Bool[Array, " slot"]:
        reachable = rules.formula.best_reachable(as_candidates(task, search, live))
        return reachable.max(axis=1, where=alive, initial=-jnp.inf) > finished.score[:, -1]

    goes_on = alive.any(axis=1) & ~(rules.strategy.is_settled(chosen.state, can_improve) | at_limit)
    overflowed = search.overflowed | (goes_on & (position + 1 == live.tokens.shape[2]))
    saw_nan = new.saw_nan | jnp.isnan(children.score).any(axis=1)
    search = search._replace(
        live=live._replace(score=chosen.scores),
        parents=parent[slot, chosen.survivors],
        finished=finished,
        strategy_state=chosen.state,
        position=position + search.running,
        saw_nan=saw_nan,
        overflowed=overflowed,
        running=goes_on & ~(saw_nan | overflowed),
    )
    return greedy.follow(search, token[slot, chosen.survivors], rules.eos)
