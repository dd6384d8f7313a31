"""Apply a stage to ragged lists, by way of padded chunks on the device."""

from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.formats.fit import LinearFit
from jaxdebias.formats.records import Hypothesis, Segment
from jaxdebias.packing import check_needs, chunks, pack
from jaxdebias.regression import linear
from jaxdebias.scoring.candidates import Candidates, Scores
from jaxdebias.scoring.hsr import CorpusHSR, as_problems
from jaxdebias.scoring.method import format_stage
from jaxdebias.scoring.stage import Stage


def rerank(segments: Sequence[Segment], stage: Stage, fit: LinearFit | None) -> list[Segment]:
    """Score every hypothesis afresh, and sort each list."""
    lists = _prepare(segments, stage)
    if fit is not None:
        _check_linear(stage)
    elif lists and isinstance(stage, CorpusHSR) and stage.regressor == "linear":
        fit = _fit([lists], stage)
    if isinstance(stage, CorpusHSR) and fit and set(fit.slopes) != set(stage.confounder_names):
        raise JaxdebiasError(f"this fit was made for c-hsr:on={'+'.join(fit.slopes)}")

    spec, ranked = format_stage(stage), []
    on_device = jax.device_put(stage)
    for chunk in chunks(lists, whole=isinstance(stage, CorpusHSR) and fit is None):
        candidates = pack(chunk, stage.needs)
        if isinstance(stage, CorpusHSR) and fit is not None:
            line = np.array([fit.intercept, *(fit.slopes[n] for n in stage.confounder_names)], "f4")
            scores = _score_by_line(on_device, candidates, jax.device_put(line))
        else:
            scores = _score(on_device, candidates)
        for segment, row in zip(chunk, jax.device_get(scores), strict=False):
            ranked.append(replace(segment, method=spec, hypotheses=_sort(segment, row, stage)))
    results = iter(ranked)
    return [next(results) if segment.hypotheses else segment for segment in segments]


def fit_corpus(windows: Iterable[Sequence[Segment]], stage: Stage) -> LinearFit:
    """The line that linear C-HSR finds in all these lists together."""
    stage = _check_linear(stage)
    return _fit((_prepare(segments, stage) for segments in windows), stage)


def _fit(windows: Iterable[Sequence[Segment]], stage: CorpusHSR) -> LinearFit:
    """Only sums leave each chunk, so memory is bounded and the chunking has no effect."""
    packed = (pack(chunk, stage.needs) for lists in windows for chunk in chunks(lists))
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


@jax.jit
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


def _prepare(segments: Sequence[Segment], stage: Stage) -> list[Segment]:
    """The lists that are not empty, in an order that no earlier rescoring has touched."""
    lists = []
    for segment in segments:
        if segment.hypotheses:
            check_needs(segment, stage)
            ordered = sorted(segment.hypotheses, key=lambda h: (-h.log_prob, h.length, h.text))
            lists.append(replace(segment, hypotheses=tuple(ordered)))
    return lists


def _sort(
    segment: Segment, scores: Float[np.ndarray, " candidate"], stage: Stage
) -> tuple[Hypothesis, ...]:
    scores = scores[: len(segment.hypotheses)]
    if not np.isfinite(scores).all():
        raise JaxdebiasError(f"{format_stage(stage)} overflows on id {segment.id}")
    # The hypotheses come by falling log-probability, so a stable sort settles ties by it.
    order = np.argsort(-np.minimum(scores, scores.max() - stage.tie_tolerance), kind="stable")
    values = scores.tolist()
    return tuple(replace(segment.hypotheses[i], score=values[i]) for i in order.tolist())
