"""The state of a batch of searches. A batch has slots, and each holds one sentence at a time."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError
from jaxdebias.runtime.shapes import pad_rows, row_mask
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.stage import Formula
from jaxdebias.search.bans import Bans
from jaxdebias.search.protocol import Cache, Memory
from jaxdebias.search.requests import Request
from jaxdebias.search.strategies.strategy import Strategy
from jaxdebias.search.terms.coverage import Coverage
from jaxdebias.search.terms.guard import CopyPenalty
from jaxdebias.search.terms.sparse import SparseTerm
from jaxdebias.search.terms.term import Attention, SearchStep, SearchTerm, static


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Rules:
    """How a search scores hypotheses and chooses among them."""

    strategy: Strategy
    formula: Formula
    """Turns a hypothesis's summed token scores, length and coverage into its score."""
    terms: tuple[SearchTerm, ...]
    bans: Bans
    eos: Int[ArrayLike, " eos"]
    features: tuple[str, ...] = static()
    """The terms whose totals stay on each hypothesis, such as the user's."""

    @property
    def vocab_size(self) -> int:
        return np.shape(self.bans.first_step)[0]

    @property
    def has_attention(self) -> bool:
        return any(isinstance(term, Coverage) for term in self.terms)

    @property
    def follows_greedy_path(self) -> bool:
        return any(isinstance(term, CopyPenalty) for term in self.terms)

    @property
    def sparse_term(self) -> SparseTerm | None:
        return next((term for term in self.terms if isinstance(term, SparseTerm)), None)

    @property
    def changes_token_scores(self) -> bool:
        """Whether terms add to the scores of tokens before any is chosen."""
        draws = self.strategy.draws
        return any(t.acts_for_tokens or (t.acts_after_token and draws) for t in self.terms)


class Shape(NamedTuple):
    """The sizes of a batch. Each distinct one is compiled once."""

    slots: int
    beam_size: int
    source_length: int
    steps: int
    shortlist_size: int = 0
    makes_shortlists: bool = False
    aligned: bool = False
    """It keeps each step's alignment."""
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
    to_beat: Float[Array, " slot"]
    shortlist: Int[Array, "slot token"] | None
    term_inputs: dict[str, Any]

    def seen_by(
        self,
        term: SearchTerm | None,
        rows: "Hypotheses",
        position: Int[Array, " slot"],
        attention: Attention | None,
    ) -> SearchStep:
        """What a term, or with None the strategy, may look at."""
        sentences = self.source, self.text_mask, self.number
        inputs = self.to_beat if term is None else self.term_inputs[term.name]
        return SearchStep(
            rows.tokens, position, *sentences, rows.log_prob, rows.total, attention, inputs=inputs
        )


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
    features: dict[str, Float[Array, "slot beam"]]
    rows: Int[Array, "slot beam step"] | None
    """The row that it was at each step, by which its alignment is found."""

    def scored_by(
        self, term: SearchTerm, state: Any, value: ArrayLike
    ) -> tuple["Hypotheses", Float[Array, "slot beam"]]:
        """Take in a term's new state and its value. Also returns what that adds to the total."""
        state = jax.tree.map(
            lambda new, old: jnp.asarray(new, old.dtype), state, self.term_states[term.name]
        )
        value = jnp.broadcast_to(jnp.asarray(value, jnp.float32), self.total.shape)
        features = {n: v + value if n == term.name else v for n, v in self.features.items()}
        states, added = self.term_states | {term.name: state}, term.weight * value
        return self._replace(total=self.total + added, term_states=states, features=features), added

    def join(self, other: "Hypotheses") -> "Hypotheses":
        return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), self, other)

    def take(self, rows: Int[Array, "slot row"]) -> "Hypotheses":
        slot = jnp.arange(len(rows))[:, None]
        return jax.tree.map(lambda array: array[slot, rows], self)


class Search(NamedTuple):
    """How far each slot has come."""

    live: Hypotheses
    parents: Int[Array, "slot beam"]
    greedy_row: Int[Array, " slot"] | None
    """The live row that holds the greedy path, or -1 once that has ended."""
    finished: Hypotheses
    strategy_state: Any
    step_rewards: Float[Array, "slot step"]
    alignment_ahead: Attention | None
    """For each row of the last step, what the heads with no delay saw as it wrote its token."""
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
    alignments: Float[Array, "slot step row source"] | None


def new_task(requests: Sequence[Request], slots: int, shape: Shape, rules: Rules) -> Task:
    """On the host. Slots beyond the requests get an empty one, which never runs."""
    filled = [*requests, *[Request.empty()] * (slots - len(requests))]
    r, wide = Request(*zip(*filled, strict=True)), (slots, shape.source_length)  # type: ignore[arg-type]
    places = np.arange(shape.source_length)[None]
    starts, stops = np.array([(each.text.start, each.text.stop) for each in filled]).T[..., None]
    shortlists = pad_rows(r.shortlist, (slots, shape.shortlist_size), np.int32, filler=-1)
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
        "to_beat": np.array(r.to_beat, np.float32),
        "shortlist": shortlists if shape.shortlist_size else None,
        "term_inputs": {t.name: t.prepare(filled, shape.source_length) for t in rules.terms},
    }
    return Task(**arrays)


def new_search(task: Task, shape: Shape, rules: Rules) -> Search:
    """Searches that hold one empty hypothesis each."""
    slots = len(task.start)
    rows = slots, shape.beam_size + (1 if rules.follows_greedy_path else 0)
    tokens, position = jnp.zeros((*rows, shape.steps), jnp.int32), jnp.zeros(slots, jnp.int32)
    empty = Hypotheses(
        tokens=tokens,
        length=jnp.zeros(rows, jnp.int32),
        log_prob=jnp.zeros(rows, jnp.float32),
        total=jnp.zeros(rows, jnp.float32),
        score=jnp.full(rows, -jnp.inf, jnp.float32),
        term_states={},
        features={name: jnp.zeros(rows, jnp.float32) for name in rules.features},
        rows=tokens if shape.aligned else None,
    )
    attention = (
        jnp.zeros((*rows, shape.source_length), jnp.float32) if rules.has_attention else None
    )
    states = {
        term.name: _first_state(term, task.seen_by(term, empty, position, attention))
        for term in rules.terms
    }
    empty = empty._replace(term_states=states)
    peaks = jnp.full((slots, rules.vocab_size), -jnp.inf, jnp.float32)
    return Search(
        live=empty._replace(score=empty.score.at[:, 0].set(0)),
        parents=jnp.zeros(rows, jnp.int32),
        greedy_row=jnp.zeros(slots, jnp.int32) if rules.follows_greedy_path else None,
        finished=jax.tree.map(lambda array: array[:, : shape.beam_size], empty),
        strategy_state=rules.strategy.start(task.seen_by(None, empty, position, attention)),
        step_rewards=jnp.zeros((slots, shape.steps), jnp.float32),
        alignment_ahead=attention,
        token_peaks=peaks if shape.makes_shortlists else None,
        position=position,
        running=task.max_length > 0,
        occupied=task.max_length > 0,
        saw_nan=jnp.zeros(slots, bool),
        overflowed=jnp.zeros(slots, bool),
    )


def _first_state(term: SearchTerm, step: SearchStep) -> Any:
    state, rows = jax.tree.map(jnp.asarray, term.start(step)), step.log_prob.shape
    if any(array.shape[:2] != rows for array in jax.tree.leaves(state)):
        raise JaxdebiasError(
            f"{term.name}: the arrays of its state must begin with [sentence, row], which here is "
            f"{rows}, but have the shapes {jax.tree.map(jnp.shape, state)}"
        )
    return state


def as_candidates(task: Task, search: Search, hypotheses: Hypotheses) -> Candidates:
    """Hypotheses as a formula reads them."""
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
