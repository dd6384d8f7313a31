"""How a list of sentences is cut into batches, and how large those are on these devices."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxdebias.runtime.compilation import Flattened
from jaxdebias.runtime.devices import usable_cores
from jaxdebias.runtime.shapes import bucket, round_up
from jaxdebias.search import programs, shortlists
from jaxdebias.search.options import SearchOptions, default_max_length
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.requests import Request
from jaxdebias.search.state import Rules, Shape
from jaxdebias.search.token_scores import BLOCK

SHORTEST_SOURCE = 32
"""Sources are padded to at least this. Below it, reading the weights takes all the time."""
_LISTED_FOR_TOKEN = 48
"""A lexical shortlist has about 35 tokens for each token of its source."""
_SMALL_CALL = 32
"""A call with up to this many sentences is padded to fewer, larger shapes."""
_MANY_STEPS = 400
"""A batch gets more steps than these only as far as its length limits call for them."""
_UNKNOWN_SPARE = 2**32
"""Bytes beside the weights, on a device that reports no size. A batch that fails is halved."""
_REFILLS = 8
"""Sentences for each slot of a batch. Slots idle only while a batch drains."""
_BATCHES_IN_WINDOW = 4
"""For each worker. Workers idle only while a window drains."""


class Capacity(NamedTuple):
    """What some devices can run at once."""

    workers: list[jax.Device]
    """The device of each thread that runs batches."""
    rows: int
    """The rows of a batch at which its matrix products reach full speed."""
    bytes_per_worker: int
    steps_per_check: int = 1


class Batch(NamedTuple):
    indices: list[int]
    shape: Shape
    greedy_shape: Shape | None = None
    """Of the greedy pass, if the fast mode needs shortlists or the formula a length."""


def capacity_of(
    devices: Sequence[jax.Device], memory_budget: int | None = None, weights: int = 0
) -> Capacity:
    """`weights` is the bytes that the model takes on each device."""
    if devices[0].platform == "cpu":
        # Much of a step runs on one core whatever XLA is given, so each core gets its own worker.
        each = max(1, min(usable_cores(), 16) // len(devices))
        return Capacity([*devices] * each, 128, memory_budget // each if memory_budget else 2**30)
    # The limit, and not what is free just now, so that a resumed run makes the same batches.
    limits = [(device.memory_stats() or {}).get("bytes_limit") for device in devices]
    spare = _UNKNOWN_SPARE if None in limits else max(min(filter(None, limits)) - weights, 0)
    return accelerator_capacity(devices, memory_budget or spare // 2)


def accelerator_capacity(devices: Sequence[jax.Device], budget: int) -> Capacity:
    """With two workers, one keeps the device busy while the host serves the other."""
    return Capacity([*devices] * 2, 4096, budget // 2, steps_per_check=4)


def window_size(capacity: Capacity, options: SearchOptions) -> int:
    """The lines to sort and search together."""
    sentences = _most_slots(capacity, options) * _REFILLS * _BATCHES_IN_WINDOW
    return max(min(sentences, 32 * capacity.rows), 128) * len(capacity.workers)


class Planner(NamedTuple):
    """Plans the batches of requests that share one compiled program."""

    model: SearchModel
    rules: Rules
    capacity: Capacity
    options: SearchOptions
    makes_shortlists: bool = False
    """Whether a greedy pass makes each sentence a shortlist."""

    def plan(self, requests: Mapping[int, Request]) -> list[Batch]:
        """Batches of similar sentences and equal work, longest first, the same on every run."""
        most = _most_slots(self.capacity, self.options)
        size = most * _REFILLS if most > 1 else 1
        if self._has_greedy_pass:
            size = max(size, 2 * _REFILLS)  # A greedy pass for few sentences is wasteful.
        return [
            Batch(share, *self.shapes([requests[index] for index in share], len(requests)))
            for share in _equal_shares(requests, size, len(self.capacity.workers))
        ]

    def shapes(self, members: Sequence[Request], in_call: int) -> tuple[Shape, Shape | None]:
        """The shapes of the search and of its greedy pass, for some of `in_call` sentences."""
        # In a small call, compiling another shape would cost more than the padding does.
        ladder = (2 * SHORTEST_SOURCE, 4) if in_call <= _SMALL_CALL else (SHORTEST_SOURCE, 2)
        source_length = bucket(max(len(request.source) for request in members), *ladder)
        steps = _steps(members, source_length, self.options)
        greedy = Shape(1, 1, source_length, steps, steps_per_check=self.capacity.steps_per_check)
        listed = _room_for_lists(members, greedy, self.rules)
        shape = greedy._replace(
            beam_size=int(self.options.beam_size),
            shortlist_size=shortlists.SIZE if self.makes_shortlists else listed,
            aligned=any(request.aligned for request in members),
            headroom=2 if self.rules.strategy.draws else 1,  # Samples share few tokens.
        )
        greedy = greedy._replace(makes_shortlists=self.makes_shortlists)
        if len(members) > 1:
            most = _most_slots(self.capacity, self.options)
            shape = self._with_slots(shape, most, math.ceil(len(members) / 2))
            if self._has_greedy_pass:
                greedy = self._with_slots(greedy, self.capacity.rows, len(members))
        return shape, greedy if self._has_greedy_pass else None

    @property
    def _has_greedy_pass(self) -> bool:
        return self.makes_shortlists or self.rules.formula.needs_greedy_length

    def _with_slots(self, shape: Shape, most: int, wanted: int) -> Shape:
        fewest = min(max(32 // shape.beam_size, 2), 16)
        slots = min(most, bucket(wanted, fewest, factor=4))
        if slots > 1 and not self.options.batch_size:
            size = bytes_per_slot(self.model, self.rules, shape)
            slots = min(slots, bucket(self.capacity.bytes_per_worker // size + 1) // 2 or 1)
        return shape._replace(slots=slots)


def _steps(members: Sequence[Request], source_length: int, options: SearchOptions) -> int:
    """The steps follow from the sources, so that another length limit compiles nothing.

    An output that is allowed more, and needs them, is searched again in a longer batch.
    """
    limit = max(request.max_length for request in members)
    factor = 1  # As a profile has it, for a language that needs many tokens.
    if not (options.max_length or options.min_length):
        factor = max(1, min(r.max_length // default_max_length(len(r.text)) for r in members))
    usual = min(factor * default_max_length(source_length), bucket(limit, _MANY_STEPS))
    certain = max(options.min_length, *(len(request.prefix) for request in members)) + 1
    return bucket(min(certain, limit), usual)


def _room_for_lists(members: Sequence[Request], shape: Shape, rules: Rules) -> int:
    """The size for the requests' lexical shortlists. Nearly always, the source length sets it."""
    longest = max(len(request.shortlist) for request in members)
    usual = min(_LISTED_FOR_TOKEN * shape.source_length, rules.vocab_size)
    # One place stays free, for the token by which the model may widen a list.
    return bucket(longest + 1, round_up(usual, BLOCK)) if longest else 0


def _most_slots(capacity: Capacity, options: SearchOptions) -> int:
    return options.batch_size or max(1, capacity.rows // options.beam_size)


def _equal_shares(requests: Mapping[int, Request], size: int, workers: int) -> list[list[int]]:
    """Runs of about `size` sentences, sorted by length, with as many for each worker."""
    order = sorted(requests, key=lambda index: -len(requests[index].source))
    if size == 1 or not order:
        return [[index] for index in order]
    count = round_up(math.ceil(len(order) / size), workers)
    work = np.cumsum([len(requests[index].source) for index in order])
    cuts = np.searchsorted(work, work[-1] * np.arange(1, count) / count, side="right")
    return [share.tolist() for share in np.split(np.array(order), cuts) if len(share)]


def bytes_per_slot(model: SearchModel, rules: Rules, shape: Shape) -> int:
    flat = Flattened(model)  # Its shapes are then looked up, and not compared leaf by leaf.
    state = programs.empty_state.eval_shape(flat, rules, shape=shape._replace(slots=1))
    logits = 3 * 4 * shape.beam_size * rules.vocab_size  # With their temporaries.
    scratch = getattr(model, "scratch_bytes", None)
    return bytes_of(state) + logits + (scratch(state.memory, state.cache) if scratch else 0)


def bytes_of(tree: object) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def bytes_on_each_device(model: SearchModel) -> int:
    return sum(leaf.addressable_shards[0].data.nbytes for leaf in jax.tree.leaves(model))
