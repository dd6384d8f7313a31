"""How a list of sentences is cut into batches, and how large those are on these devices."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxdebias.runtime.devices import usable_cores
from jaxdebias.runtime.shapes import bucket, round_up
from jaxdebias.search import programs
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.programs import Shape
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.slots import SHORTEST_SOURCE, Request

_REFILLS = 8
"""Sentences for each slot of a batch. Slots idle only while a batch drains."""
_BATCHES_IN_WINDOW = 4
"""For each stream. Streams idle only while a window drains."""


class Capacity(NamedTuple):
    """What some devices can run at once."""

    streams: list[jax.Device]
    """The device of each."""
    rows: int
    """The rows of a batch at which its matrix products reach full speed."""
    bytes_per_stream: int


class Batch(NamedTuple):
    indices: list[int]
    shape: Shape
    scout: Shape | None = None
    """Of the greedy pass that gives the fast mode its shortlists, and the guard its tolls."""


def capacity_of(devices: Sequence[jax.Device], memory_budget: int | None = None) -> Capacity:
    if devices[0].platform == "cpu":
        # Much of a step runs on one core whatever XLA is given, so each core gets its own stream.
        each = max(1, min(usable_cores(), 16) // len(devices))
        return Capacity([*devices] * each, 128, memory_budget // each if memory_budget else 2**30)
    # The limit, and not what is free just now, so that a resumed run makes the same batches.
    limit = min((device.memory_stats() or {}).get("bytes_limit", 2**33) for device in devices)
    # With two streams, one keeps the device busy while the host serves the other.
    return Capacity([*devices] * 2, 4096, (memory_budget or limit // 2) // 2)


def window_size(capacity: Capacity, options: SearchOptions) -> int:
    """The lines to sort and search together."""
    sentences = _most_slots(capacity, options) * _REFILLS * _BATCHES_IN_WINDOW
    return max(min(sentences, 32 * capacity.rows), 128) * len(capacity.streams)


def default_max_length(source_length: int) -> int:
    """Generous, since `t5-small`'s French runs to 2.5 times the tokens of its English."""
    return 3 * source_length + 16


def plan(
    model: SearchModel,
    requests: Sequence[Request],
    capacity: Capacity,
    options: SearchOptions,
    *,
    vocab_size: int,
    shortlist_size: int = 0,
    scouted: bool = False,
) -> list[Batch]:
    """Batches of similar sentences and equal work, longest first, the same on every run."""

    def with_slots(shape: Shape, most: int, sentences: int) -> Shape:
        # Powers of four keep the shapes few; rounding half up keeps most slots busy.
        slots = min(most, bucket(math.ceil(sentences / 2), factor=4))
        if slots > 1 and not options.batch_size:
            fitting = capacity.bytes_per_stream // _bytes_per_slot(model, shape, vocab_size)
            slots = min(slots, bucket(fitting + 1) // 2 or 1)
        return shape._replace(slots=slots)

    most, batches = _most_slots(capacity, options), []
    size = most * _REFILLS if most > 1 else 1
    if scouted or shortlist_size:  # Scouting for few sentences would take as long as for many.
        size = max(size, 2 * _REFILLS)
    for indices in _equal_shares(requests, size, len(capacity.streams)):
        source_length = bucket(len(requests[indices[0]].source), SHORTEST_SOURCE)
        longest_output = max(requests[index].max_length for index in indices)
        steps = max(default_max_length(source_length), round_up(longest_output, 16))
        saved = getattr(model, "output_share", 0.4) * (1 - shortlist_size / vocab_size)
        pays = saved * options.beam_size > _shortlist_cost(len(indices), scouted)
        listed = shortlist_size if pays else 0
        shape = Shape(1, int(options.beam_size), source_length, steps, listed)
        greedy = Shape(1, 1, source_length, steps, scouting=listed > 0)
        scout = with_slots(greedy, capacity.rows, 2 * len(indices)) if scouted or listed else None
        batches.append(Batch(indices, with_slots(shape, most, len(indices)), scout))
    return batches


def _shortlist_cost(sentences: int, greedy_anyway: bool) -> float:
    """What a shortlist adds to each sentence's search, in rows of the beam. Measured on a CPU.

    A sentence reads its own output weights, and a greedy pass reads all others once for the batch.
    """
    return 4 if greedy_anyway else 7 + 40 / sentences


def _most_slots(capacity: Capacity, options: SearchOptions) -> int:
    return options.batch_size or max(1, capacity.rows // options.beam_size)


def _equal_shares(requests: Sequence[Request], size: int, streams: int) -> list[list[int]]:
    """Runs of about `size` sentences, sorted by length, with as many for each stream."""
    order = sorted(range(len(requests)), key=lambda index: -len(requests[index].source))
    if size == 1 or not order:
        return [[index] for index in order]
    count = round_up(math.ceil(len(order) / size), streams)
    work = np.cumsum([len(requests[index].source) for index in order])
    cuts = np.searchsorted(work, work[-1] * np.arange(1, count) / count, side="right")
    return [share.tolist() for share in np.split(np.array(order), cuts) if len(share)]


def _bytes_per_slot(model: SearchModel, shape: Shape, vocab_size: int) -> int:
    state = programs.empty_state.jitted.eval_shape(model, shape=shape)
    held = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
    return held + 3 * 4 * shape.beam_size * vocab_size  # Logits, and two temporaries as large.
