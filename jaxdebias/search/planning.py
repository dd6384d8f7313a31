"""How a list of sentences is cut into batches, and how large those are on this device."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxdebias.padding import bucket, round_up
from jaxdebias.search import programs
from jaxdebias.search.batch import SHORTEST_SOURCE, Request
from jaxdebias.search.programs import Shape
from jaxdebias.search.protocol import SearchModel

_REFILLS = 8
"""Sentences for each slot of a batch. Slots idle only while a batch drains."""
_PRUNED_ROWS = 4
"""A pruned batch is this much larger, so that its live rows still fill the products."""


class Capacity(NamedTuple):
    """What a device can run at once."""

    streams: int
    rows: int
    """The rows of a batch at which its matrix products reach full speed."""
    bytes_per_stream: int


class Batch(NamedTuple):
    indices: list[int]
    shape: Shape


def capacity_of(device: jax.Device, memory_budget: int | None = None) -> Capacity:
    if device.platform == "cpu":
        # Much of a step runs on one core whatever XLA is given, so each core gets its own stream.
        affinity = getattr(os, "sched_getaffinity", None)
        streams = min(len(affinity(0)) if affinity else os.cpu_count() or 1, 16)
        return Capacity(streams, 64, memory_budget // streams if memory_budget else 2**30)
    stats = device.memory_stats() or {}
    free = stats.get("bytes_limit", 2**33) - stats.get("bytes_in_use", 0)
    # With two streams, one keeps the device busy while the host serves the other.
    return Capacity(2, 4096, (memory_budget or free * 2 // 3) // 2)


def default_max_length(source_length: int) -> int:
    """Generous, since `t5-small`'s French runs to 2.5 times the tokens of its English."""
    return 3 * source_length + 16


def plan(
    model: SearchModel,
    requests: Sequence[Request],
    capacity: Capacity,
    *,
    beam_size: int,
    vocab_size: int,
    scouting: bool = False,
    pruned: bool = False,
    batch_size: int | None = None,
) -> list[Batch]:
    """Batches of similar sentences and equal work, longest first, the same on every run."""
    if not requests:
        return []
    order = sorted(range(len(requests)), key=lambda index: -len(requests[index].source))
    most = batch_size or max(1, capacity.rows * (_PRUNED_ROWS if pruned else 1) // beam_size)
    per_batch = most * _REFILLS if most > 1 else 1
    count = round_up(math.ceil(len(order) / per_batch), capacity.streams)
    work = np.cumsum([len(requests[index].source) for index in order])
    cuts = np.searchsorted(work, work[-1] * np.arange(1, count) / count, side="right")

    batches = []
    for indices in np.split(np.array(order), cuts if per_batch > 1 else len(order)):
        if not len(indices):
            continue
        members = [requests[index] for index in indices]
        source_length = bucket(len(members[0].source), SHORTEST_SOURCE)
        longest_output = max(request.max_length for request in members)
        shape = Shape(
            slots=1,
            beam_size=beam_size,
            source_length=source_length,
            steps=max(default_max_length(source_length), round_up(longest_output, 16)),
            shortlist_size=len(members[0].shortlist),
            scouting=scouting,
        )
        # Powers of four keep the shapes few; rounding half up keeps most slots busy.
        slots = min(most, bucket(math.ceil(len(members) / 2), factor=4))
        if slots > 1 and not batch_size:
            fitting = capacity.bytes_per_stream // _bytes_per_slot(model, shape, vocab_size)
            slots = min(slots, bucket(fitting + 1) // 2 or 1)
        batches.append(Batch(indices.tolist(), shape._replace(slots=slots)))
    return batches


def _bytes_per_slot(model: SearchModel, shape: Shape, vocab_size: int) -> int:
    state = programs.empty_state.eval_shape(model, shape)
    held = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
    return held + 3 * 4 * shape.beam_size * vocab_size  # Logits, and two temporaries as large.
