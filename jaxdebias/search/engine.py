"""Search a list of sentences on all devices."""

import dataclasses
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property, partial

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.runtime.shapes import bucket
from jaxdebias.runtime.workers import run_workers
from jaxdebias.scoring.method import Method, as_method
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.planning import (
    SHORTEST_SOURCE,
    Batch,
    Capacity,
    bytes_on_each_device,
    bytes_per_slot,
    capacity_of,
    plan,
    shape_batch,
)
from jaxdebias.search.protocol import SearchModel, ShortlistModel
from jaxdebias.search.requests import Found, Request
from jaxdebias.search.rules import room_for, rules_for, with_phrases
from jaxdebias.search.slots import run_with_retries
from jaxdebias.search.state import Rules


@dataclasses.dataclass(frozen=True)
class Engine:
    """A model, with a copy on each device, and the choices of one search."""

    models: Mapping[jax.Device, SearchModel]
    method: Method
    options: SearchOptions
    eos: Sequence[int]
    vocab_size: int
    has_attention: bool = True
    spellings: Callable[[], np.ndarray] | None = None
    """Gives each token's bytes, for requests that have phrases."""

    def __post_init__(self) -> None:
        if self.options.fast and not all(
            isinstance(m, ShortlistModel) for m in self.models.values()
        ):
            raise JaxdebiasError("the fast mode needs a model with a `restrict` method")

    def search(
        self, requests: Sequence[Request], known: Set[int] = frozenset()
    ) -> Iterator[tuple[Sequence[int], int, Found]]:
        """Yield the indices of a batch, and one of them with its result, as each is found.

        Only whole batches of `known` requests are skipped, since neighbours affect rounding.
        """
        batches = [batch for batch in self._plan(requests) if not known >= set(batch.indices)]
        workers = self.capacity.workers
        self._check_budget(batches[: len(workers)])
        return run_workers(partial(self._run, requests), batches, workers)

    def warm_up(self, requests: Sequence[Request], sentences: int) -> None:
        """Take one step in every shape that up to `sentences` of these requests could be given."""
        longest_of_each = {bucket(len(r.source), SHORTEST_SOURCE): r for r in requests}
        counts = {min(2**power, sentences) for power in range(21)}
        capacity, batches = self.capacity, {}
        for (index, request), calls in itertools.product(
            enumerate(longest_of_each.values()), counts
        ):
            for count in (count for count in counts if count <= calls):
                batch = shape_batch(
                    self._model,
                    self._rules_of(request),
                    [request] * count,
                    calls,
                    capacity,
                    self.options,
                )
                batches[batch] = Batch([index], *batch)
        brief = [request._replace(max_length=1) for request in longest_of_each.values()]
        for device in list(self.models)[:sentences]:
            workers = capacity_of([device]).workers
            deque(run_workers(partial(self._run, brief), [*batches.values()], workers), maxlen=0)

    @cached_property
    def capacity(self) -> Capacity:
        weights = (
            0 if next(iter(self.models)).platform == "cpu" else bytes_on_each_device(self._model)
        )
        return capacity_of(list(self.models), self.options.memory_budget, weights)

    @cached_property
    def rules(self) -> Rules:
        return rules_for(self.method, self.options, self.eos, self.vocab_size, self.has_attention)

    @cached_property
    def _greedy_rules(self) -> Rules:
        options = dataclasses.replace(self.options, beam_size=1, n_best=None, patience=1, terms=())
        return rules_for(as_method("raw"), options, self.eos, self.vocab_size, coverage=False)

    @property
    def _model(self) -> SearchModel:
        return next(iter(self.models.values()))

    def _plan(self, requests: Sequence[Request]) -> list[Batch]:
        """Sentences with phrases have batches of their own, so that the others pay nothing."""
        groups = defaultdict(list)
        for index, request in enumerate(requests):
            groups[room_for(request.phrases)].append(index)
        return [
            batch._replace(indices=[indices[member] for member in batch.indices])
            for indices in groups.values()
            for batch in plan(
                self._model,
                self._rules_of(requests[indices[0]]),
                [requests[i] for i in indices],
                self.capacity,
                self.options,
            )
        ]

    def _rules_of(self, request: Request) -> Rules:
        room = room_for(request.phrases)
        return (
            with_phrases(self.rules, self.spellings(), room)
            if room and self.spellings
            else self.rules
        )

    def _check_budget(self, longest: Sequence[Batch]) -> None:
        """A batch cannot be smaller than one sentence."""
        if (budget := self.options.memory_budget) and longest and longest[0].shape.slots == 1:
            sizes = [
                b.shape.slots * bytes_per_slot(self._model, self.rules, b.shape) for b in longest
            ]
            if (needed := max(sizes[0], sum(sizes) // len(self.models))) > budget:
                warn(
                    f"the memory budget is {budget / 2**20:,.0f} MiB, but at beam "
                    f"{self.options.beam_size} the longest sentences need about "
                    f"{needed / 2**20:,.0f} MiB. Use a narrower beam or a lower maximum length"
                )

    def _run(
        self, requests: Sequence[Request], batch: Batch, device: jax.Device
    ) -> Iterator[tuple[Sequence[int], int, Found]]:
        model, members = self.models[device], [requests[index] for index in batch.indices]
        if batch.greedy_shape is not None:
            rules = jax.device_put(self._greedy_rules)
            wanted = self.rules.needs_greedy_output
            for place, found in run_with_retries(model, rules, [*members], batch.greedy_shape):
                members[place] = members[place]._replace(
                    greedy=found.tokens_of(0) if wanted and len(found.tokens) else None,
                    shortlist=found.shortlist,
                )
                if self.rules.formula.needs_greedy_length:
                    length = len(members[place].greedy or ())
                    members[place] = members[place]._replace(expected_length=length)
        rules, impossible = jax.device_put(self._rules_of(members[0])), []
        for place, found in run_with_retries(model, rules, members, batch.shape):
            if len(found.tokens) or not any(phrase.required for phrase in found.request.phrases):
                yield batch.indices, batch.indices[place], found
            else:
                impossible.append(place)
        # A ban or the length limit may leave no room for the required phrases.
        freed = [
            r._replace(phrases=[p for p in r.phrases if not p.required])
            for r in map(members.__getitem__, impossible)
        ]
        for place, found in run_with_retries(model, rules, freed, batch.shape):
            yield batch.indices, batch.indices[impossible[place]], found
