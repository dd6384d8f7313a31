"""A researcher's own search term, and how the search runs it."""

import dataclasses
import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, dataclass_transform

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError
from jaxdebias.search.terms.controls import LogitsHook, StepContext
from jaxdebias.search.terms.term import RowScores, Term, TermContext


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
    """

    tokens: Int[Array, "sentence row step"]
    position: Int[Array, " sentence"]
    source: Int[Array, "sentence source"]
    source_mask: Bool[Array, "sentence source"]
    sentence: Int[Array, " sentence"]
    log_prob: Float[Array, "sentence row"]
    score: Float[Array, "sentence row"]
    attention: Float[Array, "sentence row source"] | None


@dataclass_transform(frozen_default=True, kw_only_default=True)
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

    name: str = dataclasses.field(default="", metadata={"static": True})
    weight: float = 1.0

    def __init_subclass__(cls) -> None:
        chosen = vars(cls).get("name") or cls.__name__.lower()
        cls.__annotations__["name"] = str
        cls.name = dataclasses.field(default=chosen, metadata={"static": True})
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, kw_only=True)(cls))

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


class _State(NamedTuple):
    total: Float[Array, "sentence row"]
    attention: Float[Array, "sentence row source"] | None
    own: Any


class OwnTerm(Term):
    """Runs a `SearchTerm`, and keeps its total."""

    term: SearchTerm
    has_attention: bool = dataclasses.field(metadata={"static": True})

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"feature:{self.term.name}"

    @property
    def scores_all_tokens(self) -> bool:
        return type(self.term).for_tokens is not SearchTerm.for_tokens

    @property
    def scores_proposals(self) -> bool:
        return type(self.term).after_token is not SearchTerm.after_token

    def start(self, context: TermContext) -> _State:
        rows = context.tokens.shape[:2]
        attention = (
            jnp.zeros((*rows, context.source.shape[1]), jnp.float32) if self.has_attention else None
        )
        own = jax.tree.map(jnp.asarray, self.term.start(_step(context, attention)))
        if any(array.shape[:2] != rows for array in jax.tree.leaves(own)):
            raise JaxdebiasError(
                f"{self.term.name}: the arrays of its state must begin with [sentence, row], which "
                f"here is {rows}, but have the shapes {jax.tree.map(jnp.shape, own)}"
            )
        return _State(jnp.zeros(rows, jnp.float32), attention, own)

    def observe(
        self, state: _State, attention: Array | None, context: TermContext
    ) -> tuple[_State, Array]:
        own, value = self.term.before_token(state.own, _step(context, attention))
        return self._counted(state._replace(attention=attention), own, value)

    def score_tokens(self, state: _State, scores: RowScores, context: TermContext) -> RowScores:
        return scores + self.term.weight * self._for_tokens(state, context, scores.shape[2])

    def values_given(
        self, state: _State, context: TermContext, parent: Array, token: Array, vocab_size: int
    ) -> Array:
        """What `score_tokens` gave these continuations, before its weight."""
        return self._for_tokens(state, context, vocab_size)[
            jnp.arange(len(parent))[:, None], parent, token
        ]

    def extend(self, state: _State, token: Array, context: TermContext) -> tuple[_State, Array]:
        own, value = self.term.after_token(state.own, token, _step(context, state.attention))
        return self._counted(state, own, value)

    def _for_tokens(self, state: _State, context: TermContext, vocab_size: int) -> RowScores:
        values = self.term.for_tokens(state.own, _step(context, state.attention))
        return jnp.broadcast_to(jnp.asarray(values, jnp.float32), (*state.total.shape, vocab_size))

    def _counted(self, state: _State, own: Any, value: ArrayLike) -> tuple[_State, Array]:
        own = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), own, state.own)
        value = jnp.broadcast_to(jnp.asarray(value, jnp.float32), state.total.shape)
        return state._replace(total=state.total + value, own=own), self.term.weight * value


def _step(context: TermContext, attention: Array | None) -> SearchStep:
    return SearchStep(*context[:7], attention)


def code_digest(hook: LogitsHook | None, terms: Sequence[SearchTerm], vocab_size: int) -> str:
    """Changes with what a hook and terms compute, the values that they close over included."""

    def everything(scores: RowScores, step: SearchStep) -> list[Any]:
        results: list[Any] = [hook and hook(scores, StepContext(*step[:4]))]
        for term in terms:
            state, value = term.before_token(term.start(step), step)
            later = term.for_tokens(state, step), term.after_token(state, step.tokens[..., 0], step)
            results.append((term.weight, value, later))
        return results

    whole, real = (partial(jax.ShapeDtypeStruct, dtype=kind) for kind in (jnp.int32, jnp.float32))
    source = whole((1, 64)), jax.ShapeDtypeStruct((1, 64), bool)
    step = (
        whole((1, 1, 208)),
        whole((1,)),
        *source,
        whole((1,)),
        real((1, 1)),
        real((1, 1)),
        real((1, 1, 64)),
    )
    lowered = jax.jit(everything).lower(real((1, 1, vocab_size)), SearchStep._make(step))
    return hashlib.sha256(lowered.as_text().encode()).hexdigest()[:16]
