"""Find the stretches of a translation that were left in the source's language, or that repeat."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import regex

from jaxdebias.text.inventions import loops
from jaxdebias.text.words import UNSPACED

_LETTER = rf"(?:(?![{UNSPACED}])[\p{{L}}\p{{M}}])"
_WORD = regex.compile(
    r"(?:<[^<>]{1,200}+>|`[^`]{1,200}+`|(?<!\S)(?=[!-~]{0,200}[/\\@_={}%$#])[!-~]++)(*SKIP)(*FAIL)"
    rf"|{_LETTER}++(?:['’]{_LETTER}++)?|(?=\p{{L}})[{UNSPACED}]"
)
"""A word, or one character of a script without spaces. Tags, code and addresses hold none."""
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]").match
_ENOUGH_COPIED = 3.0
"""Ordinary words in a row."""
_PHRASE = 6
"""Words."""


def untranslated(source: str, translation: str) -> Iterator[tuple[int, int]]:
    """Runs of the source's own words. Names count for little, since they are meant to stay.

    >>> list(untranslated("The shop is closed on Sunday.", "Le magasin is closed on Sunday."))
    [(11, 30)]
    """
    theirs, words = _WORD.findall(source.lower()), list(_WORD.finditer(translation))
    known, ours = set(ngrams(theirs, 3)), [word[0].lower() for word in words]
    if ours == theirs and sum(_weight(word[0]) for word in words) > 1:
        yield words[0].start(), words[-1].end()
        return
    for run in _runs((at for at, gram in enumerate(ngrams(ours, 3)) if gram in known), 3, words):
        if sum(_weight(word[0]) for word in run) >= _ENOUGH_COPIED:
            yield run[0].start(), run[-1].end()


def repetitions(source: str, translation: str) -> Iterator[tuple[int, int]]:
    """Loops, and phrases that come again more often than anything in the source does.

    >>> list(repetitions("It is good.", "C'est bon bon bon bon bon."))
    [(10, 25)]
    """
    spans = [(edit.start, edit.stop) for edit in loops(translation, source)]
    spans = [(stop - len(translation[start:stop].lstrip(" ,")), stop) for start, stop in spans]
    size = 2 * _PHRASE if any(map(_IS_UNSPACED, translation)) else _PHRASE
    allowed = max(Counter(ngrams(_WORD.findall(source.lower()), 3)).values(), default=1)
    words, seen, again = list(_WORD.finditer(translation)), Counter[tuple[str, ...]](), []
    for at, phrase in enumerate(ngrams([word[0].lower() for word in words], size)):
        seen[phrase] += 1
        again += [at] * (seen[phrase] > allowed)
    spans += [(run[0].start(), run[-1].end()) for run in _runs(again, size, words)]
    return _merged(spans)


def ngrams(words: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[at:] for at in range(size)), strict=False)


def _weight(word: str) -> float:
    return 0.3 if _IS_UNSPACED(word) else 0.2 if word[0].isupper() else 1


def _runs(
    starts: Iterable[int], size: int, words: Sequence[regex.Match[str]]
) -> Iterator[Sequence[regex.Match[str]]]:
    """The words of the n-grams that begin at `starts`, joined where they overlap."""
    return (words[start:stop] for start, stop in _merged((at, at + size) for at in starts))


def _merged(spans: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    if ordered := sorted(spans):
        start, stop = ordered[0]
        for next_start, next_stop in itertools.islice(ordered, 1, None):
            if next_start >= stop:
                yield start, stop
                start = next_start
            stop = max(stop, next_stop)
        yield start, stop
