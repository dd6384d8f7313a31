"""The host's side of one batch: feed sentences to free slots, and collect the finished ones."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, cast

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.runtime.compilation import Flattened
from jaxdebias.search import programs
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.requests import Found, Request
from jaxdebias.search.state import Rules, Shape, new_task
from jaxdebias.search.terms import Coverage


def run_with_retries(
    model: SearchModel, rules: Rules, requests: Sequence[Request], shape: Shape
) -> Iterator[tuple[int, Found]]:
    """`run_batch`, repeated for the sentences that ran out of cache or of memory."""
    left = list(range(len(requests)))
    while left:
        delivered = set()
        try:
            for place, found in run_batch(model, rules, [requests[i] for i in left], shape):
                if not found.overflowed:
                    delivered.add(left[place])
                    yield left[place], found
            shape = shape._replace(slots=1, headroom=4 * shape.headroom)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            if shape.slots == 1:
                raise JaxdebiasError(
                    f"out of memory for one sentence at beam {shape.beam_size}. "
                    "Use a narrower beam, a lower maximum length or a smaller number type"
                ) from error
            shape = shape._replace(slots=shape.slots // 2)
            warn(f"out of memory; trying again with {shape.slots} sentences at a time")
        left = [index for index in left if index not in delivered]


def run_batch(
    model: SearchModel, rules: Rules, requests: Sequence[Request], shape: Shape
) -> Iterator[tuple[int, Found]]:
    """Yield each request's index and result, in the order in which they finish."""
    model = cast(SearchModel, Flattened(model))
    state = programs.empty_state(model, rules, shape=shape)
    waiting, free = deque(range(len(requests))), deque(range(shape.slots))
    occupants: dict[int, int] = {}
    ready: list[tuple[int, Found]] = []
    while waiting or occupants:
        count = min(shape.refill, len(waiting), len(free))
        placed = {free.popleft(): waiting.popleft() for _ in range(count)}
        occupants |= placed
        filling = waiting and len(free) >= min(shape.refill, len(waiting))
        until = (shape.slots if waiting else len(occupants)) - (0 if filling else shape.refill)
        arrivals = new_task(
            [requests[index] for index in placed.values()], shape.refill, shape, rules
        )
        slots = np.array([*placed, *[shape.slots] * (shape.refill - count)], np.int32)
        inputs = jax.device_put((arrivals, slots, np.int32(max(until, 0))))
        state = programs.advance(model, rules, state, *inputs, shape=shape)
        if filling:
            continue
        yield from ready  # The caller works on these while the device runs.

        search = jax.device_get(state.search)
        done = [slot for slot in occupants if not search.running[slot]]
        ready = [(occupants[s], _collect(search, s, requests[occupants.pop(s)])) for s in done]
        free.extend(done)
    yield from ready


def _collect(search: Any, slot: int, request: Request) -> Found:
    finished, steps = search.finished, search.position[slot]
    rows, coverage = finished.score[slot] > -np.inf, finished.term_states.get(Coverage.name)
    text = slice(request.text.start, request.text.stop)
    return Found(
        request=request,
        tokens=finished.tokens[slot, rows, :steps],
        lengths=finished.length[slot, rows],
        log_probs=finished.log_prob[slot, rows],
        coverage=None if coverage is None else coverage[slot, rows, text],
        step_rewards=search.step_rewards[slot, :steps].copy(),
        token_peaks=None if search.token_peaks is None else search.token_peaks[slot].copy(),
        saw_nan=bool(search.saw_nan[slot]),
        overflowed=bool(search.overflowed[slot]),
    )
