"""The systems that a diagnosis compares, and what is known beside them."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

from jaxdebias.checks import Checks
from jaxdebias.evaluation.faults import is_copy, is_loop
from jaxdebias.evaluation.metrics import Metrics
from jaxdebias.evaluation.objective import Objective
from jaxdebias.lists.nbest import NBest

_SHORT, _LONG = 0.6, 1.6
"""Characters, over those of the reference."""


@dataclasses.dataclass(frozen=True)
class Study:
    outputs: dict[str, list[str]]
    lists: dict[str, NBest]
    """Of those systems that have them."""
    sources: Sequence[str] | None
    metrics: Metrics | None
    """With the references."""
    _faults: dict[tuple[int, str], str | None] = dataclasses.field(default_factory=dict)

    @property
    def lines(self) -> range:
        return range(len(next(iter(self.outputs.values()))))

    def references(self, line: int) -> list[str]:
        return self.metrics.of_line(line) if self.metrics else []

    def chrf(self, texts: Sequence[tuple[int, str]]) -> list[float]:
        """Of texts that each come after the number of their line."""
        return self._chrf.scores(self._chrf.statistics(texts)).tolist() if texts else []

    def fault(self, line: int, text: str) -> str | None:
        """The gravest that can be told from the texts. With no reference, the source stands in."""
        if (line, text) not in self._faults:
            self._faults[line, text] = self._fault(line, text)
        return self._faults[line, text]

    def _fault(self, line: int, text: str) -> str | None:
        source, references = self.sources[line] if self.sources else "", self.references(line)
        expected = len((references or [source])[0].strip())
        faults = {
            "empty": expected and not text.strip(),
            "copy": is_copy(text, source, references),
            "loop": is_loop(text, references or [source]),
            "short": references and len(text) < _SHORT * expected,
            "long": references and len(text) > _LONG * expected,
            "number": any(each.kind == "number" for each in Checks(source).faults(text)),
        }
        return next((name for name, is_found in faults.items() if is_found), None)

    @cached_property
    def _chrf(self) -> Objective:
        assert self.metrics is not None
        return Objective("chrf", self.metrics, self.sources)
