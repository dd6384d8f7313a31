"""Find the words of a text among the tokens that a model read or wrote for it."""

import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from jaxdebias.text.words import UNIT
from jaxdebias.tokenization.vocabulary import Vocabulary


class Word(NamedTuple):
    text: str
    tokens: list[int]
    """Their places. A tag has none, since the model never sees it."""


class Side(NamedTuple):
    """The source or the target of a pair."""

    vocabulary: Vocabulary
    tokens: tuple[int, ...]
    text: str | None = None
    """What the user sees. It may differ from the tokens by spans, tags, capitals and mending."""
    spans: Sequence[str] = ()

    def words(self) -> list[Word]:
        spelled = [Word(*word) for word in self.vocabulary.words(self.tokens)]
        if self.text is None or self.text == self.vocabulary.decode(self.tokens):
            return spelled
        return list(_matched(self.text, self.spans, spelled))


def _matched(text: str, spans: Sequence[str], spelled: Sequence[Word]) -> Iterator[Word]:
    """The words of `text`, each with the tokens of the spelled word that it equals or replaces."""
    longest_first = sorted(map(regex.escape, spans), key=len, reverse=True)
    found = list(regex.finditer("|".join([*longest_first, r"<[^<>]+>", UNIT]), text))
    sides = [word.text.casefold() for word in spelled], [word[0].casefold() for word in found]
    for _, start, stop, first, last in difflib.SequenceMatcher(None, *sides, False).get_opcodes():
        theirs, ours = spelled[start:stop], found[first:last]
        is_tag = [word[0][0] == "<" and len(word[0]) > 2 and word[0] not in spans for word in ours]
        if len(theirs) in (0, is_tag.count(False)):
            tokens = (word.tokens for word in theirs)
            for word, tag in zip(ours, is_tag, strict=True):
                yield Word(word[0], [] if tag else next(tokens, []))
        elif ours:  # The two sides divide this stretch differently, so it counts as one word.
            together = text[ours[0].start() : ours[-1].end()]
            yield Word(together, [token for word in theirs for token in word.tokens])
