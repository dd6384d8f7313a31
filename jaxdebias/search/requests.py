"""What the search is asked for one sentence, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int


class Phrase(NamedTuple):
    """A phrase that an output must hold, or must not."""

    spelling: bytes
    bounded: tuple[bool, bool]
    """Whether it must begin a word, and whether it must end one."""
    first_tokens: tuple[int, int]
    """At the start of the output, and elsewhere."""
    next_tokens: Sequence[tuple[int, int]]
    """After so many of its bytes, the token that goes on."""
    required: bool
    most: int
    """How often it may occur."""
    source: range
    """The source tokens that it translates, if those are known."""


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
    phrases: Sequence[Phrase] = ()
    number: int = 0
    """Its line of the input."""


class Found(NamedTuple):
    """The finished hypotheses of one sentence, best first by the search's score."""

    request: Request
    tokens: Int[np.ndarray, "hypothesis step"]
    lengths: Int[np.ndarray, " hypothesis"]
    log_probs: Float[np.ndarray, " hypothesis"]
    coverage: Float[np.ndarray, "hypothesis text"] | None
    features: dict[str, Float[np.ndarray, " hypothesis"]]
    """The totals of the user's terms."""
    step_rewards: Float[np.ndarray, " step"]
    shortlist: Sequence[int]
    """For a later search, if this was the greedy pass of the fast mode."""
    saw_nan: bool
    overflowed: bool

    @property
    def written(self) -> Bool[np.ndarray, "hypothesis step"]:
        return np.arange(self.tokens.shape[1])[None] < self.lengths[:, None]

    def take(self, rows: list[int]) -> "Found":
        return self._replace(
            tokens=self.tokens[rows],
            lengths=self.lengths[rows],
            features={name: totals[rows] for name, totals in self.features.items()},
            log_probs=self.log_probs[rows],
            coverage=None if self.coverage is None else self.coverage[rows],
        )

    def tokens_of(self, hypothesis: int) -> list[int]:
        return self.tokens[hypothesis, : self.lengths[hypothesis]].tolist()
