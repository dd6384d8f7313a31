"""The result of translating one line."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from jaxdebias.lists.nbest import join_parts
from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.translate.forced_pass import Scored


@dataclass(frozen=True)
class Translation:
    """For a line that was split, `score` and `log_prob` are sums over its parts."""

    text: str
    score: float
    log_prob: float
    cut_off: bool
    """Some part reached the length limit."""
    alternatives: tuple["Translation", ...] = field(default=(), repr=False)
    """With `n_best`, the runners-up in order."""
    details: tuple[Scored, ...] = field(default=(), repr=False, compare=False)
    """With `details=True`, the token log-probabilities and alignment of each part."""


def assemble(parts: Sequence[Segment], n_best: int, details: Sequence[Scored]) -> Translation:
    """Join the best hypotheses of a line's parts, and find the next best combinations."""
    choices: list[tuple[Hypothesis, ...]] = [()]
    for part in (part for part in parts if part.hypotheses):
        first, *rest = [(*chosen, h) for chosen in choices for h in part.hypotheses[:n_best]]
        choices = [first, *heapq.nlargest(n_best - 1, rest, key=_total_score)]
    best, *others = (
        Translation(
            text=join_parts(h.text for h in chosen),
            score=_total_score(chosen),
            log_prob=float(sum(h.log_prob for h in chosen)),
            cut_off=any(h.cut_off for h in chosen),
        )
        for chosen in choices
    )
    return replace(best, alternatives=tuple(others), details=tuple(details))


def _total_score(hypotheses: Sequence[Hypothesis]) -> float:
    return float(sum(h.score or 0 for h in hypotheses))
