"""Translation memories: their files, and finding the entries that resemble a sentence."""

from typing import NamedTuple


class Entry(NamedTuple):
    """A past translation, as a file holds it."""

    source: str
    target: str
    context: str = ""
    """What tells it from other translations of its source, such as gettext's `msgctxt`."""
    number: int | None = None
    """If the target is one plural form of several, the number that stands for this form."""


class MemoryMatch(NamedTuple):
    """An entry of a translation memory, and how near its source is to a sentence, from 0 to 1."""

    source: str
    target: str
    similarity: float
