"""Phrases that an output must or must not hold, as a search term.

Phrases are matched on the bytes of the pieces, whatever their case, so every tokenisation of one
counts, and only whole words do. Each row keeps, for each phrase, one bit for each of its prefixes:
whether the row ends in that prefix (the shift-and algorithm).
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt32

from jaxdebias.search.requests import Phrase, Request
from jaxdebias.search.terms.term import RowScores, SearchStep, SearchTerm, static

ENDS_WORD = np.array([byte < 128 and not chr(byte).isalnum() for byte in range(256)])
_ENCOURAGEMENT = 6.0
"""What the first token of a phrase gains in a sample."""


class _Tables(NamedTuple):
    """A pattern is a word boundary, the phrase's bytes, and another boundary."""

    fits: UInt32[Array | np.ndarray, "sentence byte phrase word"]
    """The places of the pattern at which each byte may stand."""
    size: Int[Array | np.ndarray, "sentence phrase"]
    """The bytes between the boundaries. It is 0 for a filler."""
    next_token: Int[Array | np.ndarray, "sentence phrase place"]
    """The token that goes on from each place, or -1."""
    first_token: Int[Array | np.ndarray, "sentence phrase 2"]
    """At the start of the output, and elsewhere."""
    required: Bool[Array | np.ndarray, "sentence phrase"]
    max_length: Int[Array | np.ndarray, " sentence"]


class Matches(NamedTuple):
    prefixes: UInt32[Array, "sentence row phrase word"]
    occurrences: Int[Array, "sentence row phrase"]
    wanted: Int[Array, "sentence row phrase 2"]
    """The tokens that would begin it and that would continue it, or -1."""
    progress: Int[Array, "sentence row"]
    """The required phrases that are met, and one more if another is under way."""


class Phrases(SearchTerm):
    name = "search:phrases"
    nearly_forbidden: ClassVar[float] = 5.0
    """A row that has spelled a forbidden phrase loses this much, unless it makes a longer word."""
    spellings: Int[ArrayLike, "token byte"]
    """Of each token, padded with zeros. That of EOS is a space."""
    eos: Int[ArrayLike, " eos"]
    capacity: int = static()
    """The most phrases of a sentence."""
    words: int = static()
    """Of 32 bits, in a pattern."""

    def prepare(self, sentences: Sequence[Request], source_length: int) -> _Tables:
        shape, places = (len(sentences), self.capacity), 32 * self.words
        fits = np.zeros((len(sentences), 256, self.capacity, places), bool)
        next_token = np.full((*shape, places), -1, np.int32)
        numbers = np.zeros((*shape, 4), np.int32)
        for row, request in enumerate(sentences):
            for column, phrase in enumerate(request.phrases):
                _lay_out(phrase, fits[row, :, column], next_token[row, column])
                numbers[row, column] = len(phrase.spelling), phrase.required, *phrase.first_tokens
        return _Tables(
            fits=np.packbits(fits, axis=-1, bitorder="little").view(np.uint32),
            size=numbers[..., 0],
            next_token=next_token,
            required=numbers[..., 1] > 0,
            first_token=numbers[..., 2:],
            max_length=np.array([request.max_length for request in sentences], np.int32),
        )

    def start(self, step: SearchStep) -> Matches:
        rows = step.tokens.shape[:2]
        count = jnp.zeros((*rows, self.capacity), jnp.int32)
        at_a_boundary = jnp.zeros((*count.shape, self.words), jnp.uint32).at[..., 0].set(1)
        wanted = jnp.full((*count.shape, 2), -1, jnp.int32)
        return Matches(at_a_boundary, count, wanted, jnp.zeros(rows, jnp.int32))

    def before_token(self, state: Matches, step: SearchStep) -> tuple[Matches, float]:
        tables, position = jax.tree.map(lambda a: a[:, None], step.inputs), step.position
        now = position[:, None, None]
        last_chance = _is_last_chance(step)[:, None, None]
        place = jnp.arange(32 * self.words)[None, None, None]
        bits = jnp.repeat(state.prefixes, 32, axis=3) >> (place % 32).astype(jnp.uint32) & 1
        usable = (bits > 0) & (tables.next_token >= 0)
        deepest = jnp.where(usable, place, -1).max(axis=3, keepdims=True)
        following = jnp.where(place == deepest, tables.next_token, -1).max(axis=3)
        first = jnp.where(now == 0, tables.first_token[..., 0], tables.first_token[..., 1])
        # A first token may be a bare space, and a second one would lead nowhere.
        latest = jnp.take_along_axis(step.tokens, jnp.maximum(now - 1, 0), axis=2)
        first = jnp.where((latest == first) & (following >= 0), following, first)
        following = jnp.where(last_chance & (deepest[..., 0] <= 0), first, following)
        missing = tables.required & (state.occurrences == 0) & ~_is_set(state.prefixes, tables.size)
        wanted = jnp.stack([jnp.where(last_chance, -1, first), following], axis=3)
        # To begin anew in the middle of a phrase is no progress, or a narrow beam could loop.
        midway = missing & (deepest[..., 0] > 0)
        goes_on = jnp.stack([jnp.zeros_like(midway), midway], axis=3)
        counts = jnp.where(midway.any(axis=2)[..., None, None], goes_on, missing[..., None])
        return state._replace(wanted=jnp.where(counts, wanted, -1)), 0.0

    def after_token(
        self, state: Matches, token: Int[Array, "sentence row"], step: SearchStep
    ) -> tuple[Matches, Float[Array, "sentence row"]]:
        tables = jax.tree.map(lambda array: array[:, None], step.inputs)
        spelled = jnp.asarray(self.spellings)[token]
        sentence = jnp.arange(len(token))[:, None]

        def read_byte(index: Array, so_far: tuple[Array, Array]) -> tuple[Array, Array]:
            (prefixes, count), byte = so_far, spelled[..., index]
            carried = jnp.roll(prefixes >> 31, 1, axis=3).at[..., 0].set(1)
            grown = (prefixes << 1 | carried) & step.inputs.fits[sentence, byte]
            is_real = (byte > 0)[..., None]
            count += is_real & _is_set(grown, tables.size + 1)
            return jnp.where(is_real[..., None], grown, prefixes), count

        start = state.prefixes, state.occurrences
        prefixes, count = jax.lax.fori_loop(0, spelled.shape[2], read_byte, start)
        # A phrase whose last letter is written awaits only a boundary, and the output's end is one.
        pending, was_pending = (
            _is_set(p, tables.size) & (tables.size > 0) for p in (prefixes, state.prefixes)
        )
        is_last = jnp.isin(token, self.eos) | (step.position[:, None] + 1 >= tables.max_length)
        count += pending & is_last[..., None] & ~jnp.isin(token, self.eos)[..., None]
        missing = tables.required & (count == 0)
        broken = (~tables.required & (count > 0)).any(axis=2) | (is_last & missing.any(axis=2))
        debt = (pending & ~tables.required & ~is_last[..., None]).sum(axis=2)
        former_debt = (was_pending & ~tables.required).sum(axis=2)
        under_way = missing & (pending | (state.wanted == token[..., None, None]).any(axis=3))
        progress = (tables.required & ~missing).sum(axis=2) + under_way.any(axis=2)
        # Near the limit, a row that begins a phrase must not pass for one that is far into it.
        word_ends = 32 * jnp.arange(1, self.words + 1)[None, None, None]
        place = word_ends - jax.lax.clz(prefixes).astype(int)
        begun = (jnp.where(prefixes > 0, place, 0).max(axis=3) * under_way).max(axis=2)
        in_bytes = ((tables.size + 2) * (tables.required & ~missing)).sum(axis=2) + begun
        progress = jnp.where(_is_last_chance(step)[:, None], in_bytes, progress)
        bonus = jnp.where(broken, -jnp.inf, self.nearly_forbidden * (former_debt - debt))
        return Matches(prefixes, count, state.wanted, progress.astype(jnp.int32)), bonus


class SampledPhrases(Phrases):
    """A sample has no rivals to try a phrase in its place, so it is led into each one."""

    name = Phrases.name
    nearly_forbidden: ClassVar[float] = 30.0

    def for_tokens(self, state: Matches, step: SearchStep) -> RowScores:
        """A phrase that is begun is finished. One that is missing also takes the place of EOS."""
        scores = step.token_scores
        assert scores is not None
        sentence, row, _, _ = jnp.ogrid[: scores.shape[0], : scores.shape[1], :1, :1]
        wanted = jnp.where(state.wanted >= 0, state.wanted, scores.shape[2])
        own = scores.at[sentence, row, wanted].get(mode="fill", fill_value=-jnp.inf)
        ending = scores[..., self.eos].max(axis=2)[..., None, None]
        goes_on = (jnp.arange(2) == 1)[None, None, None] & (state.wanted[..., :1] < 0)
        raised = jnp.where(goes_on, 100.0, jnp.logaddexp(own + _ENCOURAGEMENT, ending))
        gains = jnp.where(own > -jnp.inf, raised - own, 0)
        return jnp.zeros_like(scores).at[sentence, row, wanted].max(gains, mode="drop")


def _is_last_chance(step: SearchStep) -> Bool[Array, " sentence"]:
    """The tokens that are left would only just hold all phrases."""
    tables = step.inputs
    needed = ((tables.next_token >= 0).sum(axis=2) + 1).sum(axis=1, where=tables.required)
    return step.position + needed + 2 >= tables.max_length


def _lay_out(phrase: Phrase, fits: Bool[np.ndarray, "byte place"], next_token: np.ndarray) -> None:
    size = len(phrase.spelling)
    fits[list(phrase.spelling), range(1, size + 1)] = True
    for place, is_bounded in zip((0, size + 1), phrase.bounded, strict=True):
        fits[:, place] = ENDS_WORD | (not is_bounded)
    for place, token in phrase.next_tokens:
        next_token[place] = token


def _is_set(
    bits: UInt32[Array, "sentence row phrase word"], place: Int[Array, "sentence 1 phrase"]
) -> Bool[Array, "sentence row phrase"]:
    word = jnp.arange(bits.shape[3])[None, None, None] == (place // 32)[..., None]
    return (bits * word).sum(axis=3) >> (place % 32).astype(jnp.uint32) & 1 > 0
