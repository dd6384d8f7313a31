"""Coverage-aware scores (Li et al. 2018). The defaults are their English-German settings.

`C_i` is the attention that source token `i` has received, summed over target steps, `X` the
source length, `s` the log-probability and `lp` the length penalty of Wu et al. 2016.
"""

from typing import ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdebias.runtime.sums import ordered_sum
from jaxdebias.scoring.candidates import Candidates, Scores
from jaxdebias.scoring.length import EXPONENTS, length_penalty
from jaxdebias.scoring.stage import Formula, Range, weight

COVERAGE_FLOOR = 1e-6
"""The least coverage that a token is taken to have, so that no logarithm is infinite."""

_ALPHAS = Range(0.1, 0.7, 0.1, high=1.0, reaches_high=False)
_UP_TO_HALF = Range(0.0, 0.5, 0.1)


def coverage_score(candidates: Candidates, beta: float | Array) -> Scores:
    """`CS = sum_i log max(C_i, beta)`."""
    return _summed_logs(candidates, low=jnp.maximum(beta, COVERAGE_FLOOR), high=None)


def coverage_penalty(candidates: Candidates) -> Scores:
    """`CP = sum_i log min(C_i, 1)`."""
    return _summed_logs(candidates, low=COVERAGE_FLOOR, high=1.0)


def _summed_logs(candidates: Candidates, low: float | Array, high: float | None) -> Scores:
    assert candidates.coverage is not None
    assert candidates.source_mask is not None
    logs = jnp.log(jnp.clip(candidates.coverage, low, high))
    return ordered_sum(jnp.where(candidates.source_mask[:, None, :], logs, 0))


def _source_length(candidates: Candidates) -> Float[Array, "sentence 1"]:
    assert candidates.source_length is not None
    return candidates.source_length


class CoverageFormula(Formula):
    """`layer` and `head` choose the attention map: by default the last layer's mean head."""

    layer: int | None = None
    head: int | None = None

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"coverage", "source_length"})

    @property
    def attention_map(self) -> tuple[int | None, int | None] | None:
        return None if self.layer is None and self.head is None else (self.layer, self.head)


class CoveragePenalty(CoverageFormula):
    """`s + lam * CP`."""

    name = "cp"
    lam: float = weight(default=0.1, within=_UP_TO_HALF)

    def score(self, candidates: Candidates) -> Scores:
        return candidates.log_prob + self.lam * coverage_penalty(candidates)


class CoverageScore(CoverageFormula):
    """`(1 - alpha) * s + alpha * CS`, at every step of the search."""

    name = "cs"
    alpha: float = weight(default=0.3, within=_ALPHAS)
    beta: float = weight(default=0.2, within=_UP_TO_HALF)
    search: bool = True

    def score(self, candidates: Candidates) -> Scores:
        covered = coverage_score(candidates, self.beta)
        return (1 - self.alpha) * candidates.log_prob + self.alpha * covered


class NormalizedPenalty(CoverageFormula):
    """`s / lp(w) + lam * CP`, or with `per_source`, `s / lp(w) + lam * CP / X`."""

    name = "ln+cp"
    parts: ClassVar = {"gnmt": {"alpha": "w"}, "cp": {"lam": "lam"}}
    w: float = weight(default=0.4, within=EXPONENTS)
    lam: float = weight(default=0.1, within=_UP_TO_HALF)
    per_source: bool = False

    def score(self, candidates: Candidates) -> Scores:
        penalty = coverage_penalty(candidates)
        if self.per_source:
            penalty /= _source_length(candidates)
        return candidates.log_prob / length_penalty(candidates.length, self.w) + self.lam * penalty


class NormalizedScore(CoverageFormula):
    """`(1 - alpha) * s / lp(w) + alpha * CS / X`. With `shared`, `lp(w)` divides `CS` too."""

    name = "ln+cs"
    parts: ClassVar = {"gnmt": {"alpha": "w"}, "cs": {"alpha": "alpha", "beta": "beta"}}
    w: float = weight(default=1.2, within=EXPONENTS)
    alpha: float = weight(default=0.5, within=_ALPHAS)
    beta: float = weight(default=0.1, within=_UP_TO_HALF)
    shared: bool = False
    search: bool = True

    def score(self, candidates: Candidates) -> Scores:
        return _normalized_score(candidates, self.w, self.alpha, self.beta, shared=self.shared)


class NormalizedPenaltyAndScore(CoverageFormula):
    """Search as `ln+cs`; rerank by `s / lp(w) + alpha / (1 - alpha) * CS / X + lam * CP / X`."""

    name = "ln+cp+cs"
    parts: ClassVar = {
        "ln+cs": {"w": "w", "alpha": "alpha", "beta": "beta"},
        "ln+cp:per_source=true": {"lam": "lam"},
    }
    w: float = weight(default=1.0, within=EXPONENTS)
    lam: float = weight(default=0.8, within=Range(0.0, 1.0, 0.1))
    alpha: float = weight(default=0.6, within=_ALPHAS)
    beta: float = weight(default=0.2, within=_UP_TO_HALF)
    search: bool = True

    def in_search(self) -> Formula:
        return NormalizedScore(
            w=self.w, alpha=self.alpha, beta=self.beta, layer=self.layer, head=self.head
        )

    def score(self, candidates: Candidates) -> Scores:
        penalty = coverage_penalty(candidates) / _source_length(candidates)
        covered = _normalized_score(candidates, self.w, self.alpha, self.beta, shared=False)
        return covered / (1 - self.alpha) + self.lam * penalty


def _normalized_score(
    candidates: Candidates, w: float, alpha: float, beta: float, *, shared: bool
) -> Scores:
    penalty = length_penalty(candidates.length, w)
    covered = coverage_score(candidates, beta) / (penalty if shared else _source_length(candidates))
    return (1 - alpha) * candidates.log_prob / penalty + alpha * covered
