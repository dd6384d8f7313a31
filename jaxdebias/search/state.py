"""The state of a batch of searches. A batch has slots, and each holds one sentence at a time."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.runtime.shapes import pad_rows, row_mask
from jaxdebias.scoring.stage import Formula
from jaxdebias.search.protocol import Cache, Memory
from jaxdebias.search.requests import Request
from jaxdebias.search.strategies.strategy import Strategy
from jaxdebias.search.terms.term import Term, TermContext, static


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Rules:
    """How a search scores hypotheses and chooses among them."""

    strategy: Strategy
    formula: Formula
    """Turns a hypothesis's summed token scores, length and coverage into its score."""
    terms: tuple[Term, ...]
    eos: Int[ArrayLike, " eos"]
    vocab_size: int = static()

    @property
    def needs_greedy_output(self) -> bool:
        return self.formula.needs_greedy_length or any(t.needs_greedy_output for t in self.terms)


class Shape(NamedTuple):
    """The sizes of a batch. Each distinct one is compiled once."""

    slots: int
    beam_size: int
    source_length: int
    steps: int
    shortlist_size: int = 0
    makes_shortlists: bool = False
    headroom: int = 1
    """A factor on the size of the model's cache."""
    steps_per_check: int = 1
    """Steps between checks for finished slots. On a GPU, each check waits for the host."""

    @property
    def refill(self) -> int:
        """Slots filled at a time: more would leave slots idle, fewer would starve the encoder."""
        return max(1, self.slots // 8)


class Task(NamedTuple):
    """The slots' requests as arrays. They stay fixed while a slot works on its sentence."""

    source: Int[Array, "slot source"]
    source_mask: Bool[Array, "slot source"]
    text_mask: Bool[Array, "slot source"]
    number: Int[Array, " slot"]
    start: Int[Array, " slot"]
    prefix: Int[Array, "slot step"]
    prefix_length: Int[Array, " slot"]
    unscored: Int[Array, " slot"]
    max_length: Int[Array, " slot"]
    expected_length: Float[Array, "slot 1"]
    shortlist: Int[Array, "slot token"] | None
    term_inputs: dict[str, Any]

    def context(self, term: Term | None, rows: "Hypotheses", position: Array) -> TermContext:
        sentences = self.source, self.text_mask, self.number
        inputs = None if term is None else self.term_inputs[term.name]
        return TermContext(rows.tokens, position, *sentences, rows.log_prob, rows.total, inputs)


class Hypotheses(NamedTuple):
    """Rows, best first. An empty row has a `score` of minus infinity."""

    tokens: Int[Array, "slot beam step"]
    length: Int[Array, "slot beam"]
    log_prob: Float[Array, "slot beam"]
    """The model's own, whatever steers the search."""
    total: Float[Array, "slot beam"]
    """The log-probability plus all that the terms have added. The formula sees this."""
    score: Float[Array, "slot beam"]
    term_states: dict[str, Any]

    def take(self, rows: Int[Array, "slot row"]) -> "Hypotheses":
        slot = jnp.arange(len(rows))[:, None]
        return jax.tree.map(lambda array: array[slot, rows], self)


class Search(NamedTuple):
    """How far each slot has come."""

    live: Hypotheses
    parents: Int[Array, "slot beam"]
    finished: Hypotheses
    strategy_state: Any
    step_rewards: Float[Array, "slot step"]
    token_peaks: Float[Array, "slot token"] | None
    """How far each token has ever stood out. A shortlist is made of those that did most."""
    position: Int[Array, " slot"]
    running: Bool[Array, " slot"]
    occupied: Bool[Array, " slot"]
    """It is running, or its result has not yet been reported."""
    saw_nan: Bool[Array, " slot"]
    overflowed: Bool[Array, " slot"]


class State(NamedTuple):
    task: Task
    memory: Memory
    cache: Cache
    search: Search


def new_task(requests: Sequence[Request], slots: int, shape: Shape, rules: Rules) -> Task:
    """On the host. Slots beyond the requests get an empty one, which never runs."""
    filled = [*requests, *[Request((), range(0), 0, max_length=0)] * (slots - len(requests))]
    r, wide = Request(*zip(*filled, strict=True)), (slots, shape.source_length)  # type: ignore[arg-type]
    places = np.arange(shape.source_length)[None]
    starts, stops = np.array([(each.text.start, each.text.stop) for each in filled]).T[..., None]
    shortlists = pad_rows(r.shortlist, (slots, shape.shortlist_size), np.int32)
    arrays: dict[str, Any] = {
        "source": pad_rows(r.source, wide, np.int32),
        "source_mask": row_mask(r.source, wide),
        "text_mask": (places >= starts) & (places < stops),
        "number": np.array(r.number, np.int32),
        "start": np.array(r.start, np.int32),
        "prefix": pad_rows(r.prefix, (slots, shape.steps), np.int32),
        "prefix_length": np.array([len(each.prefix) for each in filled], np.int32),
        "unscored": np.array(r.unscored, np.int32),
        "max_length": np.array(r.max_length, np.int32),
        "expected_length": np.array(r.expected_length, np.float32)[:, None],
        "shortlist": shortlists if shape.shortlist_size else None,
        "term_inputs": {t.name: t.prepare(filled, shape.source_length) for t in rules.terms},
    }
    return Task(**arrays)


def new_search(task: Task, shape: Shape, rules: Rules) -> Search:
    """Searches that hold one empty hypothesis each."""
    slots, rows = len(task.start), (len(task.start), shape.beam_size)
    tokens, position = jnp.zeros((*rows, shape.steps), jnp.int32), jnp.zeros(slots, jnp.int32)
    empty = Hypotheses(
        tokens=tokens,
        length=jnp.zeros(rows, jnp.int32),
        log_prob=jnp.zeros(rows, jnp.float32),
        total=jnp.zeros(rows, jnp.float32),
        score=jnp.full(rows, -jnp.inf, jnp.float32),
        term_states={},
    )
    states = {term.name: term.start(task.context(term, empty, position)) for term in rules.terms}
    empty = empty._replace(term_states=states)
    peaks = jnp.full((slots, rules.vocab_size), -jnp.inf, jnp.float32)
    return Search(
        live=empty._replace(score=empty.score.at[:, 0].set(0)),
        parents=jnp.zeros(rows, jnp.int32),
        finished=empty,
        strategy_state=rules.strategy.start(task.context(None, empty, position)),
        step_rewards=jnp.zeros((slots, shape.steps), jnp.float32),
        token_peaks=peaks if shape.makes_shortlists else None,
        position=position,
        running=task.max_length > 0,
        occupied=task.max_length > 0,
        saw_nan=jnp.zeros(slots, bool),
        overflowed=jnp.zeros(slots, bool),
    )
