"""S-HSR with a seed for each sentence.

The product gives all sentences one seed, so that a result does not depend on its place in a batch.
With `forest` and `mlp-paper`, that one draw then moves a corpus's BLEU by points, and the interval
over sentences does not show it.
"""

import jax
import numpy as np

import jaxdebias as jd
from jaxdebias.scoring.hsr import SentenceHSR

SENSITIVE = ("forest", "mlp-paper")


def best_texts(nbest: jd.NBest, stage: SentenceHSR) -> list[str]:
    """The lists must be in order of log-probability, since a tie goes to the first."""
    log_probs, lengths = np.zeros((2, len(nbest), max(len(s.hypotheses) for s in nbest)), "float32")
    for row, segment in enumerate(nbest):
        for place, hypothesis in enumerate(segment.hypotheses):
            log_probs[row, place], lengths[row, place] = hypothesis.log_prob, hypothesis.length

    def one(log_probs: jax.Array, lengths: jax.Array, seed: jax.Array) -> jax.Array:
        scores = jd.hsr(
            log_probs, lengths, lengths > 0, regressor=stage.regressor, alpha=stage.alpha, seed=seed
        )
        return (scores >= scores.max() - stage.tie_tolerance).argmax()

    winners = jax.lax.map(lambda row: one(*row), (log_probs, lengths, np.arange(len(nbest))))
    return [s.hypotheses[place].text for s, place in zip(nbest, winners.tolist(), strict=True)]
