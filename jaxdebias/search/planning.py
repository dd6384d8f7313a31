"""How a list of sentences is cut into batches, and how large those are on these devices."""

import math
from collections.abc import Sequence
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
"""Sentences."""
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


def plan(
    model: SearchModel,
    rules: Rules,
    requests: Sequence[Request],
    capacity: Capacity,
    options: SearchOptions,
) -> list[Batch]:
    """Batches of similar sentences and equal work, longest first, the same on every run."""
    most = _most_slots(capacity, options)
    size = most * _REFILLS if most > 1 else 1
    if rules.formula.needs_greedy_length or makes_shortlist(model, rules, requests[0], options):
        size = max(size, 2 * _REFILLS)  # A greedy pass for few sentences is wasteful.
    return [
        Batch(
            share,
            *shape_batch(
                model, rules, [requests[i] for i in share], len(requests), capacity, options
            ),
        )
        for share in _equal_shares(requests, size, len(capacity.workers))
    ]


def shape_batch(
    model: SearchModel,
    rules: Rules,
    members: Sequence[Request],
    in_call: int,
    capacity: Capacity,
    options: SearchOptions,
) -> tuple[Shape, Shape | None]:
    """The shapes of the search and of its greedy pass, for some of a call's `in_call` sentences."""

    def with_slots(shape: Shape, most: int, wanted: int) -> Shape:
        fewest = min(max(32 // shape.beam_size, 2), 16)
        slots = 1 if len(members) == 1 else min(most, bucket(wanted, fewest, factor=4))
        if slots > 1 and not options.batch_size:
            fitting = capacity.bytes_per_worker // bytes_per_slot(model, rules, shape)
            slots = min(slots, bucket(fitting + 1) // 2 or 1)
        return shape._replace(slots=slots)

    # In a small call, compiling another shape would cost more than the padding does.
    ladder = (2 * SHORTEST_SOURCE, 4) if in_call <= _SMALL_CALL else (SHORTEST_SOURCE, 2)
    source_length = bucket(max(len(request.source) for request in members), *ladder)
    greedy = Shape(1, 1, source_length, _steps(members, source_length, options))
    greedy = greedy._replace(steps_per_check=capacity.steps_per_check)
    listed = _room_for_lists(members, greedy, rules)
    by_greedy_pass = makes_shortlist(model, rules, members[0], options)
    shape = greedy._replace(
        beam_size=int(options.beam_size),
        shortlist_size=shortlists.SIZE if by_greedy_pass else listed,
        aligned=any(request.aligned for request in members),
        headroom=2 if options.samples else 1,  # Samples part ways early.
    )
    shape = with_slots(shape, _most_slots(capacity, options), math.ceil(len(members) / 2))
    if not (by_greedy_pass or rules.formula.needs_greedy_length):
        return shape, None
    greedy = greedy._replace(makes_shortlists=by_greedy_pass)
    return shape, with_slots(greedy, capacity.rows, len(members))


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
    """For the shortlists that the requests bring. It follows from the sources nearly always."""
    longest = max(len(request.shortlist) for request in members)
    usual = min(_LISTED_FOR_TOKEN * shape.source_length, rules.vocab_size)
    return bucket(longest, round_up(usual, BLOCK)) if longest else 0


def makes_shortlist(
    model: SearchModel, rules: Rules, request: Request, options: SearchOptions
) -> bool:
    """Whether a greedy pass should make this request a shortlist."""
    # The share of a row's work that a shortlist saves. The default is that of small Transformers.
    saving = getattr(model, "output_share", 0.4) * (1 - shortlists.SIZE / rules.vocab_size)
    pays = saving * options.beam_size > shortlists.COST
    wants_others = needs_every_token(rules, request) or rules.sparse_term
    return options.fast and pays and not wants_others and not len(request.shortlist)


def needs_every_token(rules: Rules, request: Request) -> bool:
    """Phrases, and terms that score tokens, may want tokens that no shortlist holds."""
    return bool(request.phrases) or rules.changes_token_scores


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
    flat = Flattened(model)  # Its shapes are then looked up, and not compared leaf by leaf.
    state = programs.empty_state.eval_shape(flat, rules, shape=shape._replace(slots=1))
    logits = 3 * 4 * shape.beam_size * rules.vocab_size  # With their temporaries.
    scratch = getattr(model, "scratch_bytes", None)
    return bytes_of(state) + logits + (scratch(state.memory, state.cache) if scratch else 0)


def bytes_of(tree: object) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def bytes_on_each_device(model: SearchModel) -> int:
    return sum(leaf.addressable_shards[0].data.nbytes for leaf in jax.tree.leaves(model))
