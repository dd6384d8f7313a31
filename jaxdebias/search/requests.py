"""What the search is asked for one sentence, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int


class Request(NamedTuple):
    """One sentence to search."""

    source: Sequence[int]
    text: range
    """Where in `source` the text lies, between task prefix, language tag and EOS."""
    start: int
    """The decoder's first input."""
    max_length: int
    prefix: Sequence[int] = ()
    """Tokens with which the output must begin."""
    unscored: int = 0
    """How many of those the model itself requires, such as a language tag. They cost nothing."""
    expected_length: float = 0.0
    shortlist: Sequence[int] = ()
    """In the fast mode, the only tokens that are scored."""
    greedy: Sequence[int] | None = None
    """The output of the greedy pass, if a search term needs it."""


class Found(NamedTuple):
    """The finished hypotheses of one sentence, best first by the search's score."""

    request: Request
    tokens: Int[np.ndarray, "hypothesis step"]
    lengths: Int[np.ndarray, " hypothesis"]
    log_probs: Float[np.ndarray, " hypothesis"]
    coverage: Float[np.ndarray, "hypothesis text"] | None
    step_rewards: Float[np.ndarray, " step"]
    shortlist: Sequence[int]
    """For a later search, if this was the greedy pass of the fast mode."""
    saw_nan: bool
    overflowed: bool

    def tokens_of(self, hypothesis: int) -> list[int]:
        return self.tokens[hypothesis, : self.lengths[hypothesis]].tolist()
