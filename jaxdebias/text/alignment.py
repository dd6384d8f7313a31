"""Carry places in a source over to its translation, by the model's attention."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxdebias.text.spelling import is_unspaced

_BELONGS = 0.3
"""A target word with this share of its attention on some source words translates them."""


class TagPair(NamedTuple):
    """Tags around `source[start:stop]`. A tag on its own has nothing to close or surround."""

    opening: str
    closing: str
    start: int
    stop: int
    inner: Sequence["TagPair"] = ()


def token_links(
    layers: Sequence[Float[np.ndarray, "target source"]], said: Bool[np.ndarray, " target"]
) -> Float[np.ndarray, "target source"]:
    """From low layers, which look at a token's source when they read it (Chen et al. 2020).

    That is one step after it was chosen. A source token that draws many others counts less.
    """
    shares = sum(layer / np.maximum(layer.sum(axis=1, keepdims=True), 1e-9) for layer in layers)
    on_reading = np.asarray(shares)[np.minimum(np.arange(len(said)) + 1, len(said) - 1)]
    on_reading *= said[:, None]
    return on_reading / np.sqrt(np.maximum(on_reading.sum(axis=0), 1e-6))


class Alignment:
    """How much each word of a translation attends to each character of its source."""

    def __init__(
        self,
        attention: Float[np.ndarray, "target source"],
        source: str,
        source_sizes: Sequence[int],
        target: str,
        target_sizes: Sequence[int],
        unbreakable: Sequence[range] = (),
    ) -> None:
        """The sizes are the characters of each token, not counting spaces."""
        self.words, self._source, self._end = _words(target, unbreakable), source, len(target)
        shares = attention / np.maximum(attention.sum(axis=1, keepdims=True), 1e-9)
        by_character = _shares(target, target_sizes).T @ shares @ _shares(source, source_sizes)
        rows = [by_character[word.start : word.stop].sum(axis=0) for word in self.words]
        weights = np.reshape(rows, (len(rows), len(source)))
        self._weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)

    def place_for(self, start: int, stop: int) -> int:
        """Where in the translation something belongs that lay at these characters of the source."""
        if not self.words or not self._source[:start].strip():
            return 0
        word = self.words[self._split_before(start, range(len(self.words)), ignored=stop) :]
        return word[0].start if word else self._end

    def most_attended(self, position: int) -> int:
        """The source character that the word at this place attends to most."""
        word = next((i for i, w in enumerate(self.words) if position < w.stop), -1)
        return int(self._weights[word].argmax())

    def place_tags(
        self, pairs: Sequence[TagPair], within: range | None = None
    ) -> list[tuple[int, str]]:
        """Each tag with its place in the translation, in the order of writing and well nested."""
        within = range(len(self.words)) if within is None else within
        free, chosen = np.ones(len(self.words), bool), []
        for pair in sorted(pairs, key=lambda pair: pair.start == pair.stop):
            words = self._words_for(pair, within, free)
            free[words.start : words.stop] = False
            chosen.append((words, pair))
        placed: list[tuple[int, str]] = []
        done = 0
        for words, pair in sorted(
            chosen, key=lambda each: (each[0].start, len(each[0]), each[1].start)
        ):
            start, stop = self._characters(words, within, pair)
            start, stop = max(start, done), max(stop, done)
            inner = [
                (min(max(at, start), stop), tag) for at, tag in self.place_tags(pair.inner, words)
            ]
            placed += [(start, pair.opening), *inner, (stop, pair.closing)]
            done = stop
        return placed

    def _words_for(self, pair: TagPair, within: range, free: np.ndarray) -> range:
        """The run of free words that attends most to the tagged ones."""
        shares = self._weights[:, pair.start : pair.stop].sum(axis=1)
        gains = np.where(free, shares - _BELONGS, -np.inf)
        best, best_gain, start, gain = None, -np.inf, within.start, 0.0
        for word in within if pair.start < pair.stop else ():
            start, gain = (start, gain + gains[word]) if gain > 0 else (word, gains[word])
            if gain > best_gain:
                best, best_gain = range(start, word + 1), gain
        return best or range(split := self._split_before(pair.start, within, pair.start), split)

    def _split_before(self, position: int, within: range, ignored: int) -> int:
        """The word from which the translation turns to what follows `position` in the source."""
        weights = self._weights[within.start : within.stop]
        leaning = weights[:, :position].sum(axis=1) - weights[:, ignored:].sum(axis=1)
        return within.start + int(np.concatenate([[0], leaning.cumsum()]).argmax())

    def _characters(self, words: range, within: range, pair: TagPair) -> tuple[int, int]:
        if words:
            return self.words[words.start].start, self.words[words.stop - 1].stop
        # An anchor keeps to the word before it, if it did so in the source.
        clings = not self._source[: pair.start][-1:].isspace() or words.start >= within.stop
        if words.start > 0 and clings:
            return (self.words[words.start - 1].stop,) * 2
        return (self.words[words.start].start if words.start < len(self.words) else self._end,) * 2


def _words(text: str, unbreakable: Sequence[range]) -> list[range]:
    """Words and single marks. Without spaces, single characters."""
    unspaced = "".join(c for c in set(text) if not c.isascii() and is_unspaced(c))
    words: list[range] = []
    for found in re.finditer(rf"(?:\d[.,](?=\d)|[^\W{unspaced}]|[\u0300-\u036f])+|\S", text):
        if words and any(kept.start < found.start() < kept.stop for kept in unbreakable):
            words[-1] = range(words[-1].start, found.end())
        else:
            words.append(range(*found.span()))
    return words


def _shares(text: str, sizes: Sequence[int]) -> Float[np.ndarray, "token character"]:
    """Each token spread evenly over its characters. A token that is only a space joins the next."""
    places = [place for place, character in enumerate(text) if not character.isspace()]
    shares = np.zeros((len(sizes), len(text)))
    ends = np.round(np.cumsum(sizes) * (len(places) / max(sum(sizes), 1))).astype(int).tolist()
    for row, start, stop in zip(shares, [0, *ends], ends, strict=False):
        if mine := places[start : max(stop, start + 1)]:
            row[mine] = 1 / len(mine)
    return shares


def token_range(text: str, sizes: Sequence[int], start: int, stop: int) -> range:
    """The tokens that hold `text[start:stop]`."""
    tokens = np.flatnonzero(_shares(text, sizes)[:, start:stop].any(axis=1))
    return range(tokens[0], tokens[-1] + 1) if len(tokens) else range(0)
