"""Any metric as statistics for each text, whose sums over the lines give a score."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from jaxtyping import Float

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.evaluation.metrics import NAMES, Metrics
from jaxdebias.files.reading import FilePath

OwnMetric: TypeAlias = Callable[[list[str], list[str], list[str]], Sequence[float]]
"""Maps sources, hypotheses and references to a score each, as COMET does.

Higher is better, unless its attribute `higher_is_better` is false.
"""
Totals: TypeAlias = Float[np.ndarray, "*choice statistic"]


def resolved(metric: FilePath | OwnMetric) -> str | OwnMetric:
    """Load a neural metric from its folder or its name on the hub. Return any other as it is."""
    if callable(metric) or metric in NAMES:
        return metric
    if "/" not in str(metric) and not Path(str(metric)).exists():
        raise unknown_name("metric", metric, [*NAMES, "Unbabel/wmt22-comet-da"])
    from jaxdebias.features.neural_metric import as_metric

    return as_metric(metric, "float32", None)


class Objective:
    """One metric on one test set. It computes the statistics of each text only once."""

    def __init__(
        self, metric: str | OwnMetric, metrics: Metrics, sources: Sequence[str] | None
    ) -> None:
        if sources is None and hasattr(metric, "needs_reference"):
            raise JaxdebiasError("a neural metric reads the sources. Give them, as with --source")
        self._metric, self._metrics, self._sources = metric, metrics, sources
        self._known: dict[tuple[int, str], Sequence[float]] = {}
        own_name = getattr(metric, "name", None) or getattr(metric, "__name__", "a function")
        self.name: str = NAMES[metric] if isinstance(metric, str) else own_name
        self.sign = 1 if getattr(metric, "higher_is_better", True) else -1

    def signature(self, **more: object) -> str:
        if not callable(self._metric):
            return self._metrics.signature(self._metric, **more)
        own = getattr(self._metric, "signature", None) or f"the mean of {self.name}"
        return "|".join([own, *(f"{key}:{value}" for key, value in more.items())])

    def statistics(self, texts: Sequence[tuple[int, str]]) -> Float[np.ndarray, "text statistic"]:
        """Return the statistics of each `(line, text)`."""
        if new := [each for each in dict.fromkeys(texts) if each not in self._known]:
            new.sort(key=lambda each: each[0])  # Each line's references are then prepared once.
            self._known.update(zip(new, self._measure(new), strict=True))
        return np.array([self._known[each] for each in texts], float)

    def corpus_score(self, totals: Float[np.ndarray, " statistic"]) -> float:
        """Turn summed statistics into the score to report: sacreBLEU's own, or a mean."""
        if callable(self._metric):
            return float(totals[0] / totals[1])
        return self._metrics.score(self._metric, totals)

    def scores(self, totals: Totals) -> Float[np.ndarray, "*choice"]:
        """Score many sums at once, which sacreBLEU cannot. `sign` makes higher always better."""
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
    is_zero = (counts[..., -1] <= 0) | (matches[..., 0] <= 0)
    return np.where(is_zero, 0, 100 * np.exp(precision + brevity))


def _chrf(totals: Totals) -> Float[np.ndarray, "*choice"]:
    ours, theirs, matches = (totals[..., first::3] for first in range(3))
    present = (ours > 0) & (theirs > 0)
    matches, orders = np.where(present, matches, 0), np.maximum(present.sum(axis=-1), 1)
    precision = (matches / np.maximum(ours, 1)).sum(axis=-1) / orders
    recall = (matches / np.maximum(theirs, 1)).sum(axis=-1) / orders
    return 500 * precision * recall / np.maximum(4 * precision + recall, 1e-16)
