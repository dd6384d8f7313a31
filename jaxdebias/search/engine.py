"""Search a list of sentences on all devices, exactly or in the fast mode."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError
from jaxdebias.runtime.devices import run_streams
from jaxdebias.runtime.shapes import fine_bucket
from jaxdebias.scoring.method import Method, as_method
from jaxdebias.search.guard import copy_tolls
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.planning import Batch, capacity_of, plan
from jaxdebias.search.programs import Shape
from jaxdebias.search.protocol import SearchModel, ShortlistModel
from jaxdebias.search.retries import run_with_retries
from jaxdebias.search.slots import SHORTEST_SOURCE, Found, Request

SHORTLIST_SIZE = 4096
"""On newstest2013, it holds every token of 97% of `t5-small`'s hypotheses at beam 200."""


class Delivery(NamedTuple):
    request: int
    found: Found
    greedy: list[int] | None
    """The greedy output, if the guard has used it."""
    ends_batch: bool


@dataclasses.dataclass(frozen=True)
class Engine:
    """A model, with a copy on each device."""

    models: Mapping[jax.Device, SearchModel]
    eos: Sequence[int]
    vocab_size: int

    def search(
        self,
        requests: Sequence[Request],
        method: Method,
        options: SearchOptions,
        known: Set[int] = frozenset(),
    ) -> Iterator[Delivery]:
        """Only whole batches of `known` requests are skipped, since neighbours affect rounding."""
        batches = [b for b in self._plan(requests, method, options) if not known >= set(b.indices)]
        streams = capacity_of(list(self.models)).streams
        return run_streams(partial(self._run, requests, method, options), batches, streams)

    def warm_up(
        self, requests: Sequence[Request], sentences: int, method: Method, options: SearchOptions
    ) -> None:
        """Take one step in every shape that up to `sentences` of these requests could be given."""
        kinds = {fine_bucket(len(r.source), SHORTEST_SOURCE): r for r in requests}.values()
        brief = [dataclasses.replace(request, max_length=1) for request in kinds]
        counts = {min(2**power, sentences) for power in range(16)}
        shapes = {
            (batch.shape, batch.scout)
            for request, count in itertools.product(kinds, counts)
            for batch in self._plan([request] * count, method, options)
        }
        batches = [
            Batch([index], shape, scout)
            for (shape, scout), (index, request) in itertools.product(shapes, enumerate(brief))
            if len(request.source) <= shape.source_length
        ]
        for device in list(self.models)[:sentences]:
            work = partial(self._run, brief, method, options)
            deque(run_streams(work, batches, capacity_of([device]).streams), maxlen=0)

    def _shortlist_size(self, options: SearchOptions) -> int:
        if options.fast and not all(isinstance(m, ShortlistModel) for m in self.models.values()):
            raise JaxdebiasError("the fast mode needs a model with a `restrict` method")
        return SHORTLIST_SIZE if options.fast and self.vocab_size > SHORTLIST_SIZE else 0

    def _plan(
        self, requests: Sequence[Request], method: Method, options: SearchOptions
    ) -> list[Batch]:
        shortlist_size = self._shortlist_size(options)
        return plan(
            next(iter(self.models.values())),
            requests,
            capacity_of(list(self.models), options.memory_budget),
            options,
            vocab_size=self.vocab_size,
            shortlist_size=shortlist_size,
            scouted=_guards_copies(method),
        )

    def _run(
        self,
        requests: Sequence[Request],
        method: Method,
        options: SearchOptions,
        batch: Batch,
        device: jax.Device,
    ) -> Iterator[Delivery]:
        members = [requests[index] for index in batch.indices]

        def search(
            method: Method, options: SearchOptions, shape: Shape
        ) -> Iterator[tuple[int, Found]]:
            rules = options.rules(method, self.eos, self.vocab_size, device)
            return run_with_retries(self.models[device], rules, list(members), shape)

        anchors: dict[int, list[int]] = {}
        if batch.scout is not None:
            greedy = dataclasses.replace(options, beam_size=1, n_best=None, patience=1, fast=False)
            for place, found in search(as_method("raw"), greedy, batch.scout):
                if batch.shape.shortlist_size:
                    members[place] = self._with_shortlist(members[place], found)
                if _guards_copies(method) and found.tokens:
                    request, anchors[place] = members[place], found.tokens[0]
                    tolls = copy_tolls(request.source, request.text, anchors[place])
                    members[place] = dataclasses.replace(request, copy_tolls=tolls)
        for count, (place, found) in enumerate(search(method, options, batch.shape), 1):
            yield Delivery(batch.indices[place], found, anchors.get(place), count == len(members))

    def _with_shortlist(self, request: Request, scouted: Found) -> Request:
        """Keep the tokens that ever stood out on the greedy path.

        A wide beam mostly rewords and reorders the greedy output, so it needs few other tokens.
        """
        assert scouted.token_peaks is not None
        appeal = np.nan_to_num(scouted.token_peaks, nan=-np.inf)
        copyable = [token for token in request.source if token < self.vocab_size]
        appeal[copyable[: SHORTLIST_SIZE // 2]] = 1e6
        appeal[[*self.eos, *request.prefix]] = np.inf
        tokens = np.sort(np.argpartition(-appeal, SHORTLIST_SIZE)[:SHORTLIST_SIZE])
        return dataclasses.replace(request, shortlist=tokens.tolist())


def _guards_copies(method: Method) -> bool:
    return method.guard is not None and method.guard.search and method.guard.copies
