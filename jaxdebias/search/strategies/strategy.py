"""What the step asks a strategy: which continuations to consider, which go on, and when to stop."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from jaxtyping import Array, Bool, Float, Int

from jaxdebias.search.options import SearchOptions
from jaxdebias.search.terms.term import SearchStep
from jaxdebias.search.token_scores import TokenScores


class Proposals(NamedTuple):
    """Continuations. One with a `score` of minus infinity is a filler."""

    score: Float[Array, "slot proposal"]
    parent: Int[Array, "slot proposal"]
    token: Int[Array, "slot proposal"]


class Selection(NamedTuple):
    """What becomes of the proposals."""

    survivors: Int[Array, "slot beam"]
    """The proposals that are the next step's rows."""
    scores: Float[Array, "slot beam"]
    """The survivors' scores, or minus infinity for a row that stays empty."""
    finishing: Bool[Array, "slot beam"]
    """Which of the first proposals join the finished hypotheses."""
    state: Any


class Strategy(Protocol):
    """A pytree. Its state is another, whose arrays have one row for each slot."""

    default_beam: ClassVar[int] = 32
    draws: ClassVar[bool] = False
    """Whether it samples. A sample cannot be taken back, so terms must act before it is drawn."""

    @staticmethod
    def check(options: SearchOptions) -> None:
        """Refuse a bad value of its own options, and any option that it cannot honour."""

    @staticmethod
    def of(options: SearchOptions, eos: Sequence[int]) -> "Strategy":
        """Build it from checked options. Numbers become arrays, so a new value compiles nothing."""

    def again(self) -> Self:
        """The strategy for another try at a list that came out short."""
        return self

    def start(self, step: SearchStep) -> Any:
        """The state for new sentences."""

    def propose(
        self,
        state: Any,
        scores: TokenScores,
        offset: Float[Array, "slot beam"],
        slope: Float[Array, "slot beam"],
        term_states: dict[str, Any],
    ) -> Proposals:
        """At least one for each row. A continuation's score is `offset + slope * token's score`."""

    def priorities(
        self, scores: Float[Array, "slot proposal"], term_states: dict[str, Any]
    ) -> Array:
        """What to sort the proposals by, once some term has added to their scores."""
        return scores

    def select(
        self,
        state: Any,
        proposals: Proposals,
        is_eos: Bool[Array, "slot proposal"],
        at_limit: Bool[Array, " slot"],
    ) -> Selection:
        """The proposals come in order of priority. `at_limit` marks a sentence's last step."""

    def is_settled(
        self, state: Any, can_improve: Callable[[], Bool[Array, " slot"]]
    ) -> Bool[Array, " slot"]:
        """Whether to stop early. `can_improve` tells if a live row could still enter the result."""

    def is_proven(self, state: Any) -> Bool[Array, " slot"] | None:
        """Whether no output is more probable than the best one known, if it can tell."""
        return None
