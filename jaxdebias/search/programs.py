"""The compiled programs of a search: set up a batch, and fill some of its slots and run it."""

import dataclasses
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.runtime.compilation import program
from jaxdebias.search import shortlists
from jaxdebias.search.protocol import Memory, SearchModel, ShortlistModel, StepOutput
from jaxdebias.search.state import Hypotheses, Rules, Shape, State, Task, new_search, new_task
from jaxdebias.search.step import search_step
from jaxdebias.search.terms.coverage import AlignedCoverage, Coverage


class Report(NamedTuple):
    """The results of some finished slots. Nothing else ever leaves the device."""

    slots: Int[Array, " slot"]
    finished: Hypotheses
    coverage: Float[Array, "slot beam source"] | None
    received: Float[Array, "slot beam source"] | None
    alignment: Float[Array, "slot beam step source"] | None
    greedy: Int[Array, "slot step"] | None
    step_rewards: Float[Array, "slot step"]
    position: Int[Array, " slot"]
    saw_nan: Bool[Array, " slot"]
    overflowed: Bool[Array, " slot"]
    shortlist: Int[Array, "slot token"] | None
    proven: Bool[Array, " slot"] | None


def fitted(rules: Rules, shape: Shape) -> Rules:
    """Where several steps run between checks, nothing within a step should wait for the host."""
    if shape.steps_per_check == 1:
        return rules
    return dataclasses.replace(rules, bans=rules.bans.left_out_if_empty())


@jax.jit  # So that asking for its shapes and compiling it share one trace.
def encode(model: SearchModel, task: Task) -> Memory:
    memory = model.encode(task.source, task.source_mask)
    if task.shortlist is None:
        return memory
    assert isinstance(model, ShortlistModel)
    return model.restrict(memory, task.shortlist)


@program()
def empty_state(model: SearchModel, rules: Rules, *, shape: Shape) -> State:
    """A batch whose slots are all idle."""
    few = new_task([], shape.refill, shape, rules)
    task, memory = jax.tree.map(
        lambda array: jnp.zeros((shape.slots, *array.shape[1:]), array.dtype),
        (few, encode.eval_shape(model, few)),
    )
    search = new_search(task, shape, rules)
    rows = search.parents.shape[1]
    cache = model.init_cache(memory, beam_size=rows, steps=shape.steps, headroom=shape.headroom)
    alignments = jnp.zeros((shape.slots, shape.steps, rows, shape.source_length), jnp.float32)
    return State(task, memory, cache, search, alignments if shape.aligned else None)


@program(donated=2)
def advance(
    model: SearchModel,
    rules: Rules,
    state: State,
    arrivals: Task,
    slots: Int[Array, " arrival"],
    wanted: Int[Array, ""],
    *,
    shape: Shape,
) -> tuple[State, Report]:
    """Start `arrivals` in `slots`, search until `wanted` slots have finished, and report those.

    A slot number past the end marks a filler.
    """
    state = _with_arrivals(state, arrivals, encode(model, arrivals), slots, rules, shape)

    def steps(state: State) -> State:
        step = partial(search_step, model, rules)
        if shape.steps_per_check == 1:
            return step(state)
        return jax.lax.fori_loop(0, shape.steps_per_check, lambda _, state: step(state), state)

    return _report(
        jax.lax.while_loop(lambda s: _ended(s).sum() < wanted, steps, state), rules, wanted, shape
    )


def _with_arrivals(
    state: State,
    arrivals: Task,
    memory: Memory,
    slots: Int[Array, " arrival"],
    rules: Rules,
    shape: Shape,
) -> State:
    matches = jnp.arange(shape.slots)[:, None] == slots[None]
    is_new, arrival = matches.any(axis=1), matches.argmax(axis=1)

    def replaced(old: Array, new: Array) -> Array:
        new = jnp.take(new, arrival, axis=0, mode="clip")
        return jnp.where(jnp.expand_dims(is_new, range(1, old.ndim)), new, old)

    def overwritten(old: Array, new: Array) -> Array:
        """Slower to compile, but it leaves the other slots of a large array untouched."""
        return old.at[slots].set(new, mode="drop", wrap_negative_indices=False)

    # A finished row with no score is never read, so the rest of it may stay as it is.
    old, new = state.search, new_search(arrivals, shape, rules)
    search = jax.tree.map(replaced, *(s._replace(finished=None) for s in (old, new)))  # type: ignore[arg-type]
    scores = replaced(old.finished.score, new.finished.score)
    return state._replace(
        task=jax.tree.map(replaced, state.task, arrivals),
        memory=jax.tree.map(overwritten, state.memory, memory),
        search=search._replace(finished=old.finished._replace(score=scores)),
    )


def _ended(state: State) -> Bool[Array, " slot"]:
    return state.search.occupied & ~state.search.running


def _report(
    state: State, rules: Rules, wanted: Int[Array, ""], shape: Shape
) -> tuple[State, Report]:
    (slots,) = jnp.nonzero(_ended(state), size=shape.refill, fill_value=shape.slots)
    slots = jnp.where(jnp.arange(shape.refill) < wanted, slots, shape.slots)
    task, search = jax.tree.map(lambda array: array[slots], (state.task, state.search))
    peaks, alignment = search.token_peaks, None
    if state.alignments is not None:
        step = jnp.arange(shape.steps)[None, None]
        alignment = state.alignments[slots[:, None, None], step, search.finished.rows]
    report = Report(
        slots,
        search.finished._replace(term_states={}, rows=None),
        search.finished.term_states.get(Coverage.name),
        search.finished.term_states.get(AlignedCoverage.name),
        alignment,
        None if search.greedy_row is None else search.live.tokens[:, -1],
        search.step_rewards,
        search.position,
        search.saw_nan,
        search.overflowed,
        None if peaks is None else shortlists.choose(peaks, task, rules.eos),
        rules.strategy.is_proven(search.strategy_state),
    )
    occupied = state.search.occupied.at[slots].set(False, mode="drop")
    return state._replace(search=state.search._replace(occupied=occupied)), report


def step_shapes(model: SearchModel, source_length: int) -> StepOutput:
    """The shapes of what the model returns for one row, found without running it."""

    def first_step(model: SearchModel) -> StepOutput:
        source, row = jnp.zeros((1, source_length), jnp.int32), jnp.zeros((1, 1), jnp.int32)
        memory = model.encode(source, source == 0)
        cache = model.init_cache(memory, beam_size=1, steps=1, headroom=1)
        return model.step(memory, cache, row, row, row[0])

    return jax.eval_shape(first_step, model)
