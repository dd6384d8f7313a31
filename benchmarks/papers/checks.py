"""Where a claim fails, is the fault ours? Each check takes one part of ours out of the result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import jaxdebias as jd
from benchmarks.papers.study import Study
from benchmarks.quality.saved import decoded
from jaxdebias.evaluation.faults import is_copy

_ROUNDING, _SEEDS = 0.01, 6


def regressors(study: Study, beam: int) -> None:
    """HSR at alpha 1 with scikit-learn's regressors in place of ours, and with other seeds."""
    nbest = decoded(study.test, beam)
    lists = [
        (np.array([[h.length] for h in s.hypotheses]), np.array([h.log_prob for h in s.hypotheses]))
        for s in nbest
    ]
    line = LinearRegression().fit(*map(np.concatenate, zip(*lists, strict=True)))
    forest = RandomForestRegressor(3, random_state=np.random.RandomState(0))  # Each fit draws anew.
    residuals = {
        "c-hsr:regressor=linear": [y - line.predict(x) for x, y in lists],
        "s-hsr:regressor=forest": [y - forest.fit(x, y).predict(x) for x, y in lists],
    }
    rows: list[dict[str, Any]] = []
    for spec, scores in residuals.items():
        theirs = [s.hypotheses[r.argmax()].text for s, r in zip(nbest, scores, strict=True)]
        rows.append({"Method": spec, "By": "scikit-learn", "BLEU": study.bleu(theirs)})
    for spec in (f"s-hsr:regressor={name}" for name in ("mlp", "mlp-paper", "forest")):
        bleus = [study.bleu(nbest.rescore(f"{spec},seed={n}").best_texts()) for n in range(_SEEDS)]
        span = f"{min(bleus):.2f} to {max(bleus):.2f}"
        rows.append({"Method": spec, "By": f"each of {_SEEDS} seeds", "BLEU": span})
    study.publish("regressor-checks", rows)


def faults(study: Study, name: str, systems: Mapping[str, list[str]]) -> None:
    """Count empty output and copies, and score the lines on which no system copies."""
    copies = {system: _copies(study, texts) for system, texts in systems.items()}
    clean = np.flatnonzero(~np.any(list(copies.values()), axis=0))
    rows: list[dict[str, Any]] = [
        {
            "System": system,
            "Empty": texts.count(""),
            "Copies": int(copies[system].sum()),
            "BLEU": study.bleu(texts),
            f"On the {len(clean)} lines that none copies": study.bleu(texts, clean),
        }
        for system, texts in systems.items()
    ]
    study.publish(f"{name}-faults", rows)


def search_errors(study: Study, spec: str, beam: int) -> None:
    """A copy is the search's fault if the raw list holds something that `spec` scores higher."""
    steered, raw = (decoded(study.test, beam, search).rescore(spec) for search in (spec, "raw"))
    copied = _copies(study, steered.best_texts())
    beaten = copied & (_best_scores(raw) > _best_scores(steered) + _ROUNDING)
    row = {"Search": spec, "Copies": int(copied.sum()), "Search errors": int(beaten.sum())}
    study.publish("search-errors", [row])


def _copies(study: Study, texts: list[str]) -> np.ndarray:
    lines = zip(texts, study.test.sources, study.test.references, strict=True)
    return np.array([is_copy(text, source, [reference]) for text, source, reference in lines])


def _best_scores(nbest: jd.NBest) -> np.ndarray:
    return np.array([segment.hypotheses[0].score for segment in nbest])
