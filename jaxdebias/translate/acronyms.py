"""Tell `US` from `us` in a sentence in capitals, which the model reads in ordinary case.

The model first translates the sentence as it stands. That translation is clumsy, but it shows how
each word was understood. A word keeps its capitals if they make that translation far likelier.
"""

from collections.abc import Sequence

from jaxdebias.text.casing import in_ordinary_case, possible_acronyms
from jaxdebias.text.words import words_of
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced_pass import Pair, score_pairs
from jaxdebias.translate.prepare import Part, Preparer
from jaxdebias.translate.search import Searcher

_LEAST_GAIN = 4.0
"""In nats."""
_MOST_WORDS = 8
"""The words of one sentence that are tried. Each costs a forced pass."""


def with_acronyms(
    parts: Sequence[Part], direction: Direction, preparer: Preparer, searcher: Searcher
) -> list[Part]:
    """The parts, of which those in capitals have their acronyms back."""
    source, target = direction.tokenizer.source.alphabet, direction.tokenizer.target.alphabet
    parts, language = list(parts), direction.source_language
    doubtful = {
        index: words[:_MOST_WORDS]
        for index, part in enumerate(parts)
        if part.masked.in_capitals and part.tokens
        if (words := possible_acronyms(part.marked.readable, source, language))
    }
    if not doubtful:
        return parts

    indices, understood = list(doubtful), dict[int, list[int]]()
    as_written = [
        preparer.with_acronyms(parts[i], words_of(parts[i].marked.readable)) for i in indices
    ]
    for group in searcher(as_written):
        for at, each in group.items():
            text = in_ordinary_case(each.texts([0])[0], target, direction.target_language)
            understood[indices[at]] = direction.ways_to_write(text)[0]

    trials = [(index, word) for index in indices for word in ("", *doubtful[index])]
    readings = (preparer.with_acronyms(parts[index], [word]) for index, word in trials)
    pairs = [
        Pair(
            part.line.number,
            part.tokens,
            part.span,
            understood[index][: direction.room_after(part.tokens)],
        )
        for (index, _), part in zip(trials, readings, strict=True)
    ]
    scored = score_pairs(direction, direction.attention(), pairs)
    scores = {trials[at]: each.log_prob for at, each in scored}
    for index, words in doubtful.items():
        if kept := [
            word for word in words if scores[index, word] > scores[index, ""] + _LEAST_GAIN
        ]:
            parts[index] = preparer.with_acronyms(parts[index], kept)
    return parts
