"""One n-best list as arrays, which is how reranking reads it."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Protocol

import numpy as np
from jaxtyping import Float, Int
from msgspec.structs import replace

from jaxdebias.lists.records import Hypothesis, Segment


class Columns(Protocol):
    """What ranking reads, of a saved list or of the search's arrays alike."""

    segment: Segment
    """The facts about the whole list."""
    log_probs: Float[np.ndarray, " hypothesis"]
    """With what a translation memory added."""
    lengths: Int[np.ndarray, " hypothesis"]

    def texts(self, rows: Sequence[int]) -> list[str]: ...

    @property
    def coverage(self) -> Float[np.ndarray, "hypothesis source"] | None: ...

    def feature(self, name: str) -> Float[np.ndarray, " hypothesis"] | None:
        """A feature's values, or None if the list lacks it. A hypothesis without it has NaN."""

    def hypotheses(
        self, rows: Sequence[int], scores: Sequence[float]
    ) -> tuple[Hypothesis, ...]: ...


class SavedColumns:
    def __init__(self, segment: Segment) -> None:
        self.segment, self._all = segment, segment.hypotheses
        self.log_probs = np.fromiter(map(attrgetter("log_prob"), self._all), np.float64)
        if segment.matches:
            self.log_probs += [h.memory_gain for h in self._all]
        self.lengths = np.fromiter(map(attrgetter("length"), self._all), np.int64)

    def texts(self, rows: Sequence[int]) -> list[str]:
        return [self._all[row].text for row in rows]

    @cached_property
    def coverage(self) -> Float[np.ndarray, "hypothesis source"] | None:
        rows = [h.coverage for h in self._all]
        return None if None in rows else np.array(rows, np.float32)

    def feature(self, name: str) -> Float[np.ndarray, " hypothesis"] | None:
        values = [(h.features or {}).get(name) for h in self._all]
        # Our search gives a costly feature to the leading hypotheses only. In other lists, a gap
        # is a fault.
        allowed_gaps = len(values) - 1 if self.segment.search else 0
        return None if values.count(None) > allowed_gaps else np.array(values, np.float32)

    def hypotheses(self, rows: Sequence[int], scores: Sequence[float]) -> tuple[Hypothesis, ...]:
        return tuple(replace(self._all[row], score=s) for row, s in zip(rows, scores, strict=True))


def by_log_prob(columns: Columns) -> Int[np.ndarray, " hypothesis"]:
    """The rows by falling log-probability, then by length and text, whatever their order was."""
    log_probs = columns.log_probs
    if len(set(log_probs.tolist())) == len(log_probs):
        return log_probs.argsort()[::-1]
    texts = np.array(columns.texts(range(len(log_probs))), object)
    return np.lexsort((texts, columns.lengths, -log_probs))


def values_of(columns: Columns, name: str) -> Float[np.ndarray, " hypothesis"]:
    """A feature, or `length` or `source_length`, for each hypothesis."""
    sources = np.full(len(columns.lengths), max(columns.segment.source_length or 0, 1))
    facts = {"length": columns.lengths, "source_length": sources}
    return facts[name] if name in facts else np.asarray(columns.feature(name))
