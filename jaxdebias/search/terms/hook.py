"""A user's logits hook, as a search term."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdebias.search.terms.term import RowScores, SearchStep, SearchTerm


class StepContext(NamedTuple):
    """What a logits hook may look at.

    Attributes:
        tokens: Each row's output so far. Its first `position` entries count.
        position: How many tokens each sentence's rows hold.
        source: The source's token ids, padded with zeros.
        source_mask: True on the source's text; false on task prefix, language tag, EOS and padding.
    """

    tokens: Int[Array, "sentence beam step"]
    position: Int[Array, " sentence"]
    source: Int[Array, "sentence source"]
    source_mask: Bool[Array, "sentence source"]


LogitsHook: TypeAlias = Callable[[RowScores, StepContext], RowScores]


class Hook(SearchTerm):
    """Adds to each token's score the change that the hook makes to it."""

    name = "search:hook"
    function: jax.tree_util.Partial

    def for_tokens(self, state: None, step: SearchStep) -> RowScores:
        assert step.token_scores is not None
        changed = self.function(step.token_scores, StepContext(*step[:4]))
        return jnp.where(step.token_scores > -jnp.inf, changed - step.token_scores, 0)
