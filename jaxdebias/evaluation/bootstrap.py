"""sacreBLEU's paired bootstrap test, with its seed and its results, but one resample at a time."""

import os
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from jaxdebias.evaluation.metrics import Statistics


def seed() -> int | None:
    chosen = os.environ.get("SACREBLEU_SEED", "12345")
    return None if chosen.lower() == "none" else int(chosen)


def compare(
    systems: Sequence[Statistics], score: Callable[[np.ndarray], float], resamples: int
) -> list[tuple[float, float | None]]:
    """For each system, half the width of its 95% interval, and its p-value against the first."""
    rng, lines = np.random.default_rng(seed()), len(systems[0])
    scores: Float[np.ndarray, "system resample"] = np.empty((len(systems), resamples))
    for column in scores.T:
        times_drawn = np.bincount(rng.choice(lines, lines), minlength=lines).astype(float)
        column[:] = [score(times_drawn @ statistics) for statistics in systems]

    ordered, tail = np.sort(scores), resamples // 40
    intervals = (ordered[:, -1 - tail] - ordered[:, tail]) / 2
    whole = [score(statistics.sum(axis=0)) for statistics in systems]
    p_values: list[float | None] = [None]
    for system in range(1, len(systems)):
        gaps, real = np.abs(scores[system] - scores[0]), abs(whole[system] - whole[0])
        # sacreBLEU's strict comparison would call no difference at all highly significant.
        larger = int((gaps - gaps.mean() > real).sum()) if real else resamples
        p_values.append((larger + 1) / (resamples + 1))
    return list(zip(intervals.tolist(), p_values, strict=True))
