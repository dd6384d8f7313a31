"""Find the texts that are fewest word edits away from a given one, without reading them all."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from rapidfuzz.distance import Levenshtein

from jaxdebias.text.words import units_of

_POSTINGS = 30_000
"""The occurrences of a query's words that are read, from its rarest word on."""


def similarity(first: Sequence[str], second: Sequence[str]) -> float:
    """One minus the edits between two lists of units, over the length of the longer.

    >>> similarity(units_of("Open the old file"), units_of("open the new file"))
    0.75
    """
    return Levenshtein.normalized_similarity(first, second)


class WordIndex:
    """For each word, the numbers of the texts that hold it."""

    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = defaultdict(partial(array, "I"))
        self._sizes = array("I")

    def add(self, text: str) -> None:
        units, number, postings = units_of(text), len(self._sizes), self._postings
        for unit in set(units):
            postings[unit].append(number)
        self._sizes.append(len(units))

    def candidates(self, units: Sequence[str], count: int) -> list[int]:
        """The texts that share the most rare words with these units, for their length."""
        known = [self._postings[unit] for unit in sorted(set(units)) if unit in self._postings]
        chosen, room = list[array](), _POSTINGS
        for postings in sorted(known, key=len):
            if len(postings) <= room or not chosen:
                chosen.append(postings[-room:])
                room -= len(chosen[-1])
        if not chosen:
            return []
        rarity = [math.log(2 + len(self._sizes) / len(postings)) for postings in chosen]
        numbers, places = np.unique(np.concatenate(chosen), return_inverse=True)
        shared = np.bincount(places, np.repeat(rarity, list(map(len, chosen))))
        sizes = np.frombuffer(self._sizes, np.uint32)[numbers]
        scores = shared / np.maximum(sizes, len(units))
        return numbers[np.argsort(scores, kind="stable")[-count:]].tolist()
