"""What device code knows about hypotheses."""

from typing import NamedTuple, TypeAlias

from jaxtyping import Array, Bool, Float, UInt32

Scores: TypeAlias = Float[Array, "sentence candidate"]


class Candidates(NamedTuple):
    """Padded lists of hypotheses. An optional field is set when the stage `needs` it."""

    log_prob: Scores
    length: Scores
    """Tokens, counting EOS."""
    mask: Bool[Array, "sentence candidate"]
    source_length: Float[Array, "sentence 1"] | None = None
    """Tokens of source text, without task prefix, language tag or EOS. At least 1."""
    expected_length: Float[Array, "sentence 1"] | None = None
    """Of the output, by a length predictor."""
    coverage: Float[Array, "sentence candidate source"] | None = None
    """The attention that each source token has received."""
    source_mask: Bool[Array, "sentence source"] | None = None
    """Which columns of `coverage` are source text."""
    step_rewards: Float[Array, "sentence step"] | None = None
    """The mean surprisal of the tokens that the beam chose at each step."""
    features: dict[str, Scores] | None = None
    characters: UInt32[Array, "sentence candidate character"] | None = None
    """The text's code points without its spaces, and then zeros."""
    earlier_score: Scores | None = None
    """By the stage before."""
