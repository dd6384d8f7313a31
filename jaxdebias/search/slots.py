"""The host's side of one batch: feed sentences to free slots, and collect the finished ones."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxdebias.runtime.compilation import Flattened
from jaxdebias.runtime.shapes import fine_bucket, pad_rows, row_mask
from jaxdebias.scoring.guard import repeats_allowed
from jaxdebias.search import programs
from jaxdebias.search.programs import Shape
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.state import Search, State, Task
from jaxdebias.search.step import Rules

SHORTEST_SOURCE = 32
"""Sources are padded to at least this. Below it, reading the weights takes all the time."""


@dataclass(frozen=True)
class Request:
    """One sentence to search."""

    source: Sequence[int]
    text: range
    """Where in `source` the text lies, between task prefix, language tag and EOS."""
    start: int
    max_length: int
    prefix: Sequence[int] = ()
    unscored: int = 0
    expected_length: float = 0.0
    shortlist: Sequence[int] = ()
    copy_tolls: Sequence[float] = ()


@dataclass(frozen=True)
class Found:
    """The hypotheses of one sentence, best first by the search's score."""

    tokens: list[list[int]]
    log_probs: Float[np.ndarray, " hypothesis"]
    coverage: Float[np.ndarray, "hypothesis text"] | None
    step_rewards: Float[np.ndarray, " step"]
    token_peaks: Float[np.ndarray, " token"] | None
    saw_nan: bool
    overflowed: bool


def run_batch(
    model: SearchModel, rules: Rules, requests: Sequence[Request], shape: Shape
) -> Iterator[tuple[int, Found]]:
    """Yield each request's index and result, in the order in which they finish."""
    model = cast(SearchModel, Flattened(model))
    state = programs.empty_state(model, shape=shape)
    waiting, free = deque(range(len(requests))), deque(range(shape.slots))
    occupants: dict[int, int] = {}
    ready: list[tuple[int, Found]] = []
    while waiting or occupants:
        while waiting and len(free) >= (count := min(shape.refill, len(waiting))):
            placed = {free.popleft(): waiting.popleft() for _ in range(count)}
            state = _admit(model, state, shape, {s: requests[i] for s, i in placed.items()})
            occupants |= placed
        until = shape.slots - shape.refill if waiting else len(occupants) - shape.refill
        state = programs.advance(model, rules, state, jax.device_put(np.int32(max(until, 0))))
        yield from ready  # The caller works on these while the device runs.

        search = jax.device_get(state.search._replace(live=None))
        done = [slot for slot in occupants if not search.running[slot]]
        ready = [(occupants[s], _collect(search, s, requests[occupants.pop(s)])) for s in done]
        free.extend(done)
    yield from ready


def _admit(model: SearchModel, state: State, shape: Shape, placed: dict[int, Request]) -> State:
    requests, count = list(placed.values()), shape.refill
    sources = [request.source for request in requests]

    def column(values: Sequence[int], filler: int = 0) -> Int[np.ndarray, " sentence"]:
        return np.array([*values, *[filler] * (count - len(values))], np.int32)

    wide = (count, shape.source_length)
    shortlists = pad_rows([r.shortlist for r in requests], (count, shape.shortlist_size), np.int32)
    arrays = {
        "source": pad_rows(sources, wide, np.int32),
        "text_mask": pad_rows(
            [np.arange(r.text.stop) >= r.text.start for r in requests], wide, bool
        ),
        "start": column([r.start for r in requests]),
        "prefix": pad_rows([r.prefix for r in requests], (count, shape.steps), np.int32),
        "prefix_length": column([len(r.prefix) for r in requests]),
        "unscored": column([r.unscored for r in requests]),
        "max_length": column([r.max_length for r in requests]),
        "expected_length": pad_rows(
            [[r.expected_length] for r in requests], (count, 1), np.float32
        ),
        "copy_tolls": pad_rows([r.copy_tolls for r in requests], wide, np.float32),
        "repeats_allowed": column([repeats_allowed(source) for source in sources]),
        "shortlist": shortlists if shape.shortlist_size else None,
    }
    # The encoder's cost grows with its padding, so it gets a tighter shape than the batch has.
    narrow = (count, min(fine_bucket(max(map(len, sources)), SHORTEST_SOURCE), shape.source_length))
    tokens, mask = pad_rows(sources, narrow, np.int32), row_mask(sources, narrow)
    slots = column(list(placed), filler=shape.slots)
    arrays, tokens, mask, slots = jax.device_put((arrays, tokens, mask, slots))
    task = Task(**arrays)
    return programs.admit(state, slots, task, programs.encode(model, tokens, mask, task.shortlist))


def _collect(search: Search, slot: int, request: Request) -> Found:
    mine = jax.tree.map(lambda array: array[slot].copy(), search)
    pool = jax.tree.map(lambda array: array[mine.finished.score > -np.inf], mine.finished)
    text = slice(request.text.start, request.text.stop)
    return Found(
        tokens=[row[:n].tolist() for row, n in zip(pool.tokens, pool.length, strict=True)],
        log_probs=pool.log_prob,
        coverage=None if pool.coverage is None else pool.coverage[:, text],
        step_rewards=mine.step_rewards[: mine.position],
        token_peaks=mine.token_peaks,
        saw_nan=bool(mine.saw_nan),
        overflowed=bool(mine.overflowed),
    )
