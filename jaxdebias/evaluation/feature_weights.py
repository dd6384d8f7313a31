"""Find the weights of an `add` stage on some lists, by MERT."""

from collections.abc import Sequence

import numpy as np

from jaxdebias.evaluation import mert
from jaxdebias.evaluation.objective import Objective
from jaxdebias.lists.columns import SavedColumns, values_of
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import join_line
from jaxdebias.lists.reranking import rankings_by
from jaxdebias.lists.to_device import Ranking
from jaxdebias.scoring.method import Method
from jaxdebias.scoring.stage import Stage
from jaxdebias.scoring.weighted import Add


def candidates_for(
    stage: Add, earlier: Sequence[Stage], nbest: NBest, objective: Objective
) -> list[Add]:
    """Settings of the stage's open weights to try: all zero, and the result of each restart."""
    stage, names = stage.replace(unset=()), stage.unset
    rankings = rankings_by(
        Method((*earlier, stage)), [SavedColumns(s) for s in nbest if s.hypotheses]
    )
    if not rankings:
        return [stage]
    shape = len(rankings), max(len(ranking.rows) for ranking in rankings)
    base, features = np.full(shape, -np.inf), np.zeros((len(names), *shape))
    for place, ranking in enumerate(rankings):
        base[place, : len(ranking.rows)] = ranking.scores
        for plane, name in zip(features, names, strict=True):
            plane[place, : len(ranking.rows)] = values_of(ranking.columns, name)[ranking.rows]

    # Statistics are changes from today's winners, so the parts of a split line can add theirs up.
    winners, variants = _variants(nbest, rankings)
    today = objective.statistics(list(enumerate(winners)))
    statistics = np.zeros((*shape, today.shape[1]))
    statistics[np.isfinite(base)] = (
        objective.statistics(variants) - today[[line for line, _ in variants]]
    )
    total = today.sum(axis=0)
    problem = mert.Problem(
        base, features, statistics, lambda changes: objective.scores(total + changes)
    )
    found = sorted(mert.optimize(problem), key=problem.quality, reverse=True)
    rounded = ([float(f"{weight:.7g}") for weight in weights] for weights in found)
    return [stage, *(stage.with_weights(dict(zip(names, each, strict=True))) for each in rounded)]


def _variants(nbest: NBest, rankings: Sequence[Ranking]) -> tuple[list[str], list[tuple[int, str]]]:
    """Each line's output, and what it would be with each candidate of each of its parts."""
    remaining, winners, variants = iter(rankings), [], []
    for line, parts in enumerate(nbest.lines()):
        lists = [next(remaining).texts for part in parts if part.hypotheses]
        best = [texts[0] for texts in lists]
        winners.append(join_line(parts, best))
        for place, texts in enumerate(lists):
            variants += [
                (line, join_line(parts, [*best[:place], text, *best[place + 1 :]]))
                for text in texts
            ]
    return winners, variants
