"""Tell `US` from `us` in a sentence in capitals, which the model reads in ordinary case.

The model also translates the sentence as it stands. That translation is clumsy, but it shows how
each word was understood. A word keeps its capitals if they bring the translation nearer to it.
"""

from collections.abc import Sequence

from jaxdebias.protection.casing import possible_acronyms
from jaxdebias.text.words import words_of
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.found_list import FoundList
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.prepare import Preparer
from jaxdebias.translate.steps.search import Searcher

_TEXTS = 5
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
        trials[at]: _best_texts(each) for group in searcher(readings) for at, each in group.items()
    }
    for index, words in doubtful.items():
        source = _vocabulary([parts[index].masked.text])
        understood = _vocabulary(written[index, everything[index]][:1]) - source
        # Several of the usual hypotheses count, so that a mere change of wording does not.
        missed = understood - _vocabulary(written[index, ()])
        if kept := [word for word in words if _vocabulary(written[index, (word,)][:1]) & missed]:
            parts[index] = preparer.with_acronyms(parts[index], kept)
    return parts


def _best_texts(each: FoundList) -> list[str]:
    """By log-probability per token, since the search's own order may favour fragments."""
    return each.texts((-each.log_probs / each.lengths).argsort(kind="stable")[:_TEXTS].tolist())


def _vocabulary(texts: Sequence[str]) -> set[str]:
    return set(words_of(" ".join(texts).casefold()))
