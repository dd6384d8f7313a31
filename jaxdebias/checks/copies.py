"""Find where an output copies its source, in any script.

A copy is made of pairs of neighbouring words that the source has too. A pair of names or numbers
does not count, and nor do tags, code and addresses, since those stay the same in any language.
"""

import itertools
import re
from collections.abc import Iterator
from functools import cached_property

from jaxdebias.text.words import find_words, is_ordinary, size, words_of

_SIGN_OF_CODE = r"[/\\@_={}%$#]|\.[a-z]{2}"
_MAY_HOLD_CODE = re.compile(rf"[<`]|{_SIGN_OF_CODE}")
_CODE = re.compile(
    rf"<[^<>]{{1,200}}+>|`[^`]{{1,200}}+`|(?<![!-~])(?=[!-~]{{0,200}}?(?:{_SIGN_OF_CODE}))[!-;=-~]++"
)
_FEWEST_CHUNKS, _LONGEST_CHUNK = 4, 10
"""A text with this many chunks, no longer than this on average, has spaces between its words."""


def prose_of(text: str) -> str:
    """The text with spaces in the place of its tags, code and addresses, so offsets still hold."""
    if not _MAY_HOLD_CODE.search(text):
        return text
    return _CODE.sub(lambda found: " " * len(found[0]), text)


class Copies:
    """Judges the outputs of one source.

    >>> copies = Copies("The shop is closed on Sunday.")
    >>> copies.share("Le magasin is closed on Sunday."), copies.share("Le magasin est fermé.")
    (0.6, 0.0)
    >>> list(copies.spans("Le magasin is closed on Sunday."))
    [(11, 30)]
    """

    def __init__(self, source: str, *, counts_names: bool = False) -> None:
        """With `counts_names`, a pair of capitalised words is a copy too, as in a headline."""
        self._source, self._counts_names = source, counts_names
        self._chunks = set(source.lower().split())

    def is_copy(self, output: str) -> bool:
        """Whether over half of the output is copied."""
        # Most outputs are cleared at once, as they share few of the chunks between their spaces.
        chunks = output.lower().split()
        is_spaced = len(chunks) >= max(_FEWEST_CHUNKS, len(output) / _LONGEST_CHUNK)
        shared = len([chunk for chunk in chunks if chunk in self._chunks])
        return not (is_spaced and 4 * shared < len(chunks)) and self.share(output) > 0.5

    def share(self, output: str) -> float:
        """How much of the output is copied, from 0 to 1."""
        if len(words := words_of(prose_of(output).lower())) < 2:
            return 0.0
        copied = (pair[1] for pair in itertools.pairwise(words) if pair in self._pairs)
        return sum(map(size, copied)) / sum(map(size, words[1:]))

    def spans(self, output: str) -> Iterator[tuple[int, int]]:
        """The range of each run of two or more copied words."""
        pairs = itertools.pairwise(find_words(prose_of(output)))
        runs = itertools.groupby(pairs, lambda p: (p[0][0].lower(), p[1][0].lower()) in self._pairs)
        for run in (list(run) for is_copied, run in runs if is_copied):
            yield run[0][0].start(), run[-1][1].end()

    @cached_property
    def _pairs(self) -> set[tuple[str, str]]:
        return {
            (first.lower(), second.lower())
            for first, second in itertools.pairwise(words_of(prose_of(self._source)))
            if self._counts_names or is_ordinary(first) or is_ordinary(second)
        }
