"""Find where an output repeats itself more than its source does, in any script."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from jaxdebias.text.words import find_words, ngrams, size, words_of

_PHRASE, _CLAUSE = 3, 6
"""The words in a phrase, and in a clause, which is long enough that it is seldom said twice."""
_USUAL_TIMES = 2
"""A phrase may occur this often, whatever the source does."""
_USUAL_RUN = 3
"""A word, a syllable or a mark may stand this often in a row, as in `www` and `...`."""
_LONG_CHUNK = 24
"""Text without a space may hide a loop from this many bytes on."""
_RUN = re.compile(r"(?P<unit>[^\d\s].{0,39}?)(?:[ ,]{0,2}(?P=unit)){2,}+", re.IGNORECASE)
_STUTTER = re.compile(r"([^\d\s]{1,4}?)\1\1\1")


class Loops:
    """Judges the outputs of one source.

    A loop is a phrase that occurs more than twice, and more often than any two words of the source,
    or a run of repeats that is longer than any in the source.

    >>> loops = Loops("It is good.")
    >>> loops.are_in("C'est bon bon bon bon."), loops.are_in("很好很好很好很好")
    (True, True)
    """

    def __init__(self, source: str) -> None:
        self._source = source

    def are_in(self, output: str) -> bool:
        return bool(self.spans(output))

    def spans(self, output: str, *, clauses: bool = False) -> list[tuple[int, int]]:
        """The ranges of the excess repeats, in order.

        With `clauses`, a clause also counts if it occurs more often than any phrase of the source.
        """
        if not may_repeat(output):
            return []
        found, trigrams = list(self.runs(output)), _trigrams(output)
        if max(trigrams.values(), default=0) > _USUAL_TIMES:
            found += _excess(output, _PHRASE, max(_most_times(self._source, 2), _USUAL_TIMES))
        if clauses and trigrams.total() - len(trigrams) > _CLAUSE - 3:
            found += _excess(output, _CLAUSE, _most_times(self._source, _PHRASE))
        merged: list[tuple[int, int]] = []
        for start, stop in sorted(found):
            start = stop - len(output[start:stop].lstrip(" ,"))
            if merged and start < merged[-1][1]:
                start, stop = merged[-1][0], max(merged.pop()[1], stop)
            merged.append((start, stop))
        return merged

    def runs(self, output: str) -> Iterator[tuple[int, int]]:
        """The ranges to delete, so that no run of repeats is longer than the source's longest.

        >>> list(Loops("ha ha ha ha").runs("hi hi hi hi hi hi h"))
        [(11, 19)]
        """
        for run in _runs(output):
            ends, allowed = _ends(run), longest_run(self._source)
            if len(ends) > max(allowed, _USUAL_RUN):
                rest = output[run.end() :].lstrip(" ,")
                is_cut_off = run["unit"].lower().startswith(rest.lower())
                yield ends[max(allowed, 1) - 1], len(output) if is_cut_off else run.end()


@lru_cache(maxsize=256)  # Mending, the guard and the checks ask about a group's texts in turn.
def may_repeat(text: str) -> bool:
    """A quick test that is false for most texts without a loop.

    A loop either repeats pairs of the chunks between spaces, or makes one chunk long.
    """
    chunks = text.encode().lower().split()
    again = len(chunks) - 1 - len(pairs := set(itertools.pairwise(chunks)))
    is_repeated = again > 1 or (again == 1 and any(first == second for first, second in pairs))
    return is_repeated or max(map(len, chunks), default=0) >= _LONG_CHUNK


@lru_cache(maxsize=16)
def longest_run(text: str) -> int:
    """The length of the longest run of repeats, such as 3 for `ha ha ha`. It is 0 if under 3."""
    return max((len(_ends(run)) for run in _runs(text)), default=0)


@lru_cache(maxsize=16)
def _most_times(text: str, length: int) -> int:
    """How often the commonest phrase of this length occurs, and at least 1."""
    return max(Counter(_phrases(words_of(text.lower()), length)).values(), default=1)


@lru_cache(maxsize=16)
def _trigrams(text: str) -> Counter[tuple[str, ...]]:
    return Counter(ngrams(words_of(text.lower()), 3))


def _excess(output: str, length: int, allowed: int) -> Iterator[tuple[int, int]]:
    """The range of each phrase of this length that has already occurred `allowed` times."""
    words, seen = list(find_words(output)), Counter[tuple[str, ...]]()
    for first, phrase in enumerate(_phrases([word[0].lower() for word in words], length)):
        seen[phrase] += 1
        if seen[phrase] > allowed:
            yield words[first].start(), words[first + len(phrase) - 1].end()


def _runs(text: str) -> Iterable[re.Match[str]]:
    """The runs of three or more repeats. `_RUN` is slow, so cheaper tests come first."""
    if not may_repeat(text):
        return ()
    is_likely = any(times > 2 or a == b == c for (a, b, c), times in _trigrams(text).items())
    return _RUN.finditer(text) if is_likely or _STUTTER.search(text) else ()


def _phrases(words: Sequence[str], length: int) -> Iterator[tuple[str, ...]]:
    """For each word, the shortest phrase that starts there and has a total size of `length`."""
    totals, stop = [0.0, *itertools.accumulate(map(size, words))], 0
    for start in range(len(words)):
        while totals[stop] - totals[start] < length - 1e-6:
            if (stop := stop + 1) > len(words):
                return
        yield tuple(words[start:stop])


def _ends(run: re.Match[str]) -> list[int]:
    """Where each repeat of a run ends."""
    unit = re.compile(re.escape(run["unit"]), re.IGNORECASE)
    return [found.end() for found in unit.finditer(run.string, *run.span())]
