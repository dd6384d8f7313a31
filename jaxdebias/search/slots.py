"""The host's side of one batch: feed sentences to free slots, and collect the finished ones."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, cast

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError, is_out_of_memory, warn
from jaxdebias.runtime.compilation import Flattened
from jaxdebias.runtime.devices import memory_advice
from jaxdebias.runtime.shapes import bucket
from jaxdebias.search import programs
from jaxdebias.search.options import MAX_LENGTH
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.requests import Found, Request
from jaxdebias.search.state import Rules, Shape, new_task
from jaxdebias.search.terms.fuzzy_votes import FuzzyVotes

Finished: TypeAlias = list[tuple[int, Found]]
"""Some results, each with the key of its request."""

_MOST_HEADROOM = 256
"""Four retries. By then our own cache has a node for every token of every row."""


def run_with_retries(
    model: SearchModel, rules: Rules, requests: Mapping[int, Request], shape: Shape
) -> Iterator[Finished]:
    """`run_batch`, repeated for the sentences that ran out of steps, of cache or of memory."""
    left = dict(requests)
    while left:
        try:
            overflowed = []
            for finished in run_batch(model, rules, dict(left), shape):
                overflowed += [found for _, found in finished if found.overflowed]
                whole = [(index, found) for index, found in finished if not found.overflowed]
                for index, _ in whole:
                    del left[index]
                yield whole
            if overflowed:
                shape = _with_more_room(shape, overflowed)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            if shape.slots == 1:
                raise JaxdebiasError(
                    f"out of memory for one sentence at beam {shape.beam_size}. Use a narrower "
                    f"beam, a lower maximum length or a smaller dtype{memory_advice()}"
                ) from error
            shape = shape._replace(slots=shape.slots // 2)
            warn(f"out of memory; trying again with {shape.slots} sentences at a time")


def _with_more_room(shape: Shape, overflowed: Sequence[Found]) -> Shape:
    """Four times the steps or the cache for each sentence, in about as much memory as before."""
    slots = min(max(shape.slots // 4, 1), bucket(len(overflowed), factor=4))
    if any(
        len(found.step_rewards) == shape.steps < found.request.max_length for found in overflowed
    ):
        return shape._replace(slots=slots, steps=min(4 * shape.steps, MAX_LENGTH))
    if shape.headroom >= _MOST_HEADROOM:
        raise JaxdebiasError(f"the model's cache still overflows at a headroom of {shape.headroom}")
    return shape._replace(slots=slots, headroom=4 * shape.headroom)


def run_batch(
    model: SearchModel, rules: Rules, requests: Mapping[int, Request], shape: Shape
) -> Iterator[Finished]:
    """Yield the results of a few requests at a time, in the order in which they finish."""
    model = cast(SearchModel, Flattened(model))
    rules = jax.device_put(programs.fitted(rules, shape))
    state = programs.empty_state(model, rules, shape=shape)
    waiting, free = deque(requests), deque(range(shape.slots))
    occupants: dict[int, int] = {}
    ready: Finished = []
    while waiting or occupants:
        count = min(shape.refill, len(waiting), len(free))
        placed = {free.popleft(): waiting.popleft() for _ in range(count)}
        occupants |= placed
        # While there are both sentences and slots left over, the search does not start.
        wanted = 0 if waiting and free else min(shape.refill, len(occupants))
        arrivals = new_task([requests[i] for i in placed.values()], shape.refill, shape, rules)
        slots = np.array([*placed, *[shape.slots] * (shape.refill - count)], np.int32)
        if jax.tree.leaves(arrivals.term_inputs):
            arrivals = arrivals._replace(term_inputs=jax.device_put(arrivals.term_inputs))
        # A compiled call uploads these small arrays ten times as fast as `device_put` does.
        with jax.transfer_guard_host_to_device("allow"):
            inputs: Any = arrivals, slots, np.array(wanted, np.int32)
            state, report = programs.advance(model, rules, state, *inputs, shape=shape)
        if wanted:
            yield ready  # The caller works on these while the device runs.
            fetched = _on_host(report)
            ended = fetched.slots[:wanted].tolist()
            indices = [occupants.pop(slot) for slot in ended]
            ready = list(
                zip(indices, _found(fetched, map(requests.__getitem__, indices)), strict=True)
            )
            free.extend(ended)
    yield ready


def _on_host(report: programs.Report) -> Any:
    """A CPU's arrays are there already, and viewing them is quicker than `device_get` is."""
    is_on_cpu = next(iter(report.slots.devices())).platform == "cpu"
    return jax.tree.map(np.asarray, report) if is_on_cpu else jax.device_get(report)


def _found(report: Any, requests: Iterable[Request]) -> Iterator[Found]:
    """Each request's result, as views into a report that is on the host."""
    finished = report.finished
    counts = np.count_nonzero(finished.score > -np.inf, axis=1).tolist()
    for row, request in enumerate(requests):
        mine, steps = (row, slice(counts[row])), report.position.item(row)
        text = slice(request.text.start, request.text.stop)
        greedy = None if report.greedy is None else report.greedy[row, :steps]
        features = {name: totals[mine] for name, totals in finished.features.items()}
        yield Found(
            request=request,
            tokens=finished.tokens[mine][:, :steps],
            lengths=finished.length[mine],
            log_probs=finished.log_prob[mine],
            coverage=None if report.coverage is None else report.coverage[mine][:, text],
            received=None if report.received is None else report.received[mine][:, text],
            memory_gains=features.pop(FuzzyVotes.name, None),
            features=features,
            alignment=report.alignment[mine][:, :steps, text] if request.aligned else None,
            greedy=None if greedy is None else greedy[greedy >= 0].tolist(),
            step_rewards=report.step_rewards[row, :steps],
            shortlist=() if report.shortlist is None else report.shortlist[row],
            saw_nan=report.saw_nan.item(row),
            overflowed=report.overflowed.item(row),
            proven=None if report.proven is None else report.proven.item(row),
        )
