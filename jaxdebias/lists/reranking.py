"""Take lists through the stages of a method."""

from collections.abc import Iterable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.columns import Columns, SavedColumns, by_log_prob
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.records import Segment
from jaxdebias.lists.to_device import Ranking, check_needs, uploaded
from jaxdebias.regression import linear
from jaxdebias.runtime.compilation import program
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.hsr import CorpusHSR, FittedHSR
from jaxdebias.scoring.length import Raw
from jaxdebias.scoring.method import Method
from jaxdebias.scoring.stage import Formula, Stage


def rerank(
    segments: Sequence[Segment], method: Method, fit: LinearFit | None, keep: int | None = None
) -> list[Segment]:
    """Score saved lists afresh, sort them, and `keep` the best of each, or with None, all."""
    lists = [SavedColumns(segment) for segment in segments if segment.can_be_ranked]
    ranked = iter(as_segments(rankings_by(method, lists, fit), method, keep))
    return [next(ranked) if segment.can_be_ranked else segment for segment in segments]


def rankings_by(
    method: Method, lists: Sequence[Columns], fit: LinearFit | None = None
) -> list[Ranking]:
    """Rank the lists. Each goes to the device once, where one program runs all the stages."""
    rankings = _filtered(lists, method)
    if lists and fit is None and method.can_be_fitted:
        fit = _fit([rankings], method)
    stages = method.rerankers if fit is None else _with_fit(method, fit)
    if not lists or stages == (Raw(),):  # They are in that order, and need only be rounded alike.
        return [Ranking(r.columns, r.rows, r.scores.astype("f4"), r.demoted) for r in rankings]
    on_device = jax.device_put(stages)
    running = [(indices, _score(on_device, each)) for indices, each in uploaded(rankings, stages)]
    for indices, results in running:
        chunk = [rankings[index] for index in indices]
        for index, ranking in zip(indices, _sorted(chunk, stages, *results), strict=True):
            rankings[index] = ranking
    return rankings


def leaders_by(formula: Formula, lists: Sequence[Columns]) -> list[tuple[int, float] | None]:
    """The row and the score of each list's best hypothesis, with no sorting.

    It is None where there is a tie or a score that is no number. `rankings_by` settles those.
    """
    check_needs(lists, formula)
    leaders: list[tuple[int, float] | None] = [None] * len(lists)
    rows = np.arange(max((len(each.lengths) for each in lists), default=0))
    whole = [Ranking(each, rows[: len(each.lengths)], each.log_probs) for each in lists]
    stages = jax.device_put((formula,))
    running = [(indices, _score(stages, each)) for indices, each in uploaded(whole, [formula])]
    for indices, (all_scores, all_masks) in running:
        scores, mask = (np.asarray(each)[-1, : len(indices)] for each in (all_scores, all_masks))
        is_finite, scores = np.isfinite(scores).all(axis=1), np.where(mask, scores, -np.inf)
        best = scores.max(axis=1)
        is_clear = is_finite & ((scores == best[:, None]).sum(axis=1) == 1)
        found = zip(scores.argmax(axis=1).tolist(), best.tolist(), strict=True)
        for index, leader, clear in zip(indices, found, is_clear.tolist(), strict=True):
            leaders[index] = leader if clear else None
    return leaders


def as_segments(rankings: Iterable[Ranking], method: Method, keep: int | None) -> list[Segment]:
    """The demoted follow by log-probability, with scores that start 1 below all others."""
    spec, segments = str(method.after_search), []
    for columns, trusted, trusted_scores, demoted in rankings:
        rows, scores = trusted.tolist(), trusted_scores.tolist()
        if demoted:
            log_probs = columns.log_probs[list(demoted)].astype(np.float64)
            rows += demoted
            scores += (log_probs + (min(scores) - 1 - log_probs[0])).tolist()
        hypotheses = columns.hypotheses(rows[:keep], scores[:keep])
        segments.append(replace(columns.segment, method=spec, hypotheses=hypotheses))
    return segments


def fit_corpus(windows: Iterable[Sequence[Segment]], method: Method) -> LinearFit:
    """The line that linear C-HSR finds in all these lists together."""
    columns = ([SavedColumns(s) for s in window if s.can_be_ranked] for window in windows)
    return _fit((_filtered(lists, method) for lists in columns), method)


def _filtered(lists: Sequence[Columns], method: Method) -> list[Ranking]:
    """The lists in order of log-probability, with what the guard distrusts set aside."""
    for stage in method.after_search.stages:
        check_needs(lists, stage)
    rankings, guard = [], method.guard
    for columns in lists:
        rows, segment, demoted = by_log_prob(columns), columns.segment, []
        if guard:
            texts = columns.texts(rows.tolist())
            if not all(trusted := guard.trusted(texts, segment.source or "", segment.greedy)):
                rows, demoted = rows[trusted], rows[np.logical_not(trusted)].tolist()
        rankings.append(Ranking(columns, rows, columns.log_probs[rows], demoted))
    return rankings


@program()
def _score(
    stages: Sequence[Stage], candidates: Candidates
) -> tuple[Float[Array, "step sentence candidate"], Bool[Array, "step sentence candidate"]]:
    """The scores before the first stage and after each, and which candidates have them.

    A candidate drops out at the first stage that reads a feature which it lacks.
    """
    scores, masks = [candidates.log_prob], [candidates.mask]
    for stage in stages:
        mask = masks[-1]
        for name, values in (candidates.features or {}).items():
            if f"feature:{name}" in stage.needs:
                mask &= ~jnp.isnan(values)
        given = candidates._replace(mask=mask, earlier_score=scores[-1])
        scores.append(jnp.where(mask, stage.score(given), 0).astype(jnp.float32))
        masks.append(mask)
    return jnp.stack(scores), jnp.stack(masks)


def _sorted(
    chunk: Sequence[Ranking], stages: Sequence[Stage], all_scores: Array, all_masks: Array
) -> Iterator[Ranking]:
    """Sort by each stage's scores in turn, so that ties keep the order that came before."""
    earlier, *later = np.asarray(all_scores)[:, : len(chunk)].astype(np.float64)
    real, *masks = np.asarray(all_masks)[:, : len(chunk)]
    orders = np.broadcast_to(np.arange(real.shape[1]), real.shape)
    for stage, scores, mask in zip(stages, later, masks, strict=True):
        if stage.finishes_on_host:
            for ranking, row, order, has_score in zip(chunk, scores, orders, mask, strict=True):
                places = order[has_score[order]]
                texts = ranking.columns.texts(ranking.rows[places].tolist())
                row[places] = stage.finish(texts, row[places], ranking.columns.segment.source)
        if len(faulty := np.flatnonzero(~np.isfinite(scores).all(axis=1))):
            raise JaxdebiasError(f"{stage} overflows on id {chunk[faulty[0]].columns.segment.id}")
        if (dropped := real & ~mask).any():  # They keep their gaps, and start below all others.
            top = earlier.max(axis=1, keepdims=True, where=dropped, initial=-np.inf)
            scores = np.where(dropped, earlier - top + scores.min(axis=1)[:, None] - 1, scores)
        earlier = np.where(real, scores, -np.inf)
        tied = np.minimum(earlier, earlier.max(axis=1, keepdims=True) - stage.tie_tolerance)
        moves = np.argsort(-np.take_along_axis(tied, orders, axis=1), axis=1, kind="stable")
        orders = np.take_along_axis(orders, moves, axis=1)
    for (columns, rows, _, demoted), order, row in zip(chunk, orders, earlier, strict=True):
        best_first = order[: len(rows)]
        yield Ranking(columns, rows[best_first], row[best_first], demoted)


def _fit(windows: Iterable[Sequence[Ranking]], method: Method) -> LinearFit:
    """Only sums leave each chunk, so memory is bounded and the chunking has no effect."""
    stage = _linear_stage(method)
    packed = (each for lists in windows for _, each in uploaded(lists, [stage.with_line([])]))
    total = linear.pool(_moments(stage, candidates) for candidates in packed)
    if total is None:
        raise JaxdebiasError("there are no hypotheses to fit a line to")
    slopes = np.asarray(linear.slopes(jnp.asarray(total.scatter, jnp.float32)), np.float64)[0]
    return LinearFit(
        slopes=dict(zip(stage.confounder_names, slopes.tolist(), strict=True)),
        intercept=float(total.mean[0, -1] - slopes @ total.mean[0, :-1]),
        candidates=int(total.size[0]),
        alpha=stage.alpha,
        of=stage.of,
    )


def _with_fit(method: Method, fit: LinearFit) -> tuple[FittedHSR | Stage, ...]:
    stage = _linear_stage(method)
    if set(fit.slopes) != set(stage.confounder_names) or fit.of != stage.of:
        raise JaxdebiasError(f"this fit was made for c-hsr:on={'+'.join(fit.slopes)},of={fit.of}")
    line = [fit.intercept, *(fit.slopes[name] for name in stage.confounder_names)]
    return stage.with_line(line), *method.rerankers[1:]


def _linear_stage(method: Method) -> CorpusHSR:
    stage = method.rerankers[0]
    if not (method.can_be_fitted and isinstance(stage, CorpusHSR)):
        raise JaxdebiasError(f"a saved fit belongs to c-hsr:regressor=linear, not to {stage}")
    return stage


@jax.jit
def _moments(stage: CorpusHSR, candidates: Candidates) -> linear.Moments:
    return linear.moments(stage.problems(candidates))
