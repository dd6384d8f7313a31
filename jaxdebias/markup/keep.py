"""The user's own patterns, whose matches are carried unchanged."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import regex

from jaxdebias.errors import JaxdebiasError
from jaxdebias.markup.spans import Marked, Place

PatternLike: TypeAlias = str | re.Pattern[str]
_SECONDS = 10
"""A pattern that backtracks for longer than this on one line is given up."""


def compile_patterns(given: PatternLike | Iterable[PatternLike]) -> tuple[regex.Pattern[str], ...]:
    is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    return tuple(map(_compiled, [given] if is_one else given))  # type: ignore[arg-type]


def _compiled(given: PatternLike) -> regex.Pattern[str]:
    if isinstance(given, regex.Pattern):
        return given
    source, flags = (given.pattern, given.flags) if isinstance(given, re.Pattern) else (given, 0)
    if not isinstance(source, str):
        raise JaxdebiasError(f"keep takes regular expressions, not {given!r}")
    letters = "".join(letter for letter in "aimsx" if flags & getattr(re, letter.upper()))
    try:
        return regex.compile(f"(?{letters}){source}" if letters else source)
    except regex.error as error:
        raise JaxdebiasError(f"keep: {source!r} is no regular expression: {error}") from None


def matches(marked: Marked, patterns: Sequence[regex.Pattern[str]]) -> Iterator[Place]:
    """Find the matches in the original line. A match that cuts into a span takes all of it."""
    if not patterns:
        return
    sizes = (len(s.text) if (s := marked.spans.get(at)) else 1 for at in range(len(marked.text)))
    ends, line, places = list(itertools.accumulate(sizes)), str(marked), list[Place]()
    for first, last in sorted(span for pattern in patterns for span in _spans(pattern, line)):
        start, stop = bisect.bisect_right(ends, first), bisect.bisect_left(ends, last) + 1
        if places and start < places[-1].stop:
            places[-1] = Place(places[-1].start, max(stop, places[-1].stop))
        elif stop > start + 1 or marked.kind_at(start) in (None, "character"):
            places.append(Place(start, stop))
    yield from places


def _spans(pattern: regex.Pattern[str], line: str) -> Iterator[tuple[int, int]]:
    """The matches, without the spaces at their ends."""
    try:
        for found in pattern.finditer(line, concurrent=True, timeout=_SECONDS):
            if text := found[0].strip():
                start = found.start() + found[0].index(text)
                yield start, start + len(text)
    except TimeoutError:
        raise JaxdebiasError(
            f"keep: {pattern.pattern!r} took over {_SECONDS} s on the line {line[:40]!r}. "
            "Simplify its nested repeats"
        ) from None
