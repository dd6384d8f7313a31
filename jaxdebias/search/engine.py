"""Search a list of sentences, exactly or in the fast mode."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError
from jaxdebias.padding import fine_bucket
from jaxdebias.scoring.length import Raw
from jaxdebias.scoring.stage import Formula
from jaxdebias.search.batch import SHORTEST_SOURCE, Found, Request
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.planning import Batch, capacity_of, plan
from jaxdebias.search.protocol import FastModel, SearchModel
from jaxdebias.search.streams import run_streams

SHORTLIST_SIZE = 4096
"""On newstest2013, it holds every token of 97% of `t5-small`'s hypotheses at beam 200."""

Deliver = Callable[[int, Found], None]


@dataclasses.dataclass(frozen=True)
class Engine:
    """A model on a device."""

    model: SearchModel
    eos: Sequence[int]
    vocab_size: int
    device: jax.Device

    def search(
        self,
        requests: Sequence[Request],
        steering: Formula,
        options: SearchOptions,
        deliver: Deliver,
    ) -> None:
        """Call `deliver` with each request's index and result, perhaps from another thread."""
        if self.uses_shortlist(options):
            requests = self._with_shortlists(requests, options)
        self._run(requests, steering, options, deliver)

    def warm_up(
        self, requests: Sequence[Request], sentences: int, steering: Formula, options: SearchOptions
    ) -> None:
        """Take one step in every shape that up to `sentences` of these requests could be given."""
        passes = [(requests, steering, options, False)]
        if self.uses_shortlist(options):
            listed = [dataclasses.replace(r, shortlist=range(SHORTLIST_SIZE)) for r in requests]
            passes = [(requests, Raw(), _greedy(options), True), (listed, steering, options, False)]
        counts = {min(2**power, sentences) for power in range(16)}
        for examples, stage, settings, scouting in passes:
            kinds = {fine_bucket(len(r.source), SHORTEST_SOURCE): r for r in examples}.values()
            brief = [dataclasses.replace(request, max_length=1) for request in kinds]
            shapes = {
                batch.shape
                for request, count in itertools.product(kinds, counts)
                for batch in self._plan([request] * count, settings, scouting)
            }
            batches = [
                Batch([index], shape)
                for shape, (index, request) in itertools.product(shapes, enumerate(brief))
                if len(request.source) <= shape.source_length
            ]
            self._run(brief, stage, settings, lambda index, found: None, batches=batches)

    def uses_shortlist(self, options: SearchOptions) -> bool:
        if options.fast and not isinstance(self.model, FastModel):
            raise JaxdebiasError("the fast mode needs a model with a `restrict` method")
        return options.fast and self.vocab_size > SHORTLIST_SIZE

    def _with_shortlists(
        self, requests: Sequence[Request], options: SearchOptions
    ) -> list[Request]:
        """Scout each sentence greedily, and keep the tokens that ever stood out on the way.

        A wide beam mostly rewords and reorders the greedy output, so it needs few other tokens.
        """
        shortlisted = list(requests)

        def choose(index: int, found: Found) -> None:
            request = requests[index]
            assert found.token_peaks is not None
            appeal = np.nan_to_num(found.token_peaks, nan=-np.inf)
            copyable = [token for token in request.source if token < self.vocab_size]
            appeal[copyable[: SHORTLIST_SIZE // 2]] = 1e6
            appeal[[*self.eos, *request.prefix]] = np.inf
            tokens = np.sort(np.argpartition(-appeal, SHORTLIST_SIZE)[:SHORTLIST_SIZE])
            shortlisted[index] = dataclasses.replace(request, shortlist=tokens.tolist())

        self._run(requests, Raw(), _greedy(options), choose, scouting=True)
        return shortlisted

    def _run(
        self,
        requests: Sequence[Request],
        steering: Formula,
        options: SearchOptions,
        deliver: Deliver,
        *,
        scouting: bool = False,
        batches: Sequence[Batch] | None = None,
    ) -> None:
        run_streams(
            self.model,
            options.rules(steering, self.eos, self.vocab_size, self.device),
            requests,
            batches or self._plan(requests, options, scouting),
            device=self.device,
            streams=capacity_of(self.device).streams,
            deliver=deliver,
        )

    def _plan(
        self, requests: Sequence[Request], options: SearchOptions, scouting: bool
    ) -> list[Batch]:
        return plan(
            self.model,
            requests,
            capacity_of(self.device, options.memory_budget),
            beam_size=int(options.beam_size),
            vocab_size=self.vocab_size,
            scouting=scouting,
            pruned=options.fast,
            batch_size=options.batch_size,
        )


def _greedy(options: SearchOptions) -> SearchOptions:
    return dataclasses.replace(options, beam_size=1, n_best=None, patience=1, fast=False)


def default_device() -> jax.Device:
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]
