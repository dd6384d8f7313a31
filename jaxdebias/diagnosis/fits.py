"""What did the regressor learn?"""

from collections.abc import Iterator

import numpy as np

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Chart, Row, Table
from jaxdebias.lists.length_fits import fitted_lengths, stage_on_length
from jaxdebias.lists.nbest import NBest
from jaxdebias.scoring.hsr import HSR
from jaxdebias.scoring.method import MethodLike


def fit_table(study: Study, method: MethodLike) -> Table:
    stage, rows, corpus_slopes = stage_on_length(method), list[Row](), []
    for name, lists in study.lists.items():
        if nbest := NBest(segment for segment in lists if segment.can_be_ranked):
            rows += ({"system": name} | row for row in _fits(nbest, stage))
            corpus_slopes.append(f"{nbest.fit().slopes['length']:.2f} for {name}")
    note = (
        f"The fit of {stage} to each list. Its slope is the log-probability that one more token "
        "adds, and `explained` is its share of the variance. The records hold it in full, as "
        f"`fitted`. C-HSR's one slope is {' and '.join(corpus_slopes)}."
    )
    chart = Chart("histograms", "Slope of the fit", "Lists", study.values(rows, "slope"))
    question = "What did the regressor learn?"
    return Table(question, note if rows else "It needs n-best lists.", rows, chart)


def _fits(nbest: NBest, stage: HSR) -> Iterator[Row]:
    for ranked, fitted in zip(nbest.rescore(stage), fitted_lengths(nbest, stage), strict=True):
        lengths, log_probs = np.array([(h.length, h.log_prob) for h in ranked.hypotheses]).T
        predicted, centred = np.array([fitted[n] for n in lengths]), lengths - lengths.mean()
        residual = np.var(log_probs - predicted)
        yield {
            "line": ranked.id + 1,
            "part": ranked.part,
            "candidates": len(lengths),
            "slope": float(centred @ predicted / (centred @ centred)) if centred.any() else None,
            "explained": float(1 - residual / np.var(log_probs)) if np.ptp(log_probs) else None,
            "likeliest_length": int(lengths[log_probs.argmax()]),
            "chosen_length": ranked.hypotheses[0].length,
            "fitted": fitted,
        }
