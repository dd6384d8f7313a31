"""Search a list of sentences on all devices, exactly or in the fast mode."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from jaxdebias.devices import run_streams
from jaxdebias.errors import JaxdebiasError
from jaxdebias.padding import fine_bucket
from jaxdebias.scoring.length import Raw
from jaxdebias.scoring.stage import Formula
from jaxdebias.search.batch import SHORTEST_SOURCE, Found, Request
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.planning import Batch, capacity_of, plan
from jaxdebias.search.programs import Shape
from jaxdebias.search.protocol import SearchModel, ShortlistModel
from jaxdebias.search.retries import run_with_retries

SHORTLIST_SIZE = 4096
"""On newstest2013, it holds every token of 97% of `t5-small`'s hypotheses at beam 200."""


class Delivery(NamedTuple):
    request: int
    found: Found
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
        steering: Formula,
        options: SearchOptions,
        known: Set[int] = frozenset(),
    ) -> Iterator[Delivery]:
        """Only whole batches of `known` requests are skipped, since neighbours affect rounding."""
        batches = [b for b in self._plan(requests, options) if not known >= set(b.indices)]
        streams = capacity_of(list(self.models)).streams
        return run_streams(partial(self._run, requests, steering, options), batches, streams)

    def warm_up(
        self, requests: Sequence[Request], sentences: int, steering: Formula, options: SearchOptions
    ) -> None:
        """Take one step in every shape that up to `sentences` of these requests could be given."""
        kinds = {fine_bucket(len(r.source), SHORTEST_SOURCE): r for r in requests}.values()
        brief = [dataclasses.replace(request, max_length=1) for request in kinds]
        counts = {min(2**power, sentences) for power in range(16)}
        shapes = {
            (batch.shape, batch.scout)
            for request, count in itertools.product(kinds, counts)
            for batch in self._plan([request] * count, options)
        }
        batches = [
            Batch([index], shape, scout)
            for (shape, scout), (index, request) in itertools.product(shapes, enumerate(brief))
            if len(request.source) <= shape.source_length
        ]
        for device in list(self.models)[:sentences]:
            work = partial(self._run, brief, steering, options)
            deque(run_streams(work, batches, capacity_of([device]).streams), maxlen=0)

    def shortlist_size(self, options: SearchOptions) -> int:
        if options.fast and not all(isinstance(m, ShortlistModel) for m in self.models.values()):
            raise JaxdebiasError("the fast mode needs a model with a `restrict` method")
        return SHORTLIST_SIZE if options.fast and self.vocab_size > SHORTLIST_SIZE else 0

    def _plan(self, requests: Sequence[Request], options: SearchOptions) -> list[Batch]:
        return plan(
            next(iter(self.models.values())),
            requests,
            capacity_of(list(self.models), options.memory_budget),
            options,
            vocab_size=self.vocab_size,
            shortlist_size=self.shortlist_size(options),
        )

    def _run(
        self,
        requests: Sequence[Request],
        steering: Formula,
        options: SearchOptions,
        batch: Batch,
        device: jax.Device,
    ) -> Iterator[Delivery]:
        members = [requests[index] for index in batch.indices]

        def search(
            steering: Formula, options: SearchOptions, shape: Shape
        ) -> Iterator[tuple[int, Found]]:
            rules = options.rules(steering, self.eos, self.vocab_size, device)
            return run_with_retries(self.models[device], rules, list(members), shape)

        if batch.scout is not None:
            greedy = dataclasses.replace(options, beam_size=1, n_best=None, patience=1, fast=False)
            for place, found in search(Raw(), greedy, batch.scout):
                members[place] = self._with_shortlist(members[place], found)
        for count, (place, found) in enumerate(search(steering, options, batch.shape), 1):
            yield Delivery(batch.indices[place], found, ends_batch=count == len(members))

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
