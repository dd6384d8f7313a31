"""What the search is asked for one sentence, and what it answers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdebias.runtime.shapes import pad_rows

_COLUMNS = (
    *("tokens", "lengths", "log_probs", "features", "memory_gains"),
    *("coverage", "received", "alignment"),
)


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


class FuzzyTarget(NamedTuple):
    """The target of a fuzzy match: a past translation of a similar source."""

    tokens: Sequence[int]
    bars: Sequence[float]
    """The log-probability that each token needs to be trusted: what it has with its own source."""
    weight: float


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
    has_users_prefix: bool = False
    """The user chose some of them, so they need not be tokens that the model finds likely."""
    expected_length: float = 0.0
    shortlist: Sequence[int] = ()
    """The tokens that the fast mode scores. The engine fills it in."""
    copied: Sequence[int] = ()
    """Tokens that the output may need to copy something, so that a shortlist must hold them."""
    phrases: Sequence[Phrase] = ()
    number: int = 0
    """Its line of the input."""
    aligned: bool = False
    """Its result needs an `alignment`."""
    fuzzy_targets: Sequence[FuzzyTarget] = ()
    to_beat: float = -np.inf
    """For an exact search, the log-probability of an output that is known already."""

    @classmethod
    def empty(cls) -> "Request":
        """The filler of an idle slot, which never runs."""
        return cls((), range(0), 0, max_length=0)


class Found(NamedTuple):
    """The finished hypotheses of one sentence, best first by the search's score."""

    request: Request
    tokens: Int[np.ndarray, "hypothesis step"]
    lengths: Int[np.ndarray, " hypothesis"]
    log_probs: Float[np.ndarray, " hypothesis"]
    coverage: Float[np.ndarray, "hypothesis text"] | None
    received: Float[np.ndarray, "hypothesis text"] | None
    """The sum of `alignment` over the steps, if it was asked for."""
    features: dict[str, Float[np.ndarray, " hypothesis"]]
    """The totals of the user's terms."""
    memory_gains: Float[np.ndarray, " hypothesis"] | None
    """What the request's fuzzy matches added to the log-probabilities."""
    alignment: Float[np.ndarray, "hypothesis step text"] | None
    """The attention of each step, by the heads that align, for the token that the step reads."""
    greedy: list[int] | None
    """The greedy output as far as the search went, if the guard followed it."""
    step_rewards: Float[np.ndarray, " step"]
    shortlist: Sequence[int]
    """For a later search, if this was the greedy pass of the fast mode."""
    saw_nan: bool
    overflowed: bool
    """It needs more steps or a larger cache than its batch had."""
    proven: bool | None = None
    """After an exact search: no output is more probable."""
    approximate: bool = False
    """Only some tokens were scored, so the log-probabilities are a little high."""

    @property
    def written(self) -> Bool[np.ndarray, "hypothesis step"]:
        return np.arange(self.tokens.shape[1])[None] < self.lengths[:, None]

    def take(self, rows: list[int]) -> "Found":
        return self._replace(**jax.tree.map(lambda array: array[rows], self._columns()))

    def extended(self, other: "Found", most: int) -> "Found":
        """With another search's hypotheses after its own, up to `most` in all."""

        def joined(*parts: np.ndarray) -> np.ndarray:
            shape = np.max([part.shape for part in parts], axis=0)
            widths = ([(0, 0), *((0, n) for n in (shape - part.shape)[1:])] for part in parts)
            return np.concatenate(list(map(np.pad, parts, widths)))[:most]

        return other._replace(**jax.tree.map(joined, self._columns(), other._columns()))

    def followed_by(
        self, other: "Found", outputs: Sequence[Sequence[int]], alignments: Sequence[np.ndarray]
    ) -> "Found":
        """The result for its source's text and then another's, given what each row has become."""
        ours, theirs = self._columns(), other._columns()
        shape = len(outputs), max(map(len, outputs))
        padded = [np.pad(each, ((0, shape[1] - len(each)), (0, 0))) for each in alignments]

        def combined(how: Callable[..., np.ndarray], *names: str) -> dict[str, Any]:
            return {name: jax.tree.map(how, ours[name], theirs[name]) for name in names}

        return self._replace(
            tokens=pad_rows(outputs, shape, np.int32),
            lengths=np.array(list(map(len, outputs))),
            alignment=np.stack(padded) if padded else None,
            **combined(np.add, "log_probs", "features", "memory_gains"),
            **combined(lambda *both: np.hstack(both), "coverage", "received"),
        )

    def _columns(self) -> dict[str, Any]:
        """The fields that have a row for each hypothesis."""
        return {name: getattr(self, name) for name in _COLUMNS}

    def tokens_of(self, hypothesis: int) -> list[int]:
        return self.tokens[hypothesis, : self.lengths[hypothesis]].tolist()
