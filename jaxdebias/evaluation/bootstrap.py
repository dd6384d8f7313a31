"""sacreBLEU's paired bootstrap test, with its seed and its results, but in constant memory."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxdebias.evaluation.metrics import Statistics


@dataclass(frozen=True)
class Score:
    value: float
    interval: float | None = None
    """Half the width of the 95% bootstrap interval, when systems are compared."""
    p_value: float | None = None
    """The p-value of the difference from the first system, by paired bootstrap."""

    def __str__(self) -> str:
        return format(self)

    def __format__(self, digits: str) -> str:
        digits = digits or ".2f"
        interval = "" if self.interval is None else f" ±{self.interval:{digits}}"
        significance = "" if self.p_value is None else f" (p={self.p_value:.3f})"
        return f"{self.value:{digits}}{interval}{significance}"


def bootstrap_seed() -> int | None:
    chosen = os.environ.get("SACREBLEU_SEED", "12345")
    return None if chosen.lower() == "none" else int(chosen)


def tested_scores(
    systems: Sequence[Statistics], score: Callable[[np.ndarray], float], resamples: int
) -> list[Score]:
    """Score each system. If there are several, test each against the first."""
    whole = [score(statistics.sum(axis=0)) for statistics in systems]
    if len(systems) == 1:
        return [Score(whole[0])]
    rng, lines = np.random.default_rng(bootstrap_seed()), len(systems[0])
    scores: Float[np.ndarray, "system resample"] = np.empty((len(systems), resamples))
    for column in scores.T:
        times_drawn = np.bincount(rng.choice(lines, lines), minlength=lines).astype(float)
        column[:] = [score(times_drawn @ statistics) for statistics in systems]

    ordered, tail = np.sort(scores), resamples // 40
    intervals = (ordered[:, -1 - tail] - ordered[:, tail]) / 2
    p_values: list[float | None] = [None]
    for system in range(1, len(systems)):
        gaps, real = np.abs(scores[system] - scores[0]), abs(whole[system] - whole[0])
        # sacreBLEU's strict comparison would call no difference at all highly significant.
        larger = int((gaps - gaps.mean() > real).sum()) if real else resamples
        p_values.append((larger + 1) / (resamples + 1))
    return list(map(Score, whole, intervals.tolist(), p_values))
