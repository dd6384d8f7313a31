"""Rank n-best lists by the stages of a method."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.columns import Columns, SavedColumns
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.records import Segment
from jaxdebias.lists.to_device import check_needs, run_on_chunks
from jaxdebias.regression import linear
from jaxdebias.runtime.compilation import program
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.hsr import CorpusHSR
from jaxdebias.scoring.length import Raw
from jaxdebias.scoring.mbr import MBR
from jaxdebias.scoring.method import Method
from jaxdebias.scoring.stage import Formula, Stage


class Ranking(NamedTuple):
    """The order of one list's hypotheses."""

    columns: Columns
    rows: Int[np.ndarray, " candidate"]
    """The hypotheses that may win, best first."""
    scores: Float[np.ndarray, " candidate"]
    demoted: Sequence[int]
    """The hypotheses that the guard has set aside."""


def rerank(
    segments: Sequence[Segment], method: Method, fit: LinearFit | None, keep: int | None = None
) -> list[Segment]:
    """Score and sort saved lists, and keep the best `keep` hypotheses of each, or all."""
    ranked = iter(as_segments(rankings_by(method, _columns(segments), fit), method, keep))
    return [next(ranked) if segment.can_be_ranked else segment for segment in segments]


def rankings_by(
    method: Method, lists: Sequence[Columns], fit: LinearFit | None = None
) -> list[Ranking]:
    """Rank the lists. Each goes to the device once, where one program runs all the stages."""
    rankings = _guarded(lists, method)
    if lists and fit is None and method.can_be_fitted:
        fit = _fit([rankings], method)
    stages = method.rerankers if fit is None else _with_fit(method, fit)
    if stages == (Raw(),):  # They are in this order already. A device would round to float32.
        return [each._replace(scores=each.scores.astype(np.float32)) for each in rankings]
    for indices, results in run_on_chunks(_score, stages, [(r.columns, r.rows) for r in rankings]):
        chunk = [rankings[index] for index in indices]
        for index, ranking in zip(indices, _sorted(chunk, stages, *results), strict=True):
            rankings[index] = ranking
    return rankings


def leaders_by(formula: Formula, lists: Sequence[Columns]) -> list[tuple[int, float] | None]:
    """Return the row and the score of each list's best hypothesis, without sorting.

    A list with a tie or a score that is not finite gets None, and needs `rankings_by`.
    """
    check_needs(lists, formula)
    leaders: list[tuple[int, float] | None] = [None] * len(lists)
    whole = [(columns, slice(None)) for columns in lists]
    for indices, results in run_on_chunks(_score, (formula,), whole):
        scores, mask = (np.asarray(each)[-1, : len(indices)] for each in results)
        is_finite, scores = np.isfinite(scores).all(axis=1), np.where(mask, scores, -np.inf)
        best = scores.max(axis=1)
        is_clear = is_finite & ((scores == best[:, None]).sum(axis=1) == 1)
        found = zip(scores.argmax(axis=1).tolist(), best.tolist(), strict=True)
        for index, leader, clear in zip(indices, found, is_clear.tolist(), strict=True):
            leaders[index] = leader if clear else None
    return leaders


def as_segments(rankings: Iterable[Ranking], method: Method, keep: int | None) -> list[Segment]:
    """Build the ranked lists. Demoted hypotheses come last, with scores from 1 below all others."""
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
    """Fit the line of linear C-HSR to the lists of all windows together."""
    return _fit((_guarded(_columns(window), method) for window in windows), method)


def _columns(segments: Iterable[Segment]) -> list[SavedColumns]:
    return [SavedColumns(segment) for segment in segments if segment.can_be_ranked]


def _guarded(lists: Sequence[Columns], method: Method) -> list[Ranking]:
    """Order each list by log-probability, and demote the hypotheses that the guard rejects."""
    for stage in method.after_search.stages:
        check_needs(lists, stage)
    rankings = []
    for columns in lists:
        rows, segment, demoted = _by_log_prob(columns), columns.segment, []
        if guard := method.guard:
            texts = columns.texts(rows.tolist())
            if not all(trusted := guard.trusted(texts, segment.source or "", segment.greedy)):
                rows, demoted = rows[trusted], rows[np.logical_not(trusted)].tolist()
        rankings.append(Ranking(columns, rows, columns.log_probs[rows], demoted))
    return rankings


def _by_log_prob(columns: Columns) -> Int[np.ndarray, " hypothesis"]:
    """Sort by falling log-probability. Length and text break ties, so the old order is ignored."""
    log_probs = columns.log_probs
    if len(set(log_probs.tolist())) == len(log_probs):
        return log_probs.argsort()[::-1]
    texts = np.array(columns.texts(range(len(log_probs))), object)
    return np.lexsort((texts, columns.lengths, -log_probs))


@program()
def _score(
    stages: Sequence[Stage], candidates: Candidates
) -> tuple[Float[Array, "step sentence candidate"], Bool[Array, "step sentence candidate"]]:
    """Return the scores before the first stage and after each, and which candidates have them.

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
    """Sort by each stage's scores in turn, so that ties keep the order of the stage before."""
    earlier, *later = np.asarray(all_scores)[:, : len(chunk)].astype(np.float64)
    real, *masks = np.asarray(all_masks)[:, : len(chunk)]
    orders = np.broadcast_to(np.arange(real.shape[1]), real.shape)
    for stage, scores, mask in zip(stages, later, masks, strict=True):
        if isinstance(stage, MBR):  # The device has only weighed the references.
            for ranking, row, order, has_score in zip(chunk, scores, orders, mask, strict=True):
                places, source = order[has_score[order]], ranking.columns.segment.source
                texts = ranking.columns.texts(ranking.rows[places].tolist())
                row[places] = stage.expected_utility(texts, row[places], source)
        if len(faulty := np.flatnonzero(~np.isfinite(scores).all(axis=1))):
            raise JaxdebiasError(f"{stage} overflows on id {chunk[faulty[0]].columns.segment.id}")
        if (dropped := real & ~mask).any():  # Their earlier scores move below all the others.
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
    """Fit C-HSR's line from each chunk's moments, so that memory stays bounded."""
    stage = _linear_stage(method)
    in_chunks = (stage.with_line([]),)  # Unlike `stage`, this does not ask for all lists at once.
    total = linear.pool(
        moments
        for window in windows
        for _, moments in run_on_chunks(_moments, in_chunks, [(r.columns, r.rows) for r in window])
    )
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


@jax.jit
def _moments(stages: tuple[CorpusHSR], candidates: Candidates) -> linear.Moments:
    return linear.moments(stages[0].problems(candidates))


def _with_fit(method: Method, fit: LinearFit) -> tuple[Stage, ...]:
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
