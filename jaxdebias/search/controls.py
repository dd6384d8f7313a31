"""Transforms of token scores. They act after the softmax, so log-probabilities stay the model's.

Each is a pytree that maps `(scores, context)` to new scores.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int


class StepContext(NamedTuple):
    """What a logits hook may look at."""

    tokens: Int[Array, "sentence beam step"]
    """Each row's output so far: its first `position` entries count."""
    position: Int[Array, " sentence"]
    source: Int[Array, "sentence source"]
    source_mask: Bool[Array, "sentence source"]
    """True on the source's text; false on task prefix, language tag, EOS and padding."""


RowScores: TypeAlias = Float[Array, "sentence beam token"]
LogitsHook: TypeAlias = Callable[[RowScores, StepContext], RowScores]


def ban_tokens(banned: Int[Array, " banned"], scores: RowScores, context: StepContext) -> RowScores:
    return jnp.where(_one_of(banned, scores), -jnp.inf, scores)


def hold_back_eos(
    eos: Int[Array, " eos"], min_length: Int[Array, ""], scores: RowScores, context: StepContext
) -> RowScores:
    """Ban EOS until `min_length` tokens stand before it."""
    too_early = (context.position < min_length)[:, None, None]
    return jnp.where(too_early & _one_of(eos, scores), -jnp.inf, scores)


def _one_of(tokens: Int[Array, " chosen"], scores: RowScores) -> Bool[Array, "1 1 token"]:
    return jnp.zeros(scores.shape[-1], bool).at[tokens].set(True)[None, None]


def block_repeats(size: Int[Array, ""], scores: RowScores, context: StepContext) -> RowScores:
    """Ban each token that would complete an n-gram of `size` tokens for the second time."""
    tokens, position = context.tokens, context.position[:, None, None]
    sentences, beam_size, steps = tokens.shape
    step = jnp.arange(steps)[None, None]

    def agrees(back: Int[Array, ""], so_far: Bool[Array, "..."]) -> Bool[Array, "..."]:
        recent = jnp.take_along_axis(tokens, position - back, axis=-1, mode="clip")
        return so_far & (jnp.roll(tokens, back, axis=-1) == recent)

    # An earlier token is banned if the `size - 1` tokens before it are the row's latest ones.
    earlier = jnp.broadcast_to((step >= size - 1) & (step < position), tokens.shape)
    repeats = jax.lax.fori_loop(1, size, agrees, earlier)
    banned = jnp.where(repeats, tokens, scores.shape[-1])
    sentence, row, _ = jnp.ogrid[:sentences, :beam_size, :1]
    return scores.at[sentence, row, banned].set(-jnp.inf, mode="drop")


def as_pytree(hook: LogitsHook) -> LogitsHook:
    """A user's function is compiled in. The arguments of a `Partial` are traced."""
    return hook if isinstance(hook, Partial) else Partial(hook)
