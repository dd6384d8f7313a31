"""The systems that a diagnosis compares, and the measurements that its tables share."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from jaxdebias.checks import Checks
from jaxdebias.diagnosis.table import Row
from jaxdebias.evaluation.faults import is_copy, is_loop
from jaxdebias.evaluation.metrics import NAMES, Metrics
from jaxdebias.evaluation.objective import Objective
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment, join_line

LogProbs: TypeAlias = list[dict[str, float]]
"""For each line, some texts with their log-probabilities."""

_SHORT, _LONG = 0.6, 1.6
"""The bounds of a normal output's length in characters, relative to the reference's."""


class Study:
    """Each system's `outputs`, the n-best `lists` of the systems that have them, and the test set.

    `metrics` holds the references, and is None if there are none.
    """

    def __init__(
        self,
        outputs: dict[str, list[str]],
        lists: dict[str, NBest],
        sources: Sequence[str] | None,
        metrics: Metrics | None,
    ) -> None:
        self.outputs, self.lists, self.sources, self.metrics = outputs, lists, sources, metrics
        self.lines = range(len(next(iter(outputs.values()))))
        self.candidates = {name: [*map(_candidates, each.lines())] for name, each in lists.items()}
        self.all_candidates: LogProbs = [
            _pooled(pair for own in self.candidates.values() for pair in own[line].items())
            for line in self.lines
        ]
        self.fault = functools.cache(self._fault)
        self._objectives = {n: Objective(n, metrics, sources) for n in NAMES} if metrics else {}

    def references(self, line: int) -> list[str]:
        return self.metrics.of_line(line) if self.metrics else []

    def chrf(self, texts: Sequence[tuple[int, str]]) -> list[float]:
        """Return the sentence chrF of each `(line, text)`."""
        objective = self._objectives["chrf"]
        return objective.scores(objective.statistics(texts)).tolist() if texts else []

    def scores(self, system: str, lines: Sequence[int]) -> Row:
        """Measure a system's BLEU, chrF, length ratio and number of faults on some lines."""
        texts = [(line, self.outputs[system][line]) for line in lines]
        row: Row = {"lines": len(lines), **dict.fromkeys(NAMES), "length_ratio": None}
        for name, objective in self._objectives.items():
            row[name] = objective.corpus_score(objective.statistics(texts).sum(axis=0))
        if expected := self.metrics.references[0] if self.metrics else self.sources:
            characters = max(sum(len(expected[line]) for line in lines), 1)
            row["length_ratio"] = sum(len(text) for _, text in texts) / characters
        return row | {"faulty": sum(self.fault(*each) is not None for each in texts)}

    def values(self, rows: Sequence[Row], key: str) -> dict[str, list[Any]]:
        """Collect each system's values in a column, leaving out None."""
        known = [row for row in rows if row[key] is not None]
        return {name: [r[key] for r in known if r["system"] == name] for name in self.outputs}

    def points(self, rows: Sequence[Row], x: str, y: str) -> dict[str, dict[Any, Any]]:
        """Collect each system's `{x: y}` from two columns."""
        return {name: {r[x]: r[y] for r in rows if r["system"] == name} for name in self.outputs}

    def _fault(self, line: int, text: str) -> str | None:
        """Name a text's worst fault. Without references, it is compared with the source."""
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


def _candidates(parts: list[Segment]) -> dict[str, float]:
    """Return a line's texts with their log-probabilities.

    A split line gives only its winner and its most probable text. A line from a translation memory
    gives none, since the model never scored it.
    """
    if any(part.recalled for part in parts):
        return {}
    lists = [part.hypotheses for part in parts if part.hypotheses]
    likeliest = [max(each, key=lambda h: h.log_prob) for each in lists]
    choices = [[h] for h in lists[0]] if len(lists) == 1 else [[e[0] for e in lists], likeliest]
    return _pooled(
        (join_line(parts, (h.text for h in choice)), sum(h.log_prob for h in choice))
        for choice in choices
    )


def _pooled(texts: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Keep each text's highest log-probability, and put the most probable text last."""
    return dict(sorted(texts, key=lambda each: each[1]))
