"""Prove each sentence's best output with the narrowest beam that can."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from jaxdebias.errors import JaxdebiasError
from jaxdebias.runtime.progress import waiting
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Found, Request
from jaxdebias.search.slots import Finished
from jaxdebias.search.state import Rules

_BEAMS = (8, 64, 256, 1024)
"""Tried before the budget itself. All but the first give up as soon as they are too narrow."""


@dataclasses.dataclass(frozen=True)
class _Attempt(Engine):
    gives_up: bool = False

    @cached_property
    def rules(self) -> Rules:
        rules = super().rules
        strategy = dataclasses.replace(rules.strategy, gives_up=self.gives_up)  # type: ignore[type-var]
        return dataclasses.replace(rules, strategy=strategy)


class ExactEngine(Engine):
    """Widens the beam up to `beam_size`. Each attempt must beat the best output so far."""

    def __post_init__(self) -> None:
        if str(self.method) != "raw":
            raise JaxdebiasError(
                f"exact finds the most probable output, so it takes no method such as {self.method}"
            )

    def search(self, requests: Sequence[Request]) -> Iterator[Finished]:
        left, best, attempts = dict(enumerate(requests)), dict[int, Found](), self._attempts()
        with waiting("Searching", len(requests)) as advance:
            for attempt in attempts:
                indices = list(left)
                for finished in attempt.search(list(left.values())):
                    for index, found in ((indices[at], found) for at, found in finished):
                        better = found if len(found.tokens) else best.get(index, found)
                        best[index] = better._replace(proven=found.proven, saw_nan=found.saw_nan)
                        if len(found.tokens):
                            left[index] = left[index]._replace(to_beat=found.log_probs.item(0))
                    ended = [
                        indices[at]
                        for at, found in finished
                        if found.proven or found.saw_nan or attempt is attempts[-1]
                    ]
                    advance(len(ended))
                    if ended:
                        yield [(i, _winner(best.pop(i), left.pop(i))) for i in ended]

    def warm_up(self, requests: Sequence[Request], sentences: int) -> None:
        for attempt in self._attempts():
            attempt.warm_up(requests, sentences)

    def _attempts(self) -> list[Engine]:
        widest = self.options.beam_size
        beams = [beam for beam in _BEAMS if 2 * beam <= widest]
        same: dict[str, Any] = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        del same["options"]
        return [
            _Attempt(
                options=dataclasses.replace(self.options, beam_size=beam),
                gives_up=_BEAMS[0] < beam < widest,
                **same,
            )
            for beam in (*beams, widest)
        ]


def _winner(found: Found, request: Request) -> Found:
    """The other finished outputs were only met on the way, and are not the next best."""
    return found.take([0] if len(found.tokens) else [])._replace(request=request)


def engine_for(options: SearchOptions) -> type[Engine]:
    return ExactEngine if options.exact else Engine
