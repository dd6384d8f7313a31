"""What the two studies share: a development set, a test set, tuning, and tests of significance."""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import jaxdebias as jd
from benchmarks.common import RESULTS, publish, save_figure
from benchmarks.corpora import Corpus
from benchmarks.saved import translator
from jaxdebias.evaluation.metrics import Metrics

_RESAMPLES = 1000


@dataclass(frozen=True)
class Study:
    name: str
    test: Corpus
    dev: Corpus | None
    """Without one, every method keeps its default weights."""
    claims: list[dict[str, Any]] = field(default_factory=list)

    @functools.cached_property
    def _metrics(self) -> Metrics:
        lines, language = len(self.test.references), self.test.target_lang
        return Metrics(self.test.references, lines=lines, target_lang=language)

    def bleu(self, texts: list[str]) -> float:
        return self._counted(self._statistics(texts).sum(axis=0))

    def tuned(self, spec: str, lists: jd.NBest | None = None, **search_options: Any) -> str:
        """The best weights on the development set: of a reranker of `lists`, or of a search."""
        if self.dev is None:
            return spec
        found_by = lists and [lists[0].search, lists[0].hypotheses]
        identity = repr([spec, self.dev, found_by, search_options]).encode()
        path = RESULTS / "lists" / f"{hashlib.sha256(identity).hexdigest()[:20]}.tuned.json"
        if not path.exists():
            if lists is None:
                model = translator(self.dev.model, self.dev.source_lang, self.dev.target_lang)
                search_options |= {"translator": model, "work_dir": path.parent}
            data, language = lists or self.dev.sources, self.dev.target_lang
            best = jd.tune(spec, data, self.dev.references, target_lang=language, **search_options)
            path.write_text(json.dumps(best.spec))
        return json.loads(path.read_text())

    def compare(self, claim: int, what: str, ours: list[str], theirs: list[str]) -> None:
        """Note a difference in BLEU, with its 95% interval by paired bootstrap."""
        left, right = self._statistics(ours), self._statistics(theirs)
        draws = resamples(len(ours))
        gaps = [
            self._counted(a) - self._counted(b)
            for a, b in zip(draws @ left, draws @ right, strict=True)
        ]
        self.note(claim, f"BLEU, {what}", self.bleu(ours) - self.bleu(theirs), gaps)

    def note(self, claim: int, what: str, value: float, resampled: Any) -> None:
        low, high = np.percentile(resampled, [2.5, 97.5])
        figure = f"{value:+.2f} ({low:+.2f} to {high:+.2f})"
        self.claims.append({"Claim": claim, "Difference": what, "95% interval": figure})

    def publish(self, table: str, rows: list[dict[str, Any]]) -> None:
        publish(f"{self.name}-{table}", rows)

    def publish_claims(self) -> None:
        self.publish("claims", sorted(self.claims, key=lambda row: row["Claim"]))

    def save(self, figure: str, ax: Axes) -> None:
        ax.set_title(self.test.name, parse_math=False)
        save_figure(f"{self.name}-{figure}", ax)

    def _statistics(self, texts: list[str]) -> np.ndarray:
        return self._metrics.statistics("bleu", [texts])[0]

    def _counted(self, totals: np.ndarray) -> float:
        return self._metrics.score("bleu", totals)


def resamples(lines: int) -> np.ndarray:
    """How often each line is drawn, as `[resample, line]`."""
    return np.random.default_rng(0).multinomial(lines, np.full(lines, 1 / lines), _RESAMPLES)
