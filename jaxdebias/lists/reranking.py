"""Apply a method to ragged lists, by way of padded chunks on the device."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import attrgetter, eq, neg, not_

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.lists.to_device import check_needs, chunks, pack
from jaxdebias.regression import linear
from jaxdebias.runtime.compilation import program
from jaxdebias.scoring.candidates import Candidates, Scores
from jaxdebias.scoring.guard import Guard
from jaxdebias.scoring.hsr import CorpusHSR, as_problems
from jaxdebias.scoring.mbr import MBR
from jaxdebias.scoring.method import Method, format_stage
from jaxdebias.scoring.stage import Stage


def rerank(
    segments: Sequence[Segment], method: Method, fit: LinearFit | None, keep: int | None = None
) -> list[Segment]:
    """Score every hypothesis afresh, sort each list, and `keep` its best, by default all."""
    lists, demoted = _prepare(segments, method)
    lists = _rank(lists, method.reranker, fit, None if method.mbr else keep)
    if method.mbr:
        lists = _rank(lists, method.mbr, None, keep)
    spec = str(Method(tuple(filter(None, [method.guard, method.reranker, method.mbr]))))
    results = (
        replace(segment, method=spec, hypotheses=_joined(segment.hypotheses, rest)[:keep])
        for segment, rest in zip(lists, demoted, strict=True)
    )
    return [next(results) if segment.hypotheses else segment for segment in segments]


def _rank(
    lists: Sequence[Segment], stage: Stage, fit: LinearFit | None, keep: int | None
) -> list[Segment]:
    if fit is not None:
        _check_linear(stage)
    elif lists and isinstance(stage, CorpusHSR) and stage.regressor == "linear":
        fit = _fit([lists], stage)
    if isinstance(stage, CorpusHSR) and fit and set(fit.slopes) != set(stage.confounder_names):
        raise JaxdebiasError(f"this fit was made for c-hsr:on={'+'.join(fit.slopes)}")

    ranked, on_device = [], jax.device_put(stage)
    for chunk in chunks(lists, stage.needs, whole=isinstance(stage, CorpusHSR) and fit is None):
        candidates = pack(chunk, stage.needs)
        if isinstance(stage, CorpusHSR) and fit is not None:
            line = np.array([fit.intercept, *(fit.slopes[n] for n in stage.confounder_names)], "f4")
            scores = _score_by_line(on_device, candidates, jax.device_put(line))
        elif isinstance(stage, MBR) and stage.utility:
            texts = ([h.text for h in segment.hypotheses] for segment in chunk)
            weights = jax.device_get(on_device.weights(candidates))
            scores = list(map(stage.score_by_utility, texts, weights))
        else:
            scores = _score(on_device, candidates)
        for segment, row in zip(chunk, jax.device_get(scores), strict=False):
            ranked.append(replace(segment, hypotheses=_sort(segment, row, stage, keep)))
    return ranked


def fit_corpus(windows: Iterable[Sequence[Segment]], method: Method) -> LinearFit:
    """The line that linear C-HSR finds in all these lists together."""
    stage = _check_linear(method.reranker)
    return _fit((_prepare(segments, method)[0] for segments in windows), stage)


def _fit(windows: Iterable[Sequence[Segment]], stage: CorpusHSR) -> LinearFit:
    """Only sums leave each chunk, so memory is bounded and the chunking has no effect."""
    packed = (pack(chunk, stage.needs) for lists in windows for chunk in chunks(lists, stage.needs))
    total = linear.pool(_moments(stage, candidates) for candidates in packed)
    if total is None:
        raise JaxdebiasError("there are no hypotheses to fit a line to")
    slopes = np.asarray(linear.slopes(jnp.asarray(total.scatter, jnp.float32)), np.float64)[0]
    return LinearFit(
        slopes=dict(zip(stage.confounder_names, slopes.tolist(), strict=True)),
        intercept=float(total.mean[0, -1] - slopes @ total.mean[0, :-1]),
        candidates=int(total.size[0]),
    )


def _check_linear(stage: Stage) -> CorpusHSR:
    if not isinstance(stage, CorpusHSR) or stage.regressor != "linear":
        raise JaxdebiasError(
            f"a saved fit belongs to c-hsr:regressor=linear, not to {format_stage(stage)}"
        )
    return stage


@program()
def _score(stage: Stage, candidates: Candidates) -> Scores:
    return stage.score(candidates)


@jax.jit
def _moments(stage: CorpusHSR, candidates: Candidates) -> linear.Moments:
    confounders = stage.confounders(candidates)
    return linear.moments(as_problems(candidates.log_prob, confounders, candidates.mask))


@jax.jit
def _score_by_line(
    stage: CorpusHSR, candidates: Candidates, line: Float[jax.Array, " term"]
) -> Scores:
    fitted = line[0] + (stage.confounders(candidates) * line[None, None, 1:]).sum(axis=-1)
    return candidates.log_prob - stage.alpha * fitted


def _prepare(
    segments: Sequence[Segment], method: Method
) -> tuple[list[Segment], list[list[Hypothesis]]]:
    """The lists that are not empty, and apart from each, the hypotheses that the guard demotes.

    Both are in an order that no earlier rescoring has touched.
    """
    lists, demoted = [], []
    guard, stage = method.guard, method.reranker
    for segment in (segment for segment in segments if segment.hypotheses):
        check_needs(segment, stage)
        ordered = _by_log_prob(segment.hypotheses)
        trusted = _trusted(segment, ordered, guard) if guard else []
        kept = compress(ordered, trusted) if guard else ordered
        lists.append(replace(segment, hypotheses=tuple(kept)))
        demoted.append(list(compress(ordered, map(not_, trusted))))
    return lists, demoted


def _by_log_prob(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Ties go by length and text. They are rare, and a sort on one key is much the faster."""
    ordered = sorted(hypotheses, key=attrgetter("log_prob"), reverse=True)
    log_probs = list(map(attrgetter("log_prob"), ordered))
    for tied in set(compress(log_probs, map(eq, log_probs, log_probs[1:]))):
        run = slice(*(find(log_probs, -tied, key=neg) for find in (bisect_left, bisect_right)))
        ordered[run] = sorted(ordered[run], key=attrgetter("length", "text"))
    return ordered


def _trusted(segment: Segment, hypotheses: Sequence[Hypothesis], guard: Guard) -> list[bool]:
    check_needs(segment, guard)
    return guard.trusted([h.text for h in hypotheses], segment.source or "", segment.greedy)


def _joined(ranked: Sequence[Hypothesis], demoted: Sequence[Hypothesis]) -> tuple[Hypothesis, ...]:
    """The demoted follow by log-probability, with scores shifted to start 1 below all others."""
    if not demoted:
        return tuple(ranked)
    shift = min(h.score or 0.0 for h in ranked) - 1 - demoted[0].log_prob
    return (*ranked, *(replace(h, score=h.log_prob + shift) for h in demoted))


def _sort(
    segment: Segment, scores: Float[np.ndarray, " candidate"], stage: Stage, keep: int | None
) -> tuple[Hypothesis, ...]:
    scores = scores[: len(segment.hypotheses)]
    if not np.isfinite(scores).all():
        raise JaxdebiasError(f"{format_stage(stage)} overflows on id {segment.id}")
    # A stable sort settles ties by the order before: log-probability, or for MBR, the score.
    order = np.argsort(-np.minimum(scores, scores.max() - stage.tie_tolerance), kind="stable")
    values = scores.tolist()
    return tuple(replace(segment.hypotheses[i], score=values[i]) for i in order[:keep].tolist())
