"""The guard against copies of the source, loops and fragments, as it judges finished texts.

Copying is often right: for names, for summaries, and between close languages. A model that means
to copy does so on its greedy path too, so that path says how much copying to allow.
"""

import statistics
import string
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from jaxdebias.scoring.stage import Role, Stage

_Unit = TypeVar("_Unit", bound=Hashable)


class Guard(Stage):
    """Keep copies and loops out of the beam, and hide those that are left from later stages."""

    name = "guard"
    role = Role.FILTER
    copies: bool = True
    loops: bool = True
    search: bool = True

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"source"} if self.copies else ())

    def trusted(self, texts: Sequence[str], source: str, greedy: str | None) -> list[bool]:
        """Which texts may win. At least one may: a copy is better than next to nothing.

        >>> texts = ["", "it is raining", "il pleut", "il il il il il il"]
        >>> Guard().trusted(texts, "it is raining", greedy=None)
        [False, False, True, False]
        """
        against, outputs = _Source(source, greedy), [text.split() for text in texts]
        checks_copies = self.copies and not is_summary(max(outputs, key=len), against.words)
        full_size = min(len(source), statistics.median(map(len, texts)))

        def fault(text: str, output: list[str]) -> int:
            if 4 * len(text.strip()) <= full_size:
                return 2
            is_copy = checks_copies and against.is_copied_by(output)
            return is_copy or (self.loops and against.is_looped_by(output))

        faults = list(map(fault, texts, outputs))
        least = min(faults)
        return [found == least for found in faults]


class _Source:
    """Judges the outputs of one source. Counting words clears most, and is far quicker."""

    def __init__(self, text: str, greedy: str | None) -> None:
        self.words, self._greedy = text.split(), greedy or ""
        self._known = set(self.words)

    def is_copied_by(self, output: Sequence[str]) -> bool:
        """Over half of the output's bigrams are the source's, beyond the greedy output's share."""
        may_be = 2 * sum(map(self._known.__contains__, output)) >= len(output)
        return may_be and share_of(self._plain, output) > self._most_copied

    def is_looped_by(self, output: Sequence[str]) -> bool:
        """A trigram occurs more often than the source gives reason to."""
        may_be = len(output) - len(set(output)) >= 4  # A trigram thrice repeats at least 4 words.
        repeats = most_repeated(output, 3) if may_be else 0
        return repeats > 2 and repeats > self._repeats_allowed

    @cached_property
    def _plain(self) -> set[tuple[str, ...]]:
        """The bigrams but for names, numbers and addresses, which stay the same in any language."""
        return {pair for pair in ngrams(self.words, 2) if any(map(_is_plain, pair))}

    @cached_property
    def _most_copied(self) -> float:
        return 0.5 + share_of(self._plain, self._greedy.split())

    @cached_property
    def _repeats_allowed(self) -> int:
        return repeats_allowed(self.words)


def holds_no_translation(texts: Iterable[str], source: str, greedy: str | None) -> bool:
    """Whether copies and empty output have crowded out everything but fragments.

    >>> holds_no_translation(["", "il", "it is raining"], "it is raining", greedy=None)
    True
    """
    against, is_crowded = _Source(source, greedy), False
    for text in map(str.strip, texts):
        if not text or against.is_copied_by(text.split()):
            is_crowded = True
        elif 4 * len(text) > len(source):
            return False
    return is_crowded


def ngrams(units: Sequence[_Unit], size: int) -> list[tuple[_Unit, ...]]:
    return list(zip(*[units[start:] for start in range(size)], strict=False))


def share_of(bigrams: set[tuple[_Unit, ...]], output: Sequence[_Unit]) -> float:
    """How many of the output's bigrams are among these, from 0 to 1."""
    return sum(map(bigrams.__contains__, ngrams(output, 2))) / max(len(output) - 1, 1)


def is_summary(output: Sequence[_Unit], source: Sequence[_Unit]) -> bool:
    return 2 * len(output) < len(source)


def repeats_allowed(source: Sequence[Hashable]) -> int:
    """How often a phrase may occur: twice, or as often as one of the source's does."""
    return max(2, most_repeated(source, 2))


def most_repeated(units: Sequence[Hashable], size: int) -> int:
    found = ngrams(units, size)
    return max(Counter(found).values()) if len(set(found)) < len(found) else min(len(found), 1)


def _is_plain(word: str) -> bool:
    bare = word.strip(string.punctuation)
    return bare.isalpha() and not bare[0].isupper()
