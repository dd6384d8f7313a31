"""Find which words of a translation come from which characters of its source, by attention."""

import bisect
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import UNIT, WORD

_WORD = lazy_regex(rf"{WORD}(?:['’](?=\p{{L}}{{2}}))?|{UNIT}")
"""A word with its apostrophe, or one mark."""


class Tokens(NamedTuple):
    """A text, and how many characters each of its tokens has, not counting spaces."""

    text: str
    sizes: tuple[int, ...]


class Alignment:
    """How much each word of a translation attends to each character of its source."""

    def __init__(
        self, attention: Float[np.ndarray, "step source"], source: Tokens, target: Tokens
    ) -> None:
        """`attention` has a row for the step that wrote each token of the target, EOS included."""
        self.source, self.target = source.text, target.text
        self.words = [range(*found.span()) for found in _WORD.finditer(target.text)]
        links = token_links(attention, np.array(target.sizes) > 0)
        starts, by_character = [word.start for word in self.words], _spread(target).T
        # Summing first keeps the products small, so that BLAS leaves no threads spinning.
        by_word = np.add.reduceat(by_character, starts) if starts else by_character[:0]
        self.weights: Float[np.ndarray, "word character"] = _normalised(
            by_word @ links @ _spread(source)
        )

    def pin(self, source: range, target: range) -> None:
        """Make a range of the target one word, which is aligned only to a range of the source."""
        first = bisect.bisect_right(self.words, target.start, key=lambda word: word.stop)
        stop = bisect.bisect_left(self.words, target.stop, key=lambda word: word.start)
        if first < stop and source:
            self.words[first:stop] = [self.characters(range(first, stop))]
            self.weights = np.delete(self.weights, slice(first + 1, stop), axis=0)
            self.weights[first] = 0
            self.weights[first, source.start : source.stop] = 1 / len(source)

    def shares(self, start: int, stop: int) -> Float[np.ndarray, " word"]:
        """How much of each word's attention goes to `source[start:stop]`."""
        return self.weights[:, start:stop].sum(axis=1)

    def most_attended(self, position: int) -> range:
        """The source word that the word at this position of the target attends to most."""
        word = bisect.bisect_right(self.words, position, key=lambda word: word.stop)
        weights = self.weights[min(word, len(self.words) - 1)]
        sources = (range(*found.span()) for found in _WORD.finditer(self.source))
        return max(sources, key=lambda source: weights[source].sum(), default=range(0))

    def split(self, start: int, stop: int, within: range) -> int:
        """The index of the word before which a translation of `source[start:stop]` would go."""
        leaning = (self.shares(0, start) - self.shares(stop, len(self.source)))[within]
        totals = np.concatenate([[0], leaning.cumsum()])
        joined = [self._is_joined(word) for word in range(within.start, within.stop + 1)]
        return within.start + int(np.where(joined, -np.inf, totals).argmax())

    def characters(self, words: range) -> range:
        return range(self.words[words.start].start, self.words[words.stop - 1].stop)

    def gap_before(self, word: int) -> range:
        """The spaces between this word and the one before it."""
        start = self.words[word - 1].stop if word else 0
        return range(start, self.words[word].start if word < len(self.words) else len(self.target))

    def _is_joined(self, word: int) -> bool:
        """Whether an apostrophe or a hyphen ties the word to the one before it."""
        gap = self.gap_before(word)
        neighbours = self.target[max(gap.start - 1, 0) : gap.stop + 1]
        return 0 < word < len(self.words) and not gap and any(c in "'’-" for c in neighbours)


def max_subarray(gains: Float[np.ndarray, " word"], within: range) -> range:
    """The run of words with the greatest sum. It is empty only if all gains are minus infinity.

    >>> max_subarray(np.array([1.0, -3, 2, -1, 2, -1]), range(6))
    range(2, 5)
    """
    best, best_sum, start, total = range(0), -np.inf, within.start, 0.0
    for word, gain in zip(within, gains[within].tolist(), strict=True):
        start, total = (start, total + gain) if total > 0 else (word, gain)
        if total > best_sum:
            best, best_sum = range(start, word + 1), total
    return best


def token_links(
    attention: Float[np.ndarray, "step source"], is_text: Bool[np.ndarray, " step"]
) -> Float[np.ndarray, "step source"]:
    """How much each target token comes from each source token.

    A token takes the attention of the step after it, since many heads look at a token's source only
    then (Chen et al. 2020). A source token that draws the attention of many steps counts less.
    """
    next_step = np.minimum(np.arange(len(is_text)) + 1, len(is_text) - 1)
    links = _normalised(attention.astype(np.float32))[next_step] * is_text[:, None]
    return _normalised(links / np.sqrt(np.maximum(links.sum(axis=0), 1e-6)))


def _normalised(rows: Float[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
    return rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-9)


@lru_cache(maxsize=4)  # All hypotheses of a sentence have one source.
def _spread(tokens: Tokens) -> Float[np.ndarray, "token character"]:
    """Spread each token evenly over its characters. A token that is only a space joins the next."""
    text, sizes = tokens
    places = [place for place, character in enumerate(text) if not character.isspace()]
    shares = np.zeros((len(sizes), len(text)), np.float32)
    ends = np.round(np.cumsum(sizes) * (len(places) / max(sum(sizes), 1))).astype(int).tolist()
    for row, start, stop in zip(shares, [0, *ends], ends, strict=False):
        if own := places[start : max(stop, start + 1)]:
            row[own] = 1 / len(own)
    return shares
