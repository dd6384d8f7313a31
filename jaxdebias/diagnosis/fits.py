"""What did the regressor learn?"""

from collections.abc import Iterator

import numpy as np

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Row, Table
from jaxdebias.lists.length_fits import fitted_lengths, stage_on_length
from jaxdebias.lists.nbest import NBest
from jaxdebias.scoring.hsr import HSR
from jaxdebias.scoring.method import MethodLike

_QUESTION = "What did the regressor learn?"


def fit_table(study: Study, method: MethodLike) -> Table:
    stage, rows, corpus_slopes = stage_on_length(method), list[Row](), []
    for name, nbest in study.lists.items():
        if any(segment.can_be_ranked for segment in nbest):
            rows += ({"system": name} | row for row in _fits(nbest, stage))
            corpus_slopes.append(f"{nbest.fit().slopes['length']:.2f} for {name}")
    note = (
        f"The fit of {stage} to each list. Its slope is the log-probability that one more token "
        "adds, and `explained` is its share of the variance. The records hold it in full, as "
        f"`fitted`. C-HSR's one slope is {' and '.join(corpus_slopes)}."
    )
    return Table(
        "fits", _QUESTION, note if rows else "It needs n-best lists.", rows, tuple(study.outputs)
    )


def _fits(nbest: NBest, stage: HSR) -> Iterator[Row]:
    for ranked, fitted in zip(nbest.rescore(stage), fitted_lengths(nbest, stage), strict=True):
        if not fitted:
            continue
        lengths, log_probs = np.array([(h.length, h.log_prob) for h in ranked.hypotheses]).T
        predicted, centred = np.array([fitted[n] for n in lengths]), lengths - lengths.mean()
        yield {
            "line": ranked.id + 1,
            "part": ranked.part,
            "candidates": len(lengths),
            "slope": float(centred @ predicted / (centred @ centred)) if centred.any() else None,
            "explained": (
                float(1 - np.var(log_probs - predicted) / np.var(log_probs))
                if np.ptp(log_probs)
                else None
            ),
            "likeliest_length": int(lengths[log_probs.argmax()]),
            "chosen_length": ranked.hypotheses[0].length,
            "fitted": fitted,
        }
