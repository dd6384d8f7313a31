"""Search a list of sentences on all devices."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.runtime.progress import waiting
from jaxdebias.runtime.shapes import bucket
from jaxdebias.runtime.workers import run_workers
from jaxdebias.scoring.method import Method, as_method
from jaxdebias.search import shortlists
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.planning import (
    SHORTEST_SOURCE,
    Batch,
    Capacity,
    Planner,
    bytes_on_each_device,
    bytes_per_slot,
    capacity_of,
)
from jaxdebias.search.protocol import SearchModel, ShortlistModel
from jaxdebias.search.requests import Found, Request
from jaxdebias.search.rules import room_for, rules_for, with_fuzzy_targets, with_phrases
from jaxdebias.search.slots import Finished, run_with_retries
from jaxdebias.search.state import Rules, Shape
from jaxdebias.search.terms.fuzzy_votes import places_for
from jaxdebias.search.terms.term import SearchTerm

_MOST_DRAWS = 16
"""The most rounds of sampling for a sentence. If its constraints still fail, it gets fewer."""


class _Scope(Enum):
    """The tokens that a search scores. All but the first belong to the fast mode."""

    ALL = auto()
    LEXICAL_SHORTLIST = auto()
    GREEDY_SHORTLIST = auto()
    PREVIEWED = auto()
    """At each step, those that a low-rank copy of the output layer ranks highest."""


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
    observers: Sequence[SearchTerm] = ()
    """Further search terms, which track a state and change no score."""
    lexicon: Callable[[Sequence[int], Sequence[int]], Any] | None = None
    """For the fast mode: maps a source, and tokens that must be in it, to a sorted shortlist."""
    fast_models: Mapping[jax.Device, SearchModel] | None = None
    """For the fast mode: the models with an output layer for that shortlist, or with a preview."""
    tokens_per_word: tuple[int, int] = (1, 1)
    """For the source and the target. The loop penalty estimates words from tokens by these."""

    def __post_init__(self) -> None:
        if self.options.fast and not all(
            isinstance(m, ShortlistModel) for m in self.models.values()
        ):
            raise JaxdebiasError("the fast mode needs a model with a `restrict` method")

    def search(self, requests: Sequence[Request]) -> Iterator[Finished]:
        """Yield a few results at a time as they are found, each with its request's index.

        A result depends on its own request alone, and not on those that share its batch.
        """
        with waiting("Searching", len(requests)) as advance:
            requests = list(map(self._with_shortlist, requests))
            batches, workers = self._plan(requests), self.capacity.workers
            self._check_budget(batches[: len(workers)])
            for finished in run_workers(partial(self._run, requests), batches, workers):
                advance(len(finished))
                if finished:
                    yield finished

    def warm_up(self, requests: Sequence[Request], sentences: int) -> None:
        """Take one step in every shape that up to `sentences` of these requests could be given."""
        by_length = sorted(requests, key=lambda request: len(request.source))
        per_bucket = {bucket(len(r.source), SHORTEST_SOURCE): r for r in by_length}
        per_bucket = {size: self._with_shortlist(r) for size, r in per_bucket.items()}
        counts, batches = {min(2**power, sentences) for power in range(21)}, {}
        for index, request in enumerate(per_bucket.values()):
            planner = self._planner(request)
            for count, in_call in itertools.combinations_with_replacement(sorted(counts), 2):
                shapes = planner.shapes([request] * count, in_call)
                batches[shapes] = Batch([index], *shapes)
        brief = [request._replace(max_length=1) for request in per_bucket.values()]
        devices = list(self.models)[:sentences]
        with waiting("Warming up", len(batches) * len(devices)) as advance:
            for device in devices:
                workers = capacity_of([device]).workers
                for finished in run_workers(
                    partial(self._run, brief), [*batches.values()], workers
                ):
                    advance(len(finished))

    @cached_property
    def capacity(self) -> Capacity:
        weights = (
            0 if next(iter(self.models)).platform == "cpu" else bytes_on_each_device(self._model)
        )
        return capacity_of(list(self.models), self.options.memory_budget, weights)

    @cached_property
    def rules(self) -> Rules:
        rules = rules_for(
            self.method,
            self.options,
            self.eos,
            self.vocab_size,
            self.has_attention,
            self.tokens_per_word,
        )
        return dataclasses.replace(rules, terms=(*self.observers, *rules.terms))

    @cached_property
    def _greedy_rules(self) -> Rules:
        options = dataclasses.replace(self.options, beam_size=1, n_best=None, patience=1, terms=())
        return rules_for(as_method("raw"), options, self.eos, self.vocab_size, coverage=False)

    @property
    def _model(self) -> SearchModel:
        return next(iter(self.models.values()))

    def _plan(self, requests: Sequence[Request]) -> list[Batch]:
        """Requests that need another program, as for phrases, get batches of their own."""
        groups = defaultdict[tuple, dict[int, Request]](dict)
        for index, request in enumerate(requests):
            sizes = room_for(request.phrases), places_for(request.fuzzy_targets)
            groups[sizes, self._scope_of(request)][index] = request
        return [
            batch
            for group in groups.values()
            for batch in self._planner(next(iter(group.values()))).plan(group)
        ]

    def _planner(self, request: Request) -> Planner:
        """The planner for all requests that need the same program as this one."""
        model = next(iter(self._models_of(request).values()))
        makes_shortlists = self._scope_of(request) is _Scope.GREEDY_SHORTLIST
        rules = self._rules_of(request)
        return Planner(model, rules, self.capacity, self.options, makes_shortlists)

    def _scope_of(self, request: Request) -> _Scope:
        if request.phrases:  # A phrase may need any token.
            return _Scope.ALL
        usual = self._usual_scope
        if usual is not _Scope.LEXICAL_SHORTLIST and request.fuzzy_targets:
            return _Scope.ALL
        if usual is _Scope.PREVIEWED and request.has_users_prefix:
            return _Scope.ALL  # A preview may lack the tokens of a target prefix.
        return usual

    @cached_property
    def _usual_scope(self) -> _Scope:
        if not self.options.fast or self.rules.changes_token_scores:
            return _Scope.ALL
        if self.lexicon:
            return _Scope.LEXICAL_SHORTLIST
        if shortlists.saves_time(self._model, self.vocab_size, self.options.beam_size):
            return _Scope.GREEDY_SHORTLIST
        return _Scope.PREVIEWED if self.fast_models else _Scope.ALL

    def _with_shortlist(self, request: Request) -> Request:
        if not (self.lexicon and self._scope_of(request) is _Scope.LEXICAL_SHORTLIST):
            # A request that was made from an earlier result must not keep that one's shortlist.
            return request._replace(shortlist=()) if len(request.shortlist) else request
        matched = (token for target in request.fuzzy_targets for token in target.tokens)
        wanted = [*self.eos, *request.prefix, *request.copied, *matched]
        return request._replace(shortlist=self.lexicon(request.source, wanted))

    def _models_of(self, request: Request) -> Mapping[jax.Device, SearchModel]:
        is_fast = self._scope_of(request) in (_Scope.LEXICAL_SHORTLIST, _Scope.PREVIEWED)
        return self.fast_models if self.fast_models and is_fast else self.models

    def _rules_of(self, request: Request) -> Rules:
        rules, room = self.rules, room_for(request.phrases)
        if places := places_for(request.fuzzy_targets):
            rules = with_fuzzy_targets(rules, places)
        return with_phrases(rules, self.spellings(), room) if room and self.spellings else rules

    def _check_budget(self, longest: Sequence[Batch]) -> None:
        """Warn if even batches of one sentence exceed the memory budget."""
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
    ) -> Iterator[Finished]:
        """Search one batch, after its greedy pass if it has one."""
        model, members = self.models[device], {index: requests[index] for index in batch.indices}
        first = requests[batch.indices[0]]
        if batch.greedy_shape is not None:
            plain = {i: r._replace(aligned=False, shortlist=()) for i, r in members.items()}
            passes = run_with_retries(model, self._greedy_rules, plain, batch.greedy_shape)
            for index, found in itertools.chain.from_iterable(passes):
                if batch.greedy_shape.makes_shortlists:
                    members[index] = members[index]._replace(shortlist=found.shortlist)
                if self.rules.formula.needs_greedy_length:
                    length = found.lengths[:1].sum()
                    members[index] = members[index]._replace(expected_length=length)

        model, rules, impossible = self._models_of(first)[device], self._rules_of(first), {}
        for finished in self._search_with_redraws(model, rules, members, batch.shape):
            if self._scope_of(first) is not _Scope.ALL:
                finished = [(i, found._replace(approximate=True)) for i, found in finished]
            for index, found in finished:
                forbidden = [phrase for phrase in found.request.phrases if not phrase.required]
                if not len(found.tokens) and len(forbidden) < len(found.request.phrases):
                    impossible[index] = found.request._replace(phrases=forbidden)
            yield [(index, found) for index, found in finished if index not in impossible]
        # A ban or the length limit may leave no room for the required phrases.
        yield from self._search_with_redraws(model, rules, impossible, batch.shape)

    def _search_with_redraws(
        self, model: SearchModel, rules: Rules, requests: Mapping[int, Request], shape: Shape
    ) -> Iterator[Finished]:
        """A sample that breaks a constraint ends unfinished, so others are drawn in its place."""
        if not rules.strategy.draws:
            yield from run_with_retries(model, rules, requests, shape)
            return
        wanted, incomplete = shape.beam_size, dict[int, Found]()
        for _ in range(_MOST_DRAWS):
            for finished in run_with_retries(model, rules, requests, shape):
                for index, found in finished:
                    incomplete[index] = (
                        incomplete[index].extended(found, wanted) if index in incomplete else found
                    )
                yield [
                    (i, incomplete.pop(i))
                    for i, _ in finished
                    if len(incomplete[i].tokens) >= wanted
                ]
            if not incomplete:
                return
            requests = {index: requests[index] for index in incomplete}
            rules = dataclasses.replace(rules, strategy=rules.strategy.again())
        yield list(incomplete.items())
