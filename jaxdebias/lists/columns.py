"""One n-best list as arrays, which is how reranking reads it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from jaxtyping import Float, Int
from msgspec.structs import replace

from jaxdebias.lists.records import Hypothesis, Segment


class Columns(Protocol):
    """The interface that a saved list and a list fresh from the search both offer to ranking."""

    segment: Segment
    """The fields that describe the whole list."""
    log_probs: Float[np.ndarray, " hypothesis"]
    """They include the bonus from a translation memory."""
    lengths: Int[np.ndarray, " hypothesis"]

    def texts(self, rows: Sequence[int]) -> list[str]: ...

    @property
    def coverage(self) -> Float[np.ndarray, "hypothesis source"] | None: ...

    def feature(self, name: str) -> Float[np.ndarray, " hypothesis"] | None:
        """Return a feature's values, with NaN for gaps, or None if the list lacks it."""

    def hypotheses(self, rows: Sequence[int], scores: Sequence[float]) -> tuple[Hypothesis, ...]:
        """Return these rows as objects, with these scores."""


class SavedColumns:
    """The `Columns` of a `Segment`."""

    def __init__(self, segment: Segment) -> None:
        self.segment, self._all = segment, segment.hypotheses
        self.log_probs = np.array([h.log_prob for h in self._all], np.float64)
        if segment.matches:
            self.log_probs += [h.memory_gain for h in self._all]
        self.lengths = np.array([h.length for h in self._all], np.int64)

    def texts(self, rows: Sequence[int]) -> list[str]:
        return [self._all[row].text for row in rows]

    @cached_property
    def coverage(self) -> Float[np.ndarray, "hypothesis source"] | None:
        rows = [h.coverage for h in self._all]
        return None if None in rows else np.array(rows, np.float32)

    def feature(self, name: str) -> Float[np.ndarray, " hypothesis"] | None:
        values = [(h.features or {}).get(name) for h in self._all]
        # Our search gives a costly feature to the leading hypotheses only. In other lists, a gap
        # is an error.
        allowed_gaps = len(values) - 1 if self.segment.search else 0
        return None if values.count(None) > allowed_gaps else np.array(values, np.float32)

    def hypotheses(self, rows: Sequence[int], scores: Sequence[float]) -> tuple[Hypothesis, ...]:
        return tuple(replace(self._all[row], score=s) for row, s in zip(rows, scores, strict=True))
