"""The padded arrays from which a stage computes its scores."""

from typing import NamedTuple, TypeAlias

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

Scores: TypeAlias = Float[Array, "sentence candidate"]
_BUILT_IN = {"length": None, "source_length": "source_length"}
"""The columns that are not features, each with what a stage needs to read it."""


class Candidates(NamedTuple):
    """Padded lists of hypotheses, as a stage sees them. A field that the lists lack is None.

    A stage returns `[sentence, candidate]` scores. Fields have that shape too, unless noted.

    Attributes:
        log_prob: The sum of the tokens' log-probabilities, by the model.
        length: Tokens, counting EOS.
        mask: False for padding, and for what the guard has set aside.
        source_length: `[sentence, 1]`. Tokens of source text, without task prefix, language tag or
            EOS. At least 1.
        expected_length: `[sentence, 1]`. From a length predictor or the search's greedy pass.
        coverage: `[sentence, candidate, source]`. The attention that each source token received.
        source_mask: `[sentence, source]`. Which columns of `coverage` are source text.
        step_rewards: `[sentence, step]`. The mean surprisal of the tokens that the beam chose.
        features: The feature columns, by name. Each is `[sentence, candidate]`.
        earlier_score: The score so far, by the stages before.
        sampled: `[sentence, 1]`. For MBR only: which lists hold samples.
    """

    log_prob: Scores
    length: Scores
    mask: Bool[Array, "sentence candidate"]
    source_length: Float[Array, "sentence 1"] | None = None
    expected_length: Float[Array, "sentence 1"] | None = None
    coverage: Float[Array, "sentence candidate source"] | None = None
    source_mask: Bool[Array, "sentence source"] | None = None
    step_rewards: Float[Array, "sentence step"] | None = None
    features: dict[str, Scores] | None = None
    earlier_score: Scores | None = None
    sampled: Bool[Array, "sentence 1"] | None = None


def column(candidates: Candidates, name: str) -> Scores:
    """Return each candidate's value of a feature, or of `length` or `source_length`."""
    values = getattr(candidates, name) if name in _BUILT_IN else (candidates.features or {})[name]
    return jnp.broadcast_to(values, candidates.mask.shape)


def need_for(name: str) -> str | None:
    """Return what a stage must list in its `needs` to read this column, if anything."""
    return _BUILT_IN.get(name, f"feature:{name}")
