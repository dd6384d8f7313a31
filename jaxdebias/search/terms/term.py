"""Search terms: whatever adds to a hypothesis's score, or keeps a state beside it, as it grows."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias, dataclass_transform

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.search.requests import Request

RowScores: TypeAlias = Float[Array, "sentence beam token"]


class TermContext(NamedTuple):
    """What a term may look at. Its rows are those of the state that comes with it."""

    tokens: Int[Array, "sentence row step"]
    """Each row's output so far: its first `position` entries count."""
    position: Int[Array, " sentence"]
    source: Int[Array, "sentence source"]
    source_mask: Bool[Array, "sentence source"]
    sentence: Int[Array, " sentence"]
    log_prob: Float[Array, "sentence row"]
    total: Float[Array, "sentence row"]
    inputs: Any
    """What the term's `prepare` gave for these sentences."""


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field that is compiled in. Other fields are arrays, and may change at no cost."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
class Term:
    """A frozen dataclass and a pytree. A subclass overrides only the methods that it needs.

    Its state is any pytree whose arrays begin with `[sentence, row]`. The search hands each row's
    state on to its continuations. Terms steer the search, but never change a log-probability.
    """

    name: ClassVar[str]
    needs_greedy_output: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))

    def prepare(self, requests: Sequence[Request], source_length: int) -> Any:
        """On the host: arrays with one row for each request, which come back as `inputs`."""

    def start(self, context: TermContext) -> Any:
        """The state of empty hypotheses."""

    def observe(
        self,
        state: Any,
        attention: Float[Array, "sentence beam source"] | None,
        context: TermContext,
    ) -> tuple[Any, Float[Array, "sentence row"] | float]:
        """Once the model has run, and before any token is chosen: each row's state, and a bonus."""
        return state, 0.0

    def score_tokens(self, state: Any, scores: RowScores, context: TermContext) -> RowScores:
        """New scores for all tokens. Overriding this costs a pass over the vocabulary."""
        return scores

    def extend(
        self, state: Any, token: Int[Array, "sentence row"], context: TermContext
    ) -> tuple[Any, Float[Array, "sentence row"] | float]:
        """For the few continuations that the strategy proposes: their state, and a bonus."""
        return state, 0.0

    @property
    def scores_all_tokens(self) -> bool:
        return type(self).score_tokens is not Term.score_tokens

    @property
    def scores_proposals(self) -> bool:
        return type(self).extend is not Term.extend


class Coverage(Term):
    """The attention that each source token has received, summed over the steps."""

    name = "coverage"

    def start(self, context: TermContext) -> Float[Array, "sentence beam source"]:
        return jnp.zeros((*context.tokens.shape[:2], context.source.shape[1]), jnp.float32)

    def observe(
        self, state: Array, attention: Array | None, context: TermContext
    ) -> tuple[Array, float]:
        assert attention is not None
        return state + attention, 0.0
