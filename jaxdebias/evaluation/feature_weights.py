"""Find the weights of an `add` stage on some lists, by MERT."""

from collections.abc import Sequence

import numpy as np

from jaxdebias.evaluation import mert
from jaxdebias.evaluation.objective import Objective
from jaxdebias.lists.columns import Columns, SavedColumns
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import join_line
from jaxdebias.lists.reranking import Ranking, rankings_by
from jaxdebias.scoring.method import Method
from jaxdebias.scoring.stage import Stage
from jaxdebias.scoring.weighted import Add


def candidates_for(
    stage: Add, earlier: Sequence[Stage], nbest: NBest, objective: Objective
) -> list[Add]:
    """Return settings of the open weights to try: all zero, and the result of each restart."""
    stage, names = stage.replace(unset=()), stage.unset
    lists = [SavedColumns(segment) for segment in nbest if segment.hypotheses]
    if not (rankings := rankings_by(Method((*earlier, stage)), lists)):
        return [stage]
    shape = len(rankings), max(len(ranking.rows) for ranking in rankings)
    base, features = np.full(shape, -np.inf), np.zeros((len(names), *shape))
    for place, (columns, rows, scores, _) in enumerate(rankings):
        base[place, : len(rows)] = scores
        for plane, name in zip(features, names, strict=True):
            plane[place, : len(rows)] = _values(columns, name, rows)

    # Each candidate's statistics are relative to the current winner's, so that those of the parts
    # of a split line can be summed.
    winners, variants = _variants(nbest, rankings)
    current = objective.statistics(list(enumerate(winners)))
    statistics, total = np.zeros((*shape, current.shape[1])), current.sum(axis=0)
    lines = [line for line, _ in variants]
    statistics[np.isfinite(base)] = objective.statistics(variants) - current[lines]
    problem = mert.Problem(base, features, statistics, lambda gain: objective.scores(total + gain))
    found = sorted(mert.optimize(problem), key=problem.quality, reverse=True)
    rounded = ([float(f"{weight:.7g}") for weight in weights] for weights in found)
    return [stage, *(stage.with_weights(dict(zip(names, each, strict=True))) for each in rounded)]


def _values(columns: Columns, name: str, rows: np.ndarray) -> np.ndarray | int:
    if name == "source_length":
        return max(columns.segment.source_length or 0, 1)
    return np.asarray(columns.lengths if name == "length" else columns.feature(name))[rows]


def _variants(nbest: NBest, rankings: Sequence[Ranking]) -> tuple[list[str], list[tuple[int, str]]]:
    """Return each line's output, and what it would be with each candidate of each of its parts."""
    remaining = (each.columns.texts(each.rows.tolist()) for each in rankings)
    winners, variants = [], []
    for line, parts in enumerate(nbest.lines()):
        lists = [next(remaining) for part in parts if part.hypotheses]
        best = [texts[0] for texts in lists]
        winners.append(join_line(parts, best))
        for place, texts in enumerate(lists):
            before, after = best[:place], best[place + 1 :]
            variants += [(line, join_line(parts, [*before, text, *after])) for text in texts]
    return winners, variants
