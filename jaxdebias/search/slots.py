"""The host's side of one batch: feed sentences to free slots, and collect the finished ones."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, cast

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError, is_out_of_memory, warn
from jaxdebias.runtime.compilation import Flattened
from jaxdebias.runtime.shapes import bucket
from jaxdebias.search import programs
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.requests import Found, Request
from jaxdebias.search.state import Rules, Shape, new_task
from jaxdebias.search.terms.term import Coverage

_MOST_HEADROOM = 256
"""Four retries. By then our own cache has a node for every token of every row."""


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
            if overflowed := len(left) - len(delivered):
                shape = _with_more_room(shape, overflowed)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            if shape.slots == 1:
                raise JaxdebiasError(
                    f"out of memory for one sentence at beam {shape.beam_size}. "
                    "Use a narrower beam, a lower maximum length or a smaller number type"
                ) from error
            shape = shape._replace(slots=shape.slots // 2)
            warn(f"out of memory; trying again with {shape.slots} sentences at a time")
        left = [index for index in left if index not in delivered]


def _with_more_room(shape: Shape, sentences: int) -> Shape:
    """Four times the cache for each sentence, in no more memory than before if that can be."""
    if shape.headroom >= _MOST_HEADROOM:
        raise JaxdebiasError(f"the model's cache still overflows at a headroom of {shape.headroom}")
    slots = min(max(shape.slots // 4, 1), bucket(sentences, factor=4))
    return shape._replace(slots=slots, headroom=4 * shape.headroom)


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
        # While there are both sentences and slots left over, the search does not start.
        wanted = 0 if waiting and free else min(shape.refill, len(occupants))
        arrivals = new_task(
            [requests[index] for index in placed.values()], shape.refill, shape, rules
        )
        slots = np.array([*placed, *[shape.slots] * (shape.refill - count)], np.int32)
        inputs = jax.device_put((arrivals, slots, np.int32(wanted)))
        state, report = programs.advance(model, rules, state, *inputs, shape=shape)
        if wanted:
            yield from ready  # The caller works on these while the device runs.
            fetched = jax.device_get(report)
            ended = fetched.slots[:wanted].tolist()
            indices = [occupants.pop(slot) for slot in ended]
            ready = [(i, _found(fetched, row, requests[i])) for row, i in enumerate(indices)]
            free.extend(ended)
    yield from ready


def _found(report: Any, row: int, request: Request) -> Found:
    """Views into a report that is on the host."""
    finished, steps = report.finished, report.position.item(row)
    count = np.count_nonzero(finished.score[row] > -np.inf)
    coverage, text = finished.term_states.get(Coverage.name), request.text
    return Found(
        request=request,
        tokens=finished.tokens[row, :count],
        lengths=finished.length[row, :count],
        log_probs=finished.log_prob[row, :count],
        coverage=None if coverage is None else coverage[row, :count, text.start : text.stop],
        features={
            name.removeprefix("feature:"): state.total[row, :count]
            for name, state in finished.term_states.items()
            if name.startswith("feature:")
        },
        step_rewards=report.step_rewards[row, :steps],
        shortlist=() if report.shortlist is None else report.shortlist[row],
        saw_nan=report.saw_nan.item(row),
        overflowed=report.overflowed.item(row),
    )
