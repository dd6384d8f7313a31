"""One step of the beam search, for every slot at once."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.guard import Guard
from jaxdebias.scoring.stage import Formula
from jaxdebias.search import guard
from jaxdebias.search.controls import LogitsHook, StepContext
from jaxdebias.search.protocol import Cache, Memory, SearchModel, StepOutput
from jaxdebias.search.state import Hypotheses, Search, State, Task
from jaxdebias.search.token_scores import TokenScores, summarize, top_continuations


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Rules:
    """How a search ranks and when it stops."""

    steering: Formula
    guard: Guard | None
    controls: tuple[LogitsHook, ...]
    eos: Int[Array | np.ndarray, " eos"]
    enough_finished: Int[ArrayLike, ""] | None
    """The pool size at which the standard rule may stop. None selects the optimal rule."""
    beam_size: int = dataclasses.field(metadata={"static": True})
    vocab_size: int = dataclasses.field(metadata={"static": True})


class _Continuations(NamedTuple):
    score: Float[Array, "slot pick"]
    parent: Int[Array, "slot pick"]
    token: Int[Array, "slot pick"]
    log_prob: Float[Array, "slot pick"]
    """Of the new token alone, as is `guided`."""
    guided: Float[Array, "slot pick"]


@jax.jit  # So that asking for its shapes and compiling it share one trace.
def model_step(
    model: SearchModel,
    memory: Memory,
    cache: Cache,
    tokens: Int[Array, "slot beam"],
    parents: Int[Array, "slot beam"],
    positions: Int[Array, " slot"],
    live: Bool[Array, "slot beam"],
) -> StepOutput:
    """The model's step, with `TokenScores` for logits. Only the `live` rows' results are read."""
    if hasattr(model, "step_live_rows"):  # Ours skips the other rows, and summarises as it goes.
        return model.step_live_rows(memory, cache, tokens, parents, positions, live)
    output = model.step(memory, cache, tokens, parents, positions)
    return output._replace(logits=summarize(output.logits.astype(jnp.float32)))


def search_step(model: SearchModel, rules: Rules, state: State) -> State:
    task, search = state.task, state.search
    # Idle slots run too. At position 0 they cost the least and hold no room in the cache.
    position = jnp.where(search.running, search.position, 0)
    latest = jnp.take_along_axis(search.live.tokens, position[:, None, None] - 1, axis=2)[..., 0]
    tokens = jnp.where(position[:, None] == 0, task.start[:, None], latest)
    with jax.named_scope("model"):
        alive = search.running[:, None] & (search.live.score > -jnp.inf)
        output = model_step(
            model, state.memory, state.cache, tokens, search.parents, position, alive
        )

    # A step's attention is known before its token, so it is the same for all continuations.
    live = search.live._replace(length=search.live.length + 1)
    if live.coverage is not None:
        live = live._replace(coverage=live.coverage + output.attention)
    stepped = search._replace(live=live)
    if output.overflowed is not None:
        stepped = stepped._replace(overflowed=output.overflowed)
    with jax.named_scope("select"):
        stepped, continuations = _rank(rules, task, stepped, output.logits)
    with jax.named_scope("extend"):
        stepped = _extend(rules, task, stepped, continuations)

    def if_running(new: Array, old: Array) -> Array:
        return jnp.where(jnp.expand_dims(search.running, range(1, new.ndim)), new, old)

    return state._replace(cache=output.cache, search=jax.tree.map(if_running, stepped, search))


def _rank(
    rules: Rules, task: Task, search: Search, own: TokenScores
) -> tuple[Search, _Continuations]:
    """The best continuations of each slot: enough that `beam_size` of them are not EOS."""
    live, alive = search.live, search.live.score > -jnp.inf
    slot = jnp.arange(len(alive))[:, None]
    shortlist = task.shortlist
    if shortlist is not None and rules.controls:  # Controls speak of real token ids.
        everything = jnp.full((*alive.shape, rules.vocab_size), -jnp.inf, jnp.float32)
        own = own._replace(scores=everything.at[slot, :, shortlist].set(own.scores.swapaxes(1, 2)))
        shortlist = None

    normalizer = own.log_sum_exp
    broken = ~jnp.isfinite(normalizer)
    if search.token_peaks is not None:
        peaks = _standardized(own).max(axis=1, where=alive[..., None], initial=-jnp.inf)
        search = search._replace(token_peaks=jnp.maximum(search.token_peaks, peaks))
    guided, shift = own, normalizer
    if rules.controls:
        wanted = (alive & search.running[:, None])[..., None]
        log_probs = jnp.where(wanted, own.scores - normalizer[..., None], 0)
        context = StepContext(live.tokens, search.position, task.source, task.text_mask)
        for control in rules.controls:
            log_probs = control(log_probs, context)
        broken |= ~(log_probs < jnp.inf).all(axis=-1)
        guided, shift = summarize(log_probs), jnp.zeros_like(normalizer)

    # The steering score is affine in the log-probability: one offset and slope for each parent.
    offset, slope = jax.jvp(
        lambda total: rules.steering.score(_candidates(task, search, live._replace(guided=total))),
        (live.guided - shift,),
        (jnp.ones_like(shift),),
    )
    count = (1 + len(rules.eos)) * rules.beam_size
    score, parent, token = top_continuations(
        guided, jnp.where(alive, offset, -jnp.inf), slope, count
    )

    # Inside a forced prefix, the only live row has one continuation, which no control may ban.
    position = search.position[:, None]
    forced, wanted = position < task.prefix_length[:, None], task.prefix[slot, position]
    if shortlist is not None:
        wanted = (shortlist == wanted).argmax(axis=1, keepdims=True).astype(jnp.int32)
    score = jnp.where(forced, jnp.full_like(score, -jnp.inf).at[:, 0].set(0), score)
    parent, token = jnp.where(forced, 0, parent), jnp.where(forced, wanted, token)

    log_prob = own.at(parent, token) - normalizer[slot, parent]
    log_prob = jnp.where(position < task.unscored[:, None], 0, log_prob)
    gain = jnp.where(forced, log_prob, guided.at(parent, token) - shift[slot, parent])
    token = jnp.minimum(token, own.scores.shape[-1] - 1)  # An empty pick may lie in the padding.
    if shortlist is not None:
        token = shortlist[slot, token]
    if rules.guard is not None:  # Only the picks pay, which spares a pass over the vocabulary.
        paid = guard.tolls(rules.guard, task, live.tokens[slot, parent], search.position, token)
        score, gain = score - slope[slot, parent] * paid, gain - paid
    search = search._replace(saw_nan=(broken & alive).any(axis=1))
    return search, _Continuations(score, parent, token, log_prob, gain)


def _standardized(logits: TokenScores) -> Float[Array, "slot beam token"]:
    """A confident step makes all other tokens improbable, but its runners-up still stand out.

    The blocks' maxima give the mean and the spread, which saves two passes over the logits.
    """
    peaks, allowed = logits.peaks, logits.peaks > -jnp.inf
    mean = peaks.mean(axis=-1, keepdims=True, where=allowed)
    return (logits.scores - mean) * (1 / peaks.std(axis=-1, keepdims=True, where=allowed))


def _extend(rules: Rules, task: Task, search: Search, best: _Continuations) -> Search:
    """Move ended continuations to the pool, let the others go on, and decide whether to stop."""
    beam_size, position = rules.beam_size, search.position
    slot = jnp.arange(len(position))
    real = best.score > -jnp.inf
    is_eos = (best.token[..., None] == rules.eos[None, None]).any(axis=-1)
    at_cap = position + 1 >= task.max_length

    parents = _take(search.live, best.parent)
    children = parents._replace(
        tokens=parents.tokens.at[slot, :, position].set(best.token),
        log_prob=parents.log_prob + jnp.where(real, best.log_prob, 0),
        guided=parents.guided + jnp.where(real, best.guided, 0),
    )
    ends = is_eos | at_cap[:, None]
    score, survivors = jax.lax.top_k(jnp.where(is_eos, -jnp.inf, best.score), beam_size)
    live, alive = _take(children, survivors)._replace(score=score), score > -jnp.inf
    surprisal = -best.log_prob[slot[:, None], survivors].sum(axis=1, where=alive)
    reward = surprisal / jnp.maximum(alive.sum(axis=1), 1)
    search = search._replace(step_rewards=search.step_rewards.at[slot, position].set(reward))

    leaders = jax.tree.map(lambda array: array[:, :beam_size], children)
    joins = (real & ends)[:, :beam_size]
    final = rules.steering.score(_candidates(task, search, leaders))
    leaders = leaders._replace(score=jnp.where(joins, final, -jnp.inf))
    pool = jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), search.finished, leaders)
    search = search._replace(
        live=live,
        parents=best.parent[slot[:, None], survivors],
        finished=_take(pool, jax.lax.top_k(pool.score, beam_size)[1]),
        finished_count=search.finished_count + joins.sum(axis=1, dtype=jnp.int32),
        top_has_ended=search.top_has_ended | joins[:, 0],
        position=position + 1,
    )

    if rules.enough_finished is None:
        reachable = rules.steering.best_reachable(_candidates(task, search, live))
        hope = reachable.max(axis=1, where=alive, initial=-jnp.inf)
        settled = hope <= search.finished.score[:, -1]
    else:
        settled = search.top_has_ended & (search.finished_count >= rules.enough_finished)
    failed = search.saw_nan | search.overflowed
    return search._replace(running=alive.any(axis=1) & ~(settled | at_cap | failed))


def _take(hypotheses: Hypotheses, rows: Int[Array, "slot pick"]) -> Hypotheses:
    slot = jnp.arange(len(rows))[:, None]
    return jax.tree.map(lambda array: array[slot, rows], hypotheses)


def _candidates(task: Task, search: Search, hypotheses: Hypotheses) -> Candidates:
    source_length = task.text_mask.sum(axis=1, keepdims=True, dtype=jnp.float32)
    return Candidates(
        log_prob=hypotheses.guided,
        length=hypotheses.length.astype(jnp.float32),
        mask=hypotheses.score > -jnp.inf,
        source_length=jnp.maximum(source_length, 1),
        expected_length=task.expected_length,
        coverage=hypotheses.coverage,
        source_mask=task.text_mask,
        step_rewards=search.step_rewards,
    )
