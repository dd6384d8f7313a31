"""The state of a batch of searches. A batch has slots, and each holds one sentence at a time."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.search.protocol import Cache, Memory


class Task(NamedTuple):
    """What stays fixed while a slot works on a sentence."""

    source: Int[Array, "slot source"]
    text_mask: Bool[Array, "slot source"]
    """Which source tokens are text, as against task prefix, language tag, EOS and padding."""
    start: Int[Array, " slot"]
    prefix: Int[Array, "slot step"]
    prefix_length: Int[Array, " slot"]
    unscored: Int[Array, " slot"]
    """How much of the prefix the model itself forces. That part has probability 1."""
    max_length: Int[Array, " slot"]
    expected_length: Float[Array, "slot 1"]
    copy_tolls: Float[Array, "slot source"]
    repeats_allowed: Int[Array, " slot"]
    shortlist: Int[Array, "slot token"] | None


class Hypotheses(NamedTuple):
    """Rows, best first. An empty row has a `score` of minus infinity."""

    tokens: Int[Array, "slot beam step"]
    length: Int[Array, "slot beam"]
    log_prob: Float[Array, "slot beam"]
    """The model's own, whatever steers the search."""
    guided: Float[Array, "slot beam"]
    """The sum of token scores after the controls, which the steering stage sees in its place."""
    score: Float[Array, "slot beam"]
    coverage: Float[Array, "slot beam source"] | None


class Search(NamedTuple):
    """How far each slot has come."""

    live: Hypotheses
    parents: Int[Array, "slot beam"]
    finished: Hypotheses
    finished_count: Int[Array, " slot"]
    """All that ever joined the pool, of which `finished` keeps the best."""
    top_has_ended: Bool[Array, " slot"]
    step_rewards: Float[Array, "slot step"]
    token_peaks: Float[Array, "slot token"] | None
    """Each token's best standardised logit so far, kept when scouting for a shortlist."""
    position: Int[Array, " slot"]
    running: Bool[Array, " slot"]
    saw_nan: Bool[Array, " slot"]
    overflowed: Bool[Array, " slot"]


class State(NamedTuple):
    task: Task
    memory: Memory
    cache: Cache
    search: Search


def new_search(task: Task, *, beam_size: int, coverage: bool, peaks: int | None) -> Search:
    """Searches that hold one empty hypothesis each. `peaks` is the vocabulary size, if scouting."""
    slots, steps = task.prefix.shape
    rows = (slots, beam_size)
    empty = Hypotheses(
        tokens=jnp.zeros((*rows, steps), jnp.int32),
        length=jnp.zeros(rows, jnp.int32),
        log_prob=jnp.zeros(rows, jnp.float32),
        guided=jnp.zeros(rows, jnp.float32),
        score=jnp.full(rows, -jnp.inf, jnp.float32),
        coverage=jnp.zeros((*rows, task.source.shape[1]), jnp.float32) if coverage else None,
    )
    no = jnp.zeros(slots, bool)
    return Search(
        live=empty._replace(score=empty.score.at[:, 0].set(0)),
        parents=jnp.zeros(rows, jnp.int32),
        finished=empty,
        finished_count=jnp.zeros(slots, jnp.int32),
        top_has_ended=no,
        step_rewards=jnp.zeros((slots, steps), jnp.float32),
        token_peaks=jnp.full((slots, peaks), -jnp.inf, jnp.float32) if peaks else None,
        position=jnp.zeros(slots, jnp.int32),
        running=task.max_length > 0,
        saw_nan=no,
        overflowed=no,
    )
