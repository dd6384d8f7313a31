"""The options that rule tokens out: `banned_tokens`, `min_length` and `no_repeat_ngram_size`.

A step at which none of them applies skips their pass over the vocabulary. On a CPU, every search
has them compiled in, so that setting one compiles nothing. A GPU would have to ask the host at each
step whether to skip, so on an accelerator a search with no bans has a program without them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxdebias.search.token_scores import TokenScores, summarize


class Bans(NamedTuple):
    first_step: Int[ArrayLike, " token"]
    """The first step at which each token may be written. For EOS, that is the minimum length."""
    ngram_size: Int[ArrayLike, ""]
    """No n-gram of this size may occur twice. With 0, any may."""
    last_step: Int[ArrayLike, ""] | None
    """After this step, nothing is ever banned. With None, the bans are not even compiled."""

    def left_out_if_empty(self) -> "Bans":
        is_empty = self.last_step is None or np.asarray(self.last_step) < 0
        return self._replace(last_step=None) if is_empty else self

    def apply(
        self,
        scores: TokenScores,
        tokens: Int[Array, "slot row step"],
        position: Int[Array, " slot"],
        applies: Bool[Array, " slot"],
        listed: Int[Array, "slot #row listed"] | None,
    ) -> TokenScores:
        """Give the banned tokens a score of minus infinity, in the slots where it `applies`."""
        if self.last_step is None:
            return scores

        def ban(zero: Array, scores: TokenScores) -> TokenScores:
            # XLA would move whatever does not depend on the loop out of it, and so always run it.
            mine = Bans(jnp.asarray(self.first_step) + zero, self.ngram_size + zero, None)
            banned = mine._banned(tokens + zero, position + zero) & applies[:, None, None]
            if listed is not None:
                banned = jnp.take_along_axis(banned, listed + zero, axis=2)
            return summarize(jnp.where(banned, -jnp.inf, scores.scores))

        # Unlike a branch, a loop that runs once or never leaves the scores in place.
        is_needed = (applies & (position <= self.last_step)).any()
        return jax.lax.fori_loop(0, is_needed.astype(jnp.int32), ban, scores)

    def _banned(
        self, tokens: Int[Array, "slot row step"], position: Int[Array, " slot"]
    ) -> Bool[Array, "slot row token"]:
        slots, rows, steps = tokens.shape
        step, now = jnp.arange(steps)[None, None], position[:, None, None]
        too_early = now < jnp.asarray(self.first_step)[None, None]
        vocab_size = too_early.shape[2]

        def agrees(back: Array, so_far: Array) -> Bool[Array, "slot row step"]:
            recent = jnp.take_along_axis(tokens, now - back, axis=2, mode="clip")
            return so_far & (jnp.roll(tokens, back, axis=2) == recent)

        # A token would repeat an n-gram where it once followed the row's latest n - 1 tokens.
        size = jnp.asarray(self.ngram_size)
        ends_ngram = (size > 0) & (step + 1 >= size) & (step < now)
        repeats = jax.lax.fori_loop(1, size, agrees, jnp.broadcast_to(ends_ngram, tokens.shape))
        slot, row, _ = jnp.ogrid[:slots, :rows, :1]
        banned = jnp.broadcast_to(too_early, (slots, rows, vocab_size))
        return banned.at[slot, row, jnp.where(repeats, tokens, vocab_size)].set(True, mode="drop")
