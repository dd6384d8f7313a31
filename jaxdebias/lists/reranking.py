"""Take lists through the stages of a method."""

from collections.abc import Iterable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.columns import Columns, SavedColumns, by_log_prob
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.records import Segment
from jaxdebias.lists.to_device import Ranking, check_needs, chunks, pack
from jaxdebias.regression import linear
from jaxdebias.runtime.compilation import program
from jaxdebias.scoring.candidates import Candidates, Scores
from jaxdebias.scoring.hsr import CorpusHSR, FittedHSR, as_problems
from jaxdebias.scoring.method import Method
from jaxdebias.scoring.stage import Stage


def rerank(
    segments: Sequence[Segment], method: Method, fit: LinearFit | None, keep: int | None = None
) -> list[Segment]:
    """`rank` for saved lists. Empty ones stay as they are."""
    ranked = iter(rank([SavedColumns(s) for s in segments if s.hypotheses], method, fit, keep))
    return [next(ranked) if segment.hypotheses else segment for segment in segments]


def rank(
    lists: Sequence[Columns], method: Method, fit: LinearFit | None, keep: int | None
) -> list[Segment]:
    """Score every hypothesis afresh, sort each list, and `keep` its best, or with None, all."""
    spec = str(method.after_search)
    return [_as_segment(ranking, spec, keep) for ranking in rankings_by(method, lists, fit)]


def rankings_by(
    method: Method, lists: Sequence[Columns], fit: LinearFit | None = None
) -> list[Ranking]:
    rankings = _filtered(lists, method)
    if lists and fit is None and method.can_be_fitted:
        fit = _fit([rankings], method)
    for stage in method.rerankers if fit is None else _with_fit(method, fit):
        on_device = jax.device_put(stage)
        rankings = [r for chunk in chunks(rankings, stage) for r in _apply(stage, on_device, chunk)]
    return rankings


def fit_corpus(windows: Iterable[Sequence[Segment]], method: Method) -> LinearFit:
    """The line that linear C-HSR finds in all these lists together."""
    columns = ([SavedColumns(s) for s in window if s.hypotheses] for window in windows)
    return _fit((_filtered(lists, method) for lists in columns), method)


def _filtered(lists: Sequence[Columns], method: Method) -> list[Ranking]:
    """The lists in order of log-probability, with what the guard distrusts set aside."""
    rankings, guard = [], method.guard
    stages = [stage for stage in method.after_search.stages if stage.needs]
    for columns in lists:
        for stage in stages:
            check_needs(columns, stage)
        rows, segment = by_log_prob(columns), columns.segment
        ranking = Ranking(columns, rows, columns.log_probs[rows])
        if guard:
            kept = np.array(guard.trusted(ranking.texts, segment.source or "", segment.greedy))
            ranking = Ranking(columns, rows[kept], ranking.scores[kept], rows[~kept].tolist())
        rankings.append(ranking)
    return rankings


def _apply(stage: Stage, on_device: Stage, chunk: Sequence[Ranking]) -> Iterator[Ranking]:
    candidates = pack(chunk, stage.needs)
    scores, mask = jax.device_get((_score(on_device, candidates), candidates.mask))
    scores, mask = scores[: len(chunk)].astype(np.float64), mask[: len(chunk)]
    if stage.finishes_on_host:
        for ranking, row, real in zip(chunk, scores, mask, strict=True):
            row[real] = stage.finish(ranking.texts, row[real])
    for place in np.flatnonzero((mask & ~np.isfinite(scores)).any(axis=1)).tolist():
        raise JaxdebiasError(f"{stage} overflows on id {chunk[place].columns.segment.id}")
    scores[~mask] = -np.inf
    # A stable sort leaves ties in the order that the stage before gave them.
    tied = np.minimum(scores, scores.max(axis=1, keepdims=True) - stage.tie_tolerance)
    orders = np.argsort(-tied, axis=1, kind="stable")
    for (columns, rows, _, demoted), order, row in zip(chunk, orders, scores, strict=True):
        best_first = order[: len(rows)]
        yield Ranking(columns, rows[best_first], row[best_first], demoted)


def _as_segment(ranking: Ranking, spec: str, keep: int | None) -> Segment:
    """The demoted follow by log-probability, with scores shifted to start 1 below all others."""
    columns, rows, scores = ranking.columns, ranking.rows.tolist(), ranking.scores.tolist()
    if ranking.demoted:
        log_probs = columns.log_probs[list(ranking.demoted)].astype(np.float64)
        rows += ranking.demoted
        scores += (log_probs + (min(scores) - 1 - log_probs[0])).tolist()
    hypotheses = columns.hypotheses(rows[:keep], scores[:keep])
    return replace(columns.segment, method=spec, hypotheses=hypotheses)


def _fit(windows: Iterable[Sequence[Ranking]], method: Method) -> LinearFit:
    """Only sums leave each chunk, so memory is bounded and the chunking has no effect."""
    stage = _linear_stage(method)
    packed = (pack(c, stage.needs) for lists in windows for c in chunks(lists, stage.with_line([])))
    total = linear.pool(_moments(stage, candidates) for candidates in packed)
    if total is None:
        raise JaxdebiasError("there are no hypotheses to fit a line to")
    slopes = np.asarray(linear.slopes(jnp.asarray(total.scatter, jnp.float32)), np.float64)[0]
    return LinearFit(
        slopes=dict(zip(stage.confounder_names, slopes.tolist(), strict=True)),
        intercept=float(total.mean[0, -1] - slopes @ total.mean[0, :-1]),
        candidates=int(total.size[0]),
        alpha=stage.alpha,
    )


def _with_fit(method: Method, fit: LinearFit) -> tuple[FittedHSR | Stage, ...]:
    stage = _linear_stage(method)
    if set(fit.slopes) != set(stage.confounder_names):
        raise JaxdebiasError(f"this fit was made for c-hsr:on={'+'.join(fit.slopes)}")
    line = [fit.intercept, *(fit.slopes[name] for name in stage.confounder_names)]
    return stage.with_line(line), *method.rerankers[1:]


def _linear_stage(method: Method) -> CorpusHSR:
    stage = method.rerankers[0]
    if not (method.can_be_fitted and isinstance(stage, CorpusHSR)):
        raise JaxdebiasError(f"a saved fit belongs to c-hsr:regressor=linear, not to {stage}")
    return stage


@program()
def _score(stage: Stage, candidates: Candidates) -> Scores:
    return stage.score(candidates)


@jax.jit
def _moments(stage: CorpusHSR, candidates: Candidates) -> linear.Moments:
    confounders = stage.confounders(candidates)
    return linear.moments(as_problems(candidates.log_prob, confounders, candidates.mask))
