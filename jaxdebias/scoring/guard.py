"""The guard against copies of the source, loops and fragments, as it judges finished texts.

Copying is often right: for names, for summaries, and between close languages. A model that means
to copy does so on its greedy path too, so that path says how much copying to allow.
"""

import statistics
import string
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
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
        words, outputs = source.split(), [text.split() for text in texts]
        plain = _plain_bigrams(words)
        may_copy = not self.copies or is_summary(max(outputs, key=len), words)
        most_copied = 0.5 + share_of(plain, (greedy or "").split())
        most_repeats = repeats_allowed(words)
        full_size = min(len(source), statistics.median(map(len, texts)))

        def fault(text: str, output: list[str]) -> int:
            if 4 * len(text.strip()) <= full_size:
                return 2
            copies = not may_copy and share_of(plain, output) > most_copied
            return copies or (self.loops and _most_repeated(output, 3) > most_repeats)

        faults = list(map(fault, texts, outputs))
        least = min(faults)
        return [found == least for found in faults]


def holds_no_translation(texts: Iterable[str], source: str, greedy: str | None) -> bool:
    """Copies and empty output have crowded out all else but fragments.

    >>> holds_no_translation(["", "il", "it is raining"], "it is raining", greedy=None)
    True
    """
    plain, is_crowded = _plain_bigrams(source.split()), False
    most_copied = 0.5 + share_of(plain, (greedy or "").split())
    for text in map(str.strip, texts):
        if not text or share_of(plain, text.split()) > most_copied:
            is_crowded = True
        elif 4 * len(text) > len(source):
            return False
    return is_crowded


def ngrams(units: Sequence[_Unit], size: int) -> list[tuple[_Unit, ...]]:
    return list(zip(*(units[start:] for start in range(size)), strict=False))


def share_of(bigrams: set[tuple[_Unit, ...]], output: Sequence[_Unit]) -> float:
    """How many of the output's bigrams are among these, from 0 to 1."""
    return sum(pair in bigrams for pair in ngrams(output, 2)) / max(len(output) - 1, 1)


def is_summary(output: Sequence[_Unit], source: Sequence[_Unit]) -> bool:
    return 2 * len(output) < len(source)


def repeats_allowed(source: Sequence[Hashable]) -> int:
    """How often a phrase may occur: twice, or as often as one of the source's does."""
    return max(2, _most_repeated(source, 2))


def _most_repeated(units: Sequence[Hashable], size: int) -> int:
    return max(Counter(ngrams(units, size)).values(), default=0)


def _plain_bigrams(words: Sequence[str]) -> set[tuple[str, ...]]:
    """Names, numbers and addresses stay as they are in any language, and so do not count."""
    return {pair for pair in ngrams(words, 2) if any(map(_is_plain, pair))}


def _is_plain(word: str) -> bool:
    bare = word.strip(string.punctuation)
    return bare.isalpha() and not bare[0].isupper()
