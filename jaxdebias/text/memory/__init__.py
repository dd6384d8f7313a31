"""Translation memories: their files, and finding the entries that resemble a sentence."""

from typing import NamedTuple


class MemoryMatch(NamedTuple):
    """An entry of a translation memory, and how near its source is to a sentence, from 0 to 1."""

    source: str
    target: str
    similarity: float
