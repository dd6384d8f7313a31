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
    """A saved list has these, and so has the search's output before any `Hypothesis` is made."""

    segment: Segment
    """The facts about the whole list."""
    log_probs: Float[np.ndarray, " hypothesis"]
    lengths: Int[np.ndarray, " hypothesis"]

    @property
    def texts(self) -> Sequence[str]: ...

    @property
    def coverage(self) -> Float[np.ndarray, "hypothesis source"] | None: ...

    def feature(self, name: str) -> Float[np.ndarray, " hypothesis"] | None:
        """None unless every hypothesis has it."""

    def hypotheses(
        self, rows: Sequence[int], scores: Sequence[float]
    ) -> tuple[Hypothesis, ...]: ...


class SavedColumns:
    def __init__(self, segment: Segment) -> None:
        self.segment, self._all = segment, segment.hypotheses
        self.log_probs = np.fromiter(map(attrgetter("log_prob"), self._all), np.float64)
        self.lengths = np.fromiter(map(attrgetter("length"), self._all), np.int64)

    @cached_property
    def texts(self) -> Sequence[str]:
        return list(map(attrgetter("text"), self._all))

    @cached_property
    def coverage(self) -> Float[np.ndarray, "hypothesis source"] | None:
        rows = [h.coverage for h in self._all]
        return None if None in rows else np.array(rows, np.float32)

    def feature(self, name: str) -> Float[np.ndarray, " hypothesis"] | None:
        values = [(h.features or {}).get(name) for h in self._all]
        return None if None in values else np.array(values, np.float32)

    def hypotheses(self, rows: Sequence[int], scores: Sequence[float]) -> tuple[Hypothesis, ...]:
        return tuple(replace(self._all[row], score=s) for row, s in zip(rows, scores, strict=True))


def by_log_prob(columns: Columns) -> Int[np.ndarray, " hypothesis"]:
    """An order that no earlier ranking has touched. Ties go by length, and then by text."""
    if (columns.log_probs[1:] < columns.log_probs[:-1]).all():
        return np.arange(len(columns.log_probs))
    order = np.lexsort((columns.lengths, -columns.log_probs))
    log_probs, lengths = columns.log_probs[order], columns.lengths[order]
    if ((log_probs[1:] == log_probs[:-1]) & (lengths[1:] == lengths[:-1])).any():
        texts = np.array(columns.texts, object)
        return np.lexsort((texts, columns.lengths, -columns.log_probs))
    return order


def values_of(columns: Columns, name: str) -> Float[np.ndarray, " hypothesis"]:
    """On the host, what `candidates.column` is on the device."""
    sources = np.full(len(columns.lengths), max(columns.segment.source_length or 0, 1))
    facts = {"length": columns.lengths, "source_length": sources}
    return facts[name] if name in facts else np.asarray(columns.feature(name))
