"""A metric as tuning needs it: statistics for each text, computed once, whose sums give a score."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from jaxtyping import Float

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.evaluation.metrics import NAMES, Metrics

OwnMetric: TypeAlias = Callable[[list[str], list[str], list[str]], Sequence[float]]
"""Maps sources, hypotheses and references to a score each, as COMET does.

Higher is better, unless its attribute `higher_is_better` is false.
"""
Totals: TypeAlias = Float[np.ndarray, "*choice statistic"]


def resolved(metric: str | os.PathLike[str] | OwnMetric) -> str | OwnMetric:
    """A name on the hub or a folder is a neural metric's, which is loaded."""
    if callable(metric) or metric in NAMES:
        return metric
    if not isinstance(metric, str | os.PathLike) or not (
        "/" in str(metric) or Path(metric).exists()
    ):
        raise unknown_name("metric", metric, [*NAMES, "Unbabel/wmt22-comet-da"])
    from jaxdebias.features.neural_metric import as_metric

    return as_metric(metric, "float32", None)


class Objective:
    def __init__(
        self, metric: str | OwnMetric, metrics: Metrics, sources: Sequence[str] | None
    ) -> None:
        if sources is None and hasattr(metric, "needs_reference"):
            raise JaxdebiasError("a neural metric reads the sources. Give them, as with --source")
        self._metric, self._metrics, self._sources = metric, metrics, sources
        self.sign = 1 if getattr(metric, "higher_is_better", True) else -1
        """Turns a score into a gain, which is to be made as high as it can be."""
        self._known: dict[tuple[int, str], Sequence[float]] = {}

    @property
    def name(self) -> str:
        if isinstance(self._metric, str):
            return NAMES[self._metric]
        return getattr(self._metric, "name", None) or getattr(
            self._metric, "__name__", "a function"
        )

    @property
    def signature(self) -> str:
        if callable(self._metric):
            return getattr(self._metric, "signature", None) or f"the mean of {self.name}"
        return self._metrics.signature(self._metric)

    def statistics(self, texts: Sequence[tuple[int, str]]) -> Float[np.ndarray, "text statistic"]:
        """The statistics of texts that each come after the number of their line."""
        if new := [each for each in dict.fromkeys(texts) if each not in self._known]:
            self._known.update(zip(new, self._measure(new), strict=True))
        return np.array([self._known[each] for each in texts], float)

    def of(self, texts: Sequence[str]) -> float:
        """The gain of one text for each line."""
        return float(self.scores(self.statistics(list(enumerate(texts))).sum(axis=0)))

    def scores(self, totals: Totals) -> Float[np.ndarray, "*choice"]:
        """The gains of many sums of statistics. sacreBLEU would take too long over thousands."""
        if callable(self._metric):
            return self.sign * totals[..., 0] / totals[..., 1]
        return _bleu(totals) if self._metric == "bleu" else _chrf(totals)

    def _measure(self, texts: Sequence[tuple[int, str]]) -> Iterable[Sequence[float]]:
        if not callable(self._metric):
            return self._metrics.statistics_of(self._metric, texts)
        sources = [self._sources[line] if self._sources else "" for line, _ in texts]
        lines, hypotheses = [line for line, _ in texts], [text for _, text in texts]
        found = [
            np.asarray(self._metric(sources, hypotheses, [stream[n] for n in lines]), float)
            for stream in self._metrics.references
        ]
        if any(scores.shape != (len(texts),) or not np.isfinite(scores).all() for scores in found):
            raise JaxdebiasError("a metric must return one finite number for each hypothesis")
        return [(score, 1.0) for score in np.mean(found, axis=0).tolist()]


def _bleu(totals: Totals) -> Float[np.ndarray, "*choice"]:
    """BLEU with sacreBLEU's smoothing: the k-th order with no match counts 2 ** -k matches."""
    length, reference = totals[..., 0], totals[..., 1]
    matches, counts = totals[..., 2:6], totals[..., 6:]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    precision = np.log(smoothed / np.maximum(counts, 1)).mean(axis=-1)
    brevity = np.minimum(0, 1 - reference / np.maximum(length, 1))
    return 100 * np.exp(precision + brevity) * (counts[..., -1] > 0) * (matches[..., 0] > 0)


def _chrf(totals: Totals) -> Float[np.ndarray, "*choice"]:
    ours, theirs, matches = (totals[..., first::3] for first in range(3))
    present = (ours > 0) & (theirs > 0)
    precision, recall = (
        (present * matches / np.maximum(counts, 1)).sum(axis=-1)
        / np.maximum(present.sum(axis=-1), 1)
        for counts in (ours, theirs)
    )
    return 500 * precision * recall / np.maximum(4 * precision + recall, 1e-16)
