"""What the two studies share: a development set, a test set, tuning, and tests of significance."""

import functools
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

import jaxdebias as jd
from benchmarks.common import RESULTS, publish, save_figure
from benchmarks.corpora import Corpus
from benchmarks.quality.saved import translator
from jaxdebias.evaluation.metrics import Metrics

_RESAMPLES = 1000
_LEVEL = 1.0
"""Within this much is level. Shi et al.'s own corrections fall by up to 1 BLEU at beam 200."""

Expected = Literal["more", "less", "level"]
"""What a claim says of a difference."""


@dataclass(frozen=True)
class Study:
    name: str
    test: Corpus
    dev: Corpus
    claims: list[dict[str, Any]] = field(default_factory=list)

    @functools.cached_property
    def _metrics(self) -> Metrics:
        lines, language = len(self.test.references), self.test.target_lang
        return Metrics(self.test.references, lines=lines, target_lang=language)

    def bleu(self, texts: list[str], lines: np.ndarray | slice = slice(None)) -> float:
        return self._counted(self._statistics(texts)[lines].sum(axis=0))

    def tuned(self, spec: str, lists: jd.NBest | None = None, **search_options: Any) -> str:
        """The best weights on the development set: of a reranker of `lists`, or of a search."""
        found_by = lists and [lists[0].search, lists[0].hypotheses]
        identity = repr([spec, self.dev, found_by, search_options]).encode()
        path = RESULTS / "lists" / f"{hashlib.sha256(identity).hexdigest()[:20]}.tuned.json"
        if not path.exists():
            if lists is None:
                search_options |= {"translator": translator(self.dev), "work_dir": path.parent}
            data, language = lists or self.dev.sources, self.dev.target_lang
            best = jd.tune(spec, data, self.dev.references, target_lang=language, **search_options)
            path.write_text(json.dumps(best.spec))
        return json.loads(path.read_text())

    def compare(
        self, claim: int, what: str, ours: list[str], theirs: list[str], expected: Expected = "more"
    ) -> None:
        """Note a difference in BLEU, with its 95% interval by paired bootstrap."""
        left, right = self._statistics(ours), self._statistics(theirs)
        draws = resamples(len(ours))
        gaps = [
            self._counted(a) - self._counted(b)
            for a, b in zip(draws @ left, draws @ right, strict=True)
        ]
        self.note(claim, f"BLEU, {what}", self.bleu(ours) - self.bleu(theirs), gaps, expected)

    def note(
        self, claim: int, what: str, value: float, resampled: Any, expected: Expected = "more"
    ) -> None:
        low, high = np.percentile(resampled, [2.5, 97.5])
        figure = f"{value:+.2f} ({low:+.2f} to {high:+.2f})"
        self.claims.append({
            "Claim": claim,
            "Difference": what,
            "Expected": expected,
            "95% interval": figure,
            "Verdict": verdict(low, high, expected),
        })  # fmt: skip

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


def verdict(low: float, high: float, expected: Expected) -> str:
    """A claim holds if the whole interval bears it out, and fails if none of it does."""
    least, most = {"more": (0, np.inf), "less": (-np.inf, 0), "level": (-_LEVEL, _LEVEL)}[expected]
    if least < low and high < most:
        return "holds"
    return "fails" if high < least or most < low else "too close to tell"


def resamples(lines: int) -> np.ndarray:
    """How often each line is drawn, as `[resample, line]`."""
    return np.random.default_rng(0).multinomial(lines, np.full(lines, 1 / lines), _RESAMPLES)
