"""The search terms behind the options that ban tokens, and behind a user's logits hook."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxdebias.search.terms.term import RowScores, Term, TermContext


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


class Hook(Term):
    name = "logits_hook"
    function: jax.tree_util.Partial

    def score_tokens(self, state: None, scores: RowScores, context: TermContext) -> RowScores:
        return self.function(scores, StepContext(*context[:4]))


class BannedTokens(Term):
    name = "banned_tokens"
    banned: Int[ArrayLike, " banned"]

    def score_tokens(self, state: None, scores: RowScores, context: TermContext) -> RowScores:
        return jnp.where(_one_of(self.banned, scores), -jnp.inf, scores)


class MinLength(Term):
    """Ban EOS until `length` tokens stand before it."""

    name = "min_length"
    eos: Int[ArrayLike, " eos"]
    length: Int[ArrayLike, ""]

    def score_tokens(self, state: None, scores: RowScores, context: TermContext) -> RowScores:
        too_early = (context.position < self.length)[:, None, None]
        return jnp.where(too_early & _one_of(self.eos, scores), -jnp.inf, scores)


class NoRepeats(Term):
    """Ban each token that would complete an n-gram of `size` tokens for the second time."""

    name = "no_repeat_ngram_size"
    size: Int[ArrayLike, ""]

    def score_tokens(self, state: None, scores: RowScores, context: TermContext) -> RowScores:
        tokens, position = context.tokens, context.position[:, None, None]
        sentences, beam_size, steps = tokens.shape
        step = jnp.arange(steps)[None, None]

        def agrees(back: Int[Array, ""], so_far: Bool[Array, "..."]) -> Bool[Array, "..."]:
            recent = jnp.take_along_axis(tokens, position - back, axis=-1, mode="clip")
            return so_far & (jnp.roll(tokens, back, axis=-1) == recent)

        # An earlier token is banned if the `size - 1` tokens before it are the row's latest ones.
        earlier = jnp.broadcast_to((step + 1 >= self.size) & (step < position), tokens.shape)
        repeats = jax.lax.fori_loop(1, self.size, agrees, earlier)
        banned = jnp.where(repeats, tokens, scores.shape[-1])
        sentence, row, _ = jnp.ogrid[:sentences, :beam_size, :1]
        return scores.at[sentence, row, banned].set(-jnp.inf, mode="drop")


def _one_of(tokens: Int[ArrayLike, " chosen"], scores: RowScores) -> Bool[Array, "1 1 token"]:
    return jnp.zeros(scores.shape[-1], bool).at[tokens].set(True)[None, None]
