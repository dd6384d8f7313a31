"""Put a sentence's tags around the matching words of its translation."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxdebias.text.alignment import Alignment, max_subarray
from jaxdebias.text.edits import Edit

_BELONGS = 0.4
"""A target word with this share of its attention on some source words translates them."""
_SURELY_BELONGS = 0.7
"""The share that a short first word needs. It is often an article, which attends to its noun."""
_QUOTES = '"«»“”„'


class Tag(NamedTuple):
    """A pair of tags around `source[start:stop]`, or a single tag, which has no `closing`."""

    opening: str
    start: int
    stop: int
    closing: str = ""
    inner: Sequence["Tag"] = ()
    is_gap: bool = False
    """Whether it replaces the space between two words, as `<br>` does."""


def place_tags(tags: Sequence[Tag], alignment: Alignment) -> Iterator[Edit]:
    """The edits that write the tags, in order and well nested.

    It keeps its own stack, since tags may nest deeper than Python's recursion limit.
    """
    everything, done = range(len(alignment.words)), 0
    todo: list[Edit | tuple[Tag, range, range]] = [*_share_out(tags, everything, alignment)[::-1]]
    while todo:
        if not isinstance(edit := todo.pop(), Edit):
            tag, words, within = edit
            edit, closing = _edits(tag, words, within, alignment)
            if tag.is_gap and words and alignment.gap_before(words.start).start == done:
                edit = edit._replace(start=done)  # It touches the tag before it, as in the source.
            todo += [closing, *_share_out(tag.inner, words, alignment)[::-1]]
        done = max(done, edit.start)
        yield Edit(done, max(done, edit.stop), edit.text)


def _share_out(
    tags: Sequence[Tag], within: range, alignment: Alignment
) -> list[tuple[Tag, range, range]]:
    """Give each of these sibling tags its own run of words, and sort the tags by position."""
    free, chosen = np.ones(len(alignment.words), bool), []
    for tag in tags:
        words = _words_for(tag, within, free, alignment)
        free[words] = False
        chosen.append((tag, words, within))
    return sorted(chosen, key=lambda each: (each[1].start, len(each[1])))


def _words_for(
    tag: Tag, within: range, free: Bool[np.ndarray, " word"], alignment: Alignment
) -> range:
    if tagged := alignment.source[tag.start : tag.stop].strip():
        gains = np.where(free, alignment.shares(tag.start, tag.stop) - _BELONGS, -np.inf)
        if words := max_subarray(gains, within):
            return _trimmed(words, tagged, gains[words[0]] + _BELONGS, alignment)
    split = alignment.split(tag.start, tag.start, within)
    return range(split, split)


def _trimmed(words: range, tagged: str, first_share: float, alignment: Alignment) -> range:
    """The run of words without a leading article, or outer punctuation that `tagged` lacks."""
    is_unquoted = not any(mark in tagged for mark in _QUOTES)

    def text(word: int) -> str:
        return alignment.target[alignment.words[word].start : alignment.words[word].stop]

    def is_extra(mark: str) -> bool:
        return mark not in tagged and (mark in ",.;:!?-–—()" or (mark in _QUOTES and is_unquoted))

    is_short = len(first := text(words[0])) <= 3 < len(tagged.split()[0]) and first.islower()
    if len(words) > 1 and is_short and first_share < _SURELY_BELONGS:
        words = words[1:]
    while len(words) > 1 and is_extra(text(words[0])):
        words = words[1:]
    while len(words) > 1 and is_extra(text(words[-1])):
        words = words[:-1]
    return words


def _edits(tag: Tag, words: range, within: range, alignment: Alignment) -> tuple[Edit, Edit]:
    """The edits that write the tag's opening and its closing."""
    if words:
        held = alignment.characters(words)
        return Edit(held.start, held.start, tag.opening), Edit(held.stop, held.stop, tag.closing)
    gap = alignment.gap_before(words.start)
    # A tag keeps to the word after it if it did so in the source, but never leaves its parent.
    follows_space = alignment.source[tag.start - 1 : tag.start] in ("", " ")
    leads = follows_space and not tag.opening.startswith(" ") and words.start < within.stop
    at = gap.stop if leads or (within and words.start == within.start) else gap.start
    start, stop = (gap.start, gap.stop) if tag.is_gap and words.start in within[1:] else (at, at)
    return Edit(start, stop, tag.opening), Edit(start, start, tag.closing)
