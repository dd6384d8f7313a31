"""The guard against copies of the source, loops and fragments, as it judges finished texts.

Copying is often right: for names, for summaries, and between close languages. A model that means
to copy does so on its greedy path too, so that path says how much copying to allow.
"""

import statistics
from collections.abc import Iterable, Sequence
from functools import cached_property

from jaxdebias.checks.copies import Copies
from jaxdebias.checks.loops import Loops
from jaxdebias.scoring.stage import Role, Stage
from jaxdebias.text.words import count_words


class Guard(Stage):
    """Keep copies and loops out of the beam, and hide any that remain from later stages."""

    name = "guard"
    role = Role.FILTER
    copies: bool = True
    loops: bool = True
    search: bool = True

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"source"} if self.copies else ())

    def trusted(self, texts: Sequence[str], source: str, greedy: str | None) -> list[bool]:
        """Return which texts may win. At least one may, and a copy is preferred to a fragment.

        >>> texts = ["", "it is raining", "il pleut", "il il il il il il"]
        >>> Guard().trusted(texts, "it is raining", greedy=None)
        [False, False, True, False]
        """
        against = _Source(source, greedy)
        full_size = min(len(source), statistics.median(map(len, texts)))

        def severity(text: str) -> int:
            if 4 * len(text.strip()) <= full_size:
                return 2
            if self.copies and against.is_copied_by(text) and not _are_summaries(texts, source):
                return 1
            return 1 if self.loops and against.loops.are_in(text) else 0

        severities = list(map(severity, texts))
        least = min(severities)
        return [each == least for each in severities]

    def clears(self, text: str, source: str, greedy: str | None) -> bool:
        """Whether the text would be `trusted` in any list."""
        if 4 * len(text.strip()) <= len(source):
            return False
        against = _Source(source, greedy)
        is_copy = self.copies and against.is_copied_by(text)
        return not (is_copy or (self.loops and against.loops.are_in(text)))


class _Source:
    """Judges the outputs of one source."""

    def __init__(self, text: str, greedy: str | None) -> None:
        self._copies, self.loops, self._greedy = Copies(text), Loops(text), greedy or ""

    def is_copied_by(self, output: str) -> bool:
        """Whether over half of the output is copied, beyond the greedy output's share."""
        if output == self._greedy or not self._copies.is_copy(output):
            return False
        return self._copies.share(output) > 0.5 + self._greedy_share

    @cached_property
    def _greedy_share(self) -> float:
        return self._copies.share(self._greedy)


def _are_summaries(texts: Sequence[str], source: str) -> bool:
    return 2 * count_words(max(texts, key=len)) < count_words(source)


def holds_no_translation(texts: Iterable[str], source: str, greedy: str | None) -> bool:
    """Whether copies and empty output have crowded out everything but fragments.

    >>> holds_no_translation(["", "il", "it is raining"], "it is raining", greedy=None)
    True
    """
    against, is_crowded = _Source(source, greedy), False
    for text in map(str.strip, texts):
        if not text or against.is_copied_by(text):
            is_crowded = True
        elif 4 * len(text.encode()) > len(source.encode()):  # Bytes vary less between scripts.
            return False
    return is_crowded
