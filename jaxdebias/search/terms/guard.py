"""The guard inside the search.

Once a copy or a loop has begun, the model is almost sure of its further tokens, so it overtakes
every translation in a wide beam. A penalty on those tokens takes that advantage away.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.search.terms.term import SearchStep, SearchTerm, static

PENALTY = 1.0
"""In nats. A translated token costs about half as much."""
FREE_PAIRS = 3
"""A row may copy this many pairs of tokens that the greedy path has not, since it may be ahead."""
PHRASE = 6
"""The fewest tokens that make a phrase, about four words of a language that the model knows."""


class _Copies(NamedTuple):
    pairs: Bool[Array, "sentence row source"]
    """The source's pairs that the row has written, each marked where it first ends."""
    copied: Int[Array, "sentence row"]
    """How many of the row's own pairs are the source's."""
    paid: Float[Array, "sentence row"]


class CopyPenalty(SearchTerm):
    """Charges a row for the pairs of source tokens that it has written and the greedy path has not.

    The more the greedy path copies, the less a pair costs, and nothing once that is half of its
    pairs. The charge is worked out anew at each step, so it is paid back if the path catches up.
    The greedy path is the last row: see `search/greedy.py`.
    """

    name = "search:copies"

    def start(self, step: SearchStep) -> _Copies:
        rows = step.log_prob.shape
        pairs = jnp.zeros((*rows, step.source.shape[1]), bool)
        return _Copies(pairs, jnp.zeros(rows, jnp.int32), jnp.zeros(rows, jnp.float32))

    def before_token(
        self, state: _Copies, step: SearchStep
    ) -> tuple[_Copies, Float[Array, "sentence row"]]:
        matches = _is_pair_of_text(step)[:, None] & (step.position >= 2)[:, None, None]
        for back in (0, 1):
            matches &= jnp.roll(step.source, back, axis=1)[:, None] == _earlier(step, back + 1)
        is_first = jnp.arange(matches.shape[2])[None, None] == matches.argmax(axis=2, keepdims=True)
        pairs, copied = state.pairs | (matches & is_first), state.copied + matches.any(axis=2)

        written = jnp.arange(step.tokens.shape[2])[None] < step.position[:, None]
        greedy_pairs = (written & (step.tokens[:, -1] >= 0)).sum(axis=1, keepdims=True) - 1
        price = PENALTY * jnp.maximum(1 - 2 * copied[:, -1:] / jnp.maximum(greedy_pairs, 1), 0)
        owed = price * jnp.maximum((pairs & ~pairs[:, -1:]).sum(axis=2) - FREE_PAIRS, 0)
        return _Copies(pairs, copied, owed), state.paid - owed


class LoopPenalty(SearchTerm):
    """Charges for a token that completes a phrase more often than the source gives reason to.

    Its state is how often a phrase may occur: twice, or as often as two words of the source do.
    Where a tokenizer spells a word with many tokens, as one of bytes does, a phrase has more.
    """

    name = "search:loops"
    tokens_per_word: tuple[int, int] = static((1, 1))
    """Of the source and of the target, rounded down."""

    @property
    def phrase(self) -> int:
        return max(PHRASE, 4 * self.tokens_per_word[1] - 2)

    def start(self, step: SearchStep) -> Int[Array, "sentence row"]:
        is_same = step.source[:, :, None] == step.source[:, None]
        is_same &= step.source_mask[:, :, None] & step.source_mask[:, None]
        same = is_same
        for back in range(1, min(max(2, 2 * self.tokens_per_word[0] - 2), is_same.shape[1])):
            same &= jnp.pad(is_same[:, :-back, :-back], ((0, 0), (back, 0), (back, 0)))
        allowed = jnp.maximum(same.sum(axis=2, dtype=jnp.int32).max(axis=1, keepdims=True), 2)
        return jnp.broadcast_to(allowed, step.log_prob.shape)

    def after_token(
        self, state: Int[Array, "sentence row"], token: Int[Array, "sentence row"], step: SearchStep
    ) -> tuple[Int[Array, "sentence row"], Float[Array, "sentence row"]]:
        place = jnp.arange(step.tokens.shape[2])[None, None]
        ends_phrase = (place >= self.phrase - 1) & (place < step.position[:, None, None])
        ends_phrase &= step.tokens == token[..., None]
        for back in range(1, self.phrase):
            ends_phrase &= jnp.roll(step.tokens, back, axis=2) == _earlier(step, back)
        return state, -PENALTY * (ends_phrase.sum(axis=2) >= state)


def _earlier(step: SearchStep, back: int) -> Int[Array, "sentence row 1"]:
    """The token that each row wrote so many steps ago."""
    return jnp.take_along_axis(step.tokens, step.position[:, None, None] - back, 2, mode="clip")


def _is_pair_of_text(step: SearchStep) -> Bool[Array, "sentence source"]:
    """Whether a source token and the one before it both belong to the text."""
    return step.source_mask & jnp.pad(step.source_mask[:, :-1], ((0, 0), (1, 0)))
