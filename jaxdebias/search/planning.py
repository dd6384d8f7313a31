"""How a list of sentences is cut into batches, and how large those are on these devices."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxdebias.runtime.devices import usable_cores
from jaxdebias.runtime.shapes import bucket, round_up
from jaxdebias.search import programs, shortlists
from jaxdebias.search.options import SearchOptions, default_max_length
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.requests import Request
from jaxdebias.search.state import Rules, Shape

SHORTEST_SOURCE = 32
"""Sources are padded to at least this. Below it, reading the weights takes all the time."""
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


class Batch(NamedTuple):
    indices: list[int]
    shape: Shape
    greedy_shape: Shape | None = None
    """Of the greedy pass, if the fast mode or a search term needs one."""


def capacity_of(devices: Sequence[jax.Device], memory_budget: int | None = None) -> Capacity:
    if devices[0].platform == "cpu":
        # Much of a step runs on one core whatever XLA is given, so each core gets its own worker.
        each = max(1, min(usable_cores(), 16) // len(devices))
        return Capacity([*devices] * each, 128, memory_budget // each if memory_budget else 2**30)
    # The limit, and not what is free just now, so that a resumed run makes the same batches.
    limit = min((device.memory_stats() or {}).get("bytes_limit", 2**33) for device in devices)
    # With two workers, one keeps the device busy while the host serves the other.
    return Capacity([*devices] * 2, 4096, (memory_budget or limit // 2) // 2)


def window_size(capacity: Capacity, options: SearchOptions) -> int:
    """The lines to sort and search together."""
    sentences = _most_slots(capacity, options) * _REFILLS * _BATCHES_IN_WINDOW
    return max(min(sentences, 32 * capacity.rows), 128) * len(capacity.workers)


def plan(
    model: SearchModel,
    rules: Rules,
    requests: Sequence[Request],
    capacity: Capacity,
    options: SearchOptions,
) -> list[Batch]:
    """Batches of similar sentences and equal work, longest first, the same on every run."""

    def with_slots(shape: Shape, most: int, sentences: int) -> Shape:
        # Powers of four keep the shapes few; rounding half up keeps most slots busy.
        slots = min(most, bucket(math.ceil(sentences / 2), factor=4))
        if slots > 1 and not options.batch_size:
            fitting = capacity.bytes_per_worker // bytes_per_slot(model, rules, shape)
            slots = min(slots, bucket(fitting + 1) // 2 or 1)
        return shape._replace(slots=slots)

    most, batches = _most_slots(capacity, options), []
    needs_greedy = any(term.needs_greedy_output for term in rules.terms)
    # The share of a row's work that a shortlist saves. The default is that of small Transformers.
    saving = getattr(model, "output_share", 0.4) * (1 - shortlists.SIZE / rules.vocab_size)
    size = most * _REFILLS if most > 1 else 1
    if needs_greedy or options.fast:  # A greedy pass takes as long for few sentences as for many.
        size = max(size, 2 * _REFILLS)
    for indices in _equal_shares(requests, size, len(capacity.workers)):
        source_length = bucket(len(requests[indices[0]].source), SHORTEST_SOURCE)
        longest_output = max(requests[index].max_length for index in indices)
        steps = max(default_max_length(source_length), round_up(longest_output, 16))
        pays = saving * options.beam_size > shortlists.cost(len(indices), needs_greedy)
        listed = shortlists.SIZE if options.fast and pays else 0
        shape = Shape(1, int(options.beam_size), source_length, steps, listed)
        batches.append(Batch(indices, with_slots(shape, most, len(indices))))
        if needs_greedy or listed:
            greedy = Shape(1, 1, source_length, steps, makes_shortlists=listed > 0)
            greedy = with_slots(greedy, capacity.rows, 2 * len(indices))
            batches[-1] = batches[-1]._replace(greedy_shape=greedy)
    return batches


def _most_slots(capacity: Capacity, options: SearchOptions) -> int:
    return options.batch_size or max(1, capacity.rows // options.beam_size)


def _equal_shares(requests: Sequence[Request], size: int, workers: int) -> list[list[int]]:
    """Runs of about `size` sentences, sorted by length, with as many for each worker."""
    order = sorted(range(len(requests)), key=lambda index: -len(requests[index].source))
    if size == 1 or not order:
        return [[index] for index in order]
    count = round_up(math.ceil(len(order) / size), workers)
    work = np.cumsum([len(requests[index].source) for index in order])
    cuts = np.searchsorted(work, work[-1] * np.arange(1, count) / count, side="right")
    return [share.tolist() for share in np.split(np.array(order), cuts) if len(share)]


def bytes_per_slot(model: SearchModel, rules: Rules, shape: Shape) -> int:
    state = programs.empty_state.jitted.eval_shape(model, rules, shape=shape._replace(slots=1))
    held = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
    return held + 3 * 4 * shape.beam_size * rules.vocab_size  # Logits, and two temporaries.
