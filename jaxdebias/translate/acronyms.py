"""Tell `US` from `us` in a sentence in capitals, which the model reads in ordinary case.

The model also translates the sentence as it stands. That translation is clumsy, but it shows how
each word was understood. A word keeps its capitals if they bring the translation nearer to it.
"""

from collections.abc import Sequence

from jaxdebias.text.casing import possible_acronyms
from jaxdebias.text.words import words_of
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.prepare import Part, Preparer
from jaxdebias.translate.search import Searcher

_MOST_WORDS = 6
"""The words of one sentence that are tried. Each costs a search."""


def with_acronyms(
    parts: Sequence[Part], direction: Direction, preparer: Preparer, searcher: Searcher
) -> list[Part]:
    """The parts, of which those in capitals have their acronyms back."""
    parts, alphabet = list(parts), direction.tokenizer.source.alphabet
    doubtful = {
        index: words[:_MOST_WORDS]
        for index, part in enumerate(parts)
        if part.masked.in_capitals and part.tokens
        if (words := possible_acronyms(part.marked.readable, alphabet, direction.source_language))
    }
    if not doubtful:
        return parts

    # A trial is a part, and the words of it that stay in capitals: all, none, or one.
    everything = {index: tuple(words_of(parts[index].marked.readable)) for index in doubtful}
    trials = [
        (index, kept)
        for index, words in doubtful.items()
        for kept in (everything[index], (), *((word,) for word in words))
    ]
    readings = [preparer.with_acronyms(parts[index], kept) for index, kept in trials]
    written = {
        trials[at]: _vocabulary(each.texts([0])[0])
        for group in searcher(readings)
        for at, each in group.items()
    }
    for index, words in doubtful.items():
        understood = written[index, everything[index]] - _vocabulary(parts[index].masked.text)
        usual = len(written[index, ()] & understood)
        if kept := [word for word in words if len(written[index, (word,)] & understood) > usual]:
            parts[index] = preparer.with_acronyms(parts[index], kept)
    return parts


def _vocabulary(text: str) -> set[str]:
    return set(words_of(text.casefold()))
