"""Find where an output repeats itself more than its source does, in any script."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from jaxdebias.text.words import find_words, ngrams, size, words_of

PHRASE = 3
"""The words that make a phrase."""
_CLAUSE = 6
"""The words that are seldom said twice."""
_USUAL_TIMES = 2
"""A phrase may occur this often, whatever the source does."""
_USUAL_RUN = 3
"""A word, a syllable or a mark may stand this often in a row, as in `www` and `...`."""
_LONG_CHUNK = 24
"""In bytes."""
_RUN = re.compile(r"(?P<unit>[^\d\s].{0,39}?)(?:[ ,]{0,2}(?P=unit)){2,}+", re.IGNORECASE)
_STUTTER = re.compile(r"([^\d\s]{1,4}?)\1\1\1")


class Loops:
    """Judges the outputs of one source.

    A loop is a phrase that occurs more often than the source gives reason to, or a run of repeats
    that is longer than any in the source.

    >>> loops = Loops("It is good.")
    >>> loops.are_in("C'est bon bon bon bon."), loops.are_in("很好很好很好很好")
    (True, True)
    """

    def __init__(self, source: str) -> None:
        self._source = source

    def are_in(self, output: str) -> bool:
        return bool(self.spans(output))

    def spans(self, output: str, *, clauses: bool = False) -> list[tuple[int, int]]:
        """The characters of the repeats that are too many, in order.

        With `clauses`, so is the second time of a long phrase, if the source repeats no phrase.
        """
        if not may_repeat(output):
            return []
        trigrams = Counter(ngrams(words_of(output.lower()), 3))
        found = list(self.runs(output))
        if max(trigrams.values(), default=0) > _USUAL_TIMES:
            found += _again(output, PHRASE, self.times_allowed)
        if clauses and trigrams.total() - len(trigrams) > _CLAUSE - 3:
            times = Counter(_phrases(words_of(self._source.lower()), PHRASE)).values()
            found += _again(output, _CLAUSE, max(times, default=1))
        merged: list[tuple[int, int]] = []
        for start, stop in sorted(found):
            start = stop - len(output[start:stop].lstrip(" ,"))
            if merged and start < merged[-1][1]:
                start, stop = merged[-1][0], max(merged.pop()[1], stop)
            merged.append((start, stop))
        return merged

    def runs(self, output: str) -> Iterator[tuple[int, int]]:
        """What to delete, so that no run of repeats is longer than the source's longest.

        >>> list(Loops("ha ha ha ha").runs("hi hi hi hi hi hi h"))
        [(11, 19)]
        """
        for run in _runs(output):
            if len(ends := _ends(run)) > max(self.longest_run, _USUAL_RUN):
                rest = output[run.end() :].lstrip(" ,")
                is_cut_off = run["unit"].lower().startswith(rest.lower())
                yield ends[max(self.longest_run, 1) - 1], len(output) if is_cut_off else run.end()

    @cached_property
    def longest_run(self) -> int:
        """How often the source has one thing in a row, as `ha ha ha` does. Under three is 0."""
        return max((len(_ends(run)) for run in _runs(self._source)), default=0)

    @cached_property
    def times_allowed(self) -> int:
        """How often a phrase may occur: twice, or as often as two words of the source do."""
        counts = Counter(_phrases(words_of(self._source.lower()), 2))
        return max([_USUAL_TIMES, *counts.values()])


def _again(output: str, length: int, allowed: int) -> Iterator[tuple[int, int]]:
    """The phrases of a length, once each has occurred as often as is allowed."""
    words, seen = list(find_words(output)), Counter[tuple[str, ...]]()
    for first, phrase in enumerate(_phrases([word[0].lower() for word in words], length)):
        seen[phrase] += 1
        if seen[phrase] > allowed:
            yield words[first].start(), words[first + len(phrase) - 1].end()


def _runs(text: str) -> Iterable[re.Match[str]]:
    """The pattern is slow, so it sees only texts in which some words or letters come in a row."""
    if not may_repeat(text):
        return ()
    trigrams = Counter(ngrams(words_of(text.lower()), 3))
    is_likely = any(times > 2 or a == b == c for (a, b, c), times in trigrams.items())
    return _RUN.finditer(text) if is_likely or _STUTTER.search(text) else ()


@lru_cache(maxsize=256)  # Mending, the guard and the checks ask about a group's texts in turn.
def may_repeat(text: str) -> bool:
    """A quick test that clears most texts.

    A loop repeats some pairs of the chunks between spaces, or else makes one chunk long.
    """
    chunks = text.encode().lower().split()
    again = len(chunks) - 1 - len(pairs := set(itertools.pairwise(chunks)))
    is_repeated = again > 1 or (again == 1 and any(first == second for first, second in pairs))
    return is_repeated or max(map(len, chunks), default=0) >= _LONG_CHUNK


def _phrases(words: Sequence[str], length: int) -> Iterator[tuple[str, ...]]:
    """From each word on, the fewest words whose sizes add up to `length`."""
    totals, stop = [0.0, *itertools.accumulate(map(size, words))], 0
    for start in range(len(words)):
        while totals[stop] - totals[start] < length - 1e-6:
            if (stop := stop + 1) > len(words):
                return
        yield tuple(words[start:stop])


def _ends(run: re.Match[str]) -> list[int]:
    unit = re.compile(re.escape(run["unit"]), re.IGNORECASE)
    return [found.end() for found in unit.finditer(run.string, *run.span())]
