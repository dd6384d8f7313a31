"""Search terms: whatever adds to a hypothesis's score, or keeps a state beside it, as it grows.

Coverage, the guard, phrases and logits hooks are terms, and so are a researcher's own ideas.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, dataclass_transform

import jax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.search.requests import Request

RowScores: TypeAlias = Float[Array, "sentence row token"]
Attention: TypeAlias = Float[Array, "sentence row source"]


def static(default: Any = dataclasses.MISSING) -> Any:
    """Declare a field that is compiled in. Other fields are arrays, and may change at no cost."""
    return dataclasses.field(default=default, metadata={"static": True})


class SearchStep(NamedTuple):
    """What a `SearchTerm` may look at. Its rows are those of the state that comes with it.

    Attributes:
        tokens: Each row's output so far. Its first `position` entries count.
        position: How many tokens each sentence's rows hold.
        source: The source's token ids, padded with zeros.
        source_mask: True on the source's text; false on task prefix, language tag, EOS and padding.
        sentence: Each sentence's line of the input, counted from 0.
        log_prob: The model's log-probability of each row so far.
        score: That, plus all that the terms have added.
        attention: This step's attention, or None if the model has none. In `start` it is zero.
        token_scores: In `for_tokens`: each token's log-probability, plus what earlier terms added.
        inputs: What the term's `prepare` gave for these sentences.
        alignment: In `before_token`: where the source of each row's latest token lies, by the
            heads that align words best, if the model reports it.
    """

    tokens: Int[Array, "sentence row step"]
    position: Int[Array, " sentence"]
    source: Int[Array, "sentence source"]
    source_mask: Bool[Array, "sentence source"]
    sentence: Int[Array, " sentence"]
    log_prob: Float[Array, "sentence row"]
    score: Float[Array, "sentence row"]
    attention: Attention | None
    token_scores: RowScores | None = None
    inputs: Any = None
    alignment: Attention | None = None


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(static,))
@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchTerm:
    """Subclass this to add a score of your own to the search, and give it as `terms=[...]`.

    Override any of the methods, which must be jittable. The search adds `weight` times the values
    that they return to a row's log-probability. Their plain sum stays on each hypothesis as the
    feature `name`, and counts in the final ranking if the method has `add:name=weight`.

    A subclass is a frozen dataclass and a pytree. Its fields are numbers or arrays, and may change
    without a new compilation.

    Attributes:
        name: Of the feature. By default, the class's name in lower case.
        weight: With 0, the term only observes.
    """

    name: str = static("")
    weight: float = 1.0

    def __init_subclass__(cls) -> None:
        chosen = vars(cls).get("name") or cls.__name__.lower()
        cls.__annotations__["name"] = str
        cls.name = static(chosen)
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, kw_only=True)(cls))

    def prepare(self, sentences: Sequence[Request], source_length: int) -> Any:
        """Build arrays on the host, for sentences that are about to begin.

        Args:
            sentences: Each has its `source` tokens and its line `number`. A filler has no tokens.
            source_length: The length to which their sources are padded.

        Returns:
            A pytree whose arrays have one row for each sentence, and the same shapes in every call.
            The other methods find it in `step.inputs`.
        """

    def start(self, step: SearchStep) -> Any:
        """Make the state of empty hypotheses, which then follows the beam.

        Args:
            step: The sentences that begin.

        Returns:
            A pytree whose arrays begin with the axes `[sentence, row]`, or None.
        """

    def before_token(self, state: Any, step: SearchStep) -> tuple[Any, ArrayLike]:
        """Act once the model has run, and before any token is chosen.

        Args:
            state: Each row's.
            step: The rows, with this step's attention.

        Returns:
            The new state, and a value `[sentence, row]` that all of a row's continuations get.
        """
        return state, 0.0

    def for_tokens(self, state: Any, step: SearchStep) -> ArrayLike | None:
        """Give a value to every possible token. This costs a pass over the vocabulary.

        Args:
            state: Each row's, after `before_token`.
            step: The rows.

        Returns:
            Values that broadcast to `[sentence, row, token]`.
        """

    def after_token(
        self, state: Any, token: Int[Array, "sentence row"], step: SearchStep
    ) -> tuple[Any, ArrayLike]:
        """Act on the continuations that are proposed, which are twice as many as the beam.

        Args:
            state: That of each one's parent.
            token: Each one's new token.
            step: Their parents' rows.

        Returns:
            The new state, and a value `[sentence, row]`.
        """
        return state, 0.0

    @property
    def acts_for_tokens(self) -> bool:
        return type(self).for_tokens is not SearchTerm.for_tokens

    @property
    def acts_after_token(self) -> bool:
        return type(self).after_token is not SearchTerm.after_token
