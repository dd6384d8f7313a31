"""The public class for a neural metric, which hides the differences between COMET and MetricX."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxdebias.errors import JaxdebiasError, check_aligned
from jaxdebias.features.comet.checkpoint import SETTINGS
from jaxdebias.features.comet.scoring import Comet
from jaxdebias.features.metricx import MetricX
from jaxdebias.hub import locate_metric
from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.text.lines import checked_lines


class NeuralMetric:
    """COMET, CometKiwi or MetricX-24. Make one with `from_pretrained`.

    Called with sources, hypotheses and perhaps references, it gives the metric's own scores.
    Whatever ranks or tunes by it negates MetricX's scores, so that higher is better.

    Attributes:
        name: The model's name on the hub, or that of its folder.
        needs_reference: It cannot score without one.
        takes_reference: It reads one if it is given.
        higher_is_better: False for MetricX, whose score counts errors.
    """

    __name__ = "metric"
    """Its name in a method's spec."""

    def __init__(self, name: str, model: Comet | MetricX, dtype: str) -> None:
        self.name, self._model, self._dtype = name, model, dtype
        self.needs_reference, self.takes_reference = model.needs_reference, model.takes_reference
        self.higher_is_better = model.best > model.worst

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        *,
        revision: str | None = None,
        dtype: str = "float32",
        devices: Devices | None = None,
    ) -> "NeuralMetric":
        """Load a metric by its name on the Hugging Face hub, or from a folder.

        Args:
            name: Such as `Unbabel/wmt22-comet-da`, `Unbabel/wmt22-cometkiwi-da` or
                `google/metricx-24-hybrid-large-v2p6`.
            revision: A branch, tag or commit on the hub.
            dtype: As for `Translator.from_pretrained`. MetricX overflows in `float16`, and takes
                `float32` in its place.
            devices: Each holds a copy. By default, all local ones.

        Returns:
            The metric.

        Raises:
            JaxdebiasError: If the model cannot be found or read, is gated, or is not supported.
        """
        keep_compiled_programs()
        folder = locate_metric(name, revision)
        kind = Comet if (folder.path / SETTINGS).is_file() else MetricX
        dtype = "float32" if kind is MetricX and dtype == "float16" else dtype
        return cls(folder.known_name, kind(folder, dtype, choose_devices(devices)), dtype)

    def __call__(
        self,
        sources: Sequence[str],
        hypotheses: Sequence[str],
        references: Sequence[str] | None = None,
    ) -> list[float]:
        if references is None and self.needs_reference:
            raise JaxdebiasError(
                f"{self.name} needs references. To rank without any, make it the utility of "
                "mbr, or use a metric that needs none, such as CometKiwi or MetricX-24"
            )
        given = {"source": sources, "hypothesis": hypotheses}
        if references is not None and self.takes_reference:
            given["reference"] = references
        texts = {name: list(checked_lines(each, name)) for name, each in given.items()}
        check_aligned(*((f"the list of {name} texts", len(each)) for name, each in texts.items()))
        if not texts["source"]:
            return []
        scores = self._model(texts["source"], texts["hypothesis"], texts.get("reference"))
        if (broken := np.flatnonzero(~np.isfinite(scores))).size:
            raise JaxdebiasError(
                f"{self.name} gave NaN or infinity for {texts['hypothesis'][broken[0]][:60]!r}. "
                f"Its weights are damaged, or overflow in its dtype, which is {self._dtype}"
            )
        return scores.tolist()

    def gains(
        self,
        sources: Sequence[str],
        hypotheses: Sequence[str],
        references: Sequence[str] | None = None,
    ) -> list[float]:
        """Score so that higher is better.

        Args:
            sources: One text for each hypothesis.
            hypotheses: The translations.
            references: One text for each, where the metric takes them.

        Returns:
            The scores, with MetricX's negated.

        Raises:
            JaxdebiasError: If the counts differ, or references are needed and not given.
        """
        sign = 1 if self.higher_is_better else -1
        return [sign * score for score in self(sources, hypotheses, references)]

    @property
    def signature(self) -> str:
        """Names the weights and the dtype, which are all that a score depends on."""
        identity = self._model.identity()
        model = identity if identity.startswith(self.name) else f"{self.name}@{identity}"
        return f"model:{model}|dtype:{self._dtype}"

    def pairwise(
        self, source: str, hypotheses: Sequence[str], references: Sequence[str]
    ) -> Float[np.ndarray, "hypothesis reference"]:
        """Compare the candidates of one source, as MBR does. COMET encodes each text once.

        Args:
            source: The text that they translate.
            hypotheses: Some candidates.
            references: Those to compare them with.

        Returns:
            The `gains` of each pair.

        Raises:
            JaxdebiasError: If the metric reads no reference.
        """
        if not self.takes_reference:
            raise JaxdebiasError(
                f"{self.name} reads no reference, so it is no utility for mbr. Use add:metric=1"
            )
        pairs = [(source, ours, theirs) for ours in hypotheses for theirs in references]
        gains = self.gains(*zip(*pairs, strict=True)) if pairs else []
        return np.reshape(gains, (len(hypotheses), len(references)))


def quality_of(metric: NeuralMetric, score: float) -> float:
    """Rescale a score to run from 0, the worst, to 1."""
    worst, best = metric._model.worst, metric._model.best
    return min(max((score - worst) / (best - worst), 0), 1)


def as_metric(
    metric: NeuralMetric | str | os.PathLike[str], dtype: str, devices: Devices | None
) -> NeuralMetric:
    """A metric that is given by name stays loaded for the next call, unless its files change."""
    if isinstance(metric, NeuralMetric):
        return metric
    if not isinstance(metric, str | os.PathLike):
        raise JaxdebiasError(f"metric is a `NeuralMetric`, or its name, and not {metric!r:.60}")
    files = sorted(Path(metric).expanduser().rglob("*"))  # A name on the hub has none.
    changed = tuple(file.stat().st_mtime_ns for file in files)
    return _loaded(os.fspath(metric), changed, dtype, tuple(choose_devices(devices)))


@lru_cache(1)
def _loaded(name: str, changed: tuple[int, ...], dtype: str, devices: Devices) -> NeuralMetric:
    return NeuralMetric.from_pretrained(name, dtype=dtype, devices=devices)
