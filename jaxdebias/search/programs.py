"""The compiled programs of a search: set up a batch, fill its slots, and run it."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdebias.runtime.compilation import program
from jaxdebias.search.protocol import Memory, SearchModel, ShortlistModel, StepOutput
from jaxdebias.search.state import State, Task, new_search
from jaxdebias.search.step import Rules, model_step, search_step


class Shape(NamedTuple):
    """The sizes of a batch. Each distinct one is compiled once."""

    slots: int
    beam_size: int
    source_length: int
    steps: int
    shortlist_size: int = 0
    scouting: bool = False
    headroom: int = 1

    @property
    def refill(self) -> int:
        """Slots filled at a time: more would leave slots idle, fewer would starve the encoder."""
        return max(1, self.slots // 8)


@program()
def encode(
    model: SearchModel,
    tokens: Int[Array, "sentence source"],
    mask: Bool[Array, "sentence source"],
    shortlist: Int[Array, "sentence token"] | None,
) -> Memory:
    memory = model.encode(tokens, mask)
    if shortlist is None:
        return memory
    assert isinstance(model, ShortlistModel)
    return model.restrict(memory, shortlist)


@program()
def empty_state(model: SearchModel, *, shape: Shape) -> State:
    """A batch whose slots are all idle."""

    def zeros(*trailing: int) -> Int[Array, "slot ..."]:
        return jnp.zeros((shape.slots, *trailing), jnp.int32)

    task = Task(
        source=zeros(shape.source_length),
        text_mask=zeros(shape.source_length).astype(bool),
        start=zeros(),
        prefix=zeros(shape.steps),
        prefix_length=zeros(),
        unscored=zeros(),
        max_length=zeros(),
        expected_length=zeros(1).astype(jnp.float32),
        copy_tolls=zeros(shape.source_length).astype(jnp.float32),
        repeats_allowed=zeros(),
        shortlist=zeros(shape.shortlist_size) if shape.shortlist_size else None,
    )
    some = jax.tree.map(lambda array: array[: shape.refill], task)
    memory = jax.tree.map(
        lambda array: jnp.zeros((shape.slots, *array.shape[1:]), array.dtype),
        encode.jitted.eval_shape(model, some.source, some.text_mask, some.shortlist),
    )
    cache = model.init_cache(
        memory, beam_size=shape.beam_size, steps=shape.steps, headroom=shape.headroom
    )
    rows = zeros(shape.beam_size)
    output = model_step.eval_shape(model, memory, cache, rows, rows, zeros(), rows > 0)
    search = new_search(
        task,
        beam_size=shape.beam_size,
        coverage=output.attention is not None,
        peaks=output.logits.scores.shape[-1] if shape.scouting else None,
    )
    return State(task, memory, cache, search)


@program(donated=0)
def admit(state: State, slots: Int[Array, " sentence"], task: Task, memory: Memory) -> State:
    """Start new sentences in `slots`. A slot number past the end marks a filler."""

    def write(batch: Array, new: Array) -> Array:
        padding = [(0, wide - narrow) for wide, narrow in zip(batch.shape, new.shape, strict=True)]
        return batch.at[slots].set(jnp.pad(new, [(0, 0), *padding[1:]]), mode="drop")

    old = state.search
    search = new_search(
        task,
        beam_size=old.parents.shape[1],
        coverage=old.live.coverage is not None,
        peaks=None if old.token_peaks is None else old.token_peaks.shape[1],
    )
    task, memory, search = jax.tree.map(
        write, (state.task, state.memory, old), (task, memory, search)
    )
    return State(task, memory, state.cache, search)


@program(donated=2)
def advance(model: SearchModel, rules: Rules, state: State, until: Int[Array, ""]) -> State:
    """Search until no more than `until` slots are running."""
    return jax.lax.while_loop(
        lambda state: state.search.running.sum() > until,
        partial(search_step, model, rules),
        state,
    )


def step_shapes(model: SearchModel, source_length: int) -> StepOutput:
    """The shapes of what the model returns for one row, found without running it."""
    state = empty_state.jitted.eval_shape(model, shape=Shape(1, 1, source_length, steps=1))
    rows, positions = state.search.parents, state.search.position
    return jax.eval_shape(type(model).step, model, state.memory, state.cache, rows, rows, positions)
