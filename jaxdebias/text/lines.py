"""Check and clean the lines that users give."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from jaxdebias.errors import JaxdebiasError, check_aligned
from jaxdebias.text.reading import MAX_LINE

PhraseLists: TypeAlias = Sequence[str] | Sequence[Sequence[str]] | None


class Line(NamedTuple):
    number: int
    text: str
    """Without the spaces at its ends."""
    prefix: str = ""
    """How its translation must begin."""
    indent: str = ""
    trailing: str = ""
    is_code: bool = False
    required: Sequence[str] = ()
    forbidden: Sequence[str] = ()


def numbered_lines(
    texts: str | Iterable[str], prefixes: str | Iterable[str] | None
) -> Iterator[Line]:
    """One prefix serves all lines, and several serve one each."""
    each = not (prefixes is None or isinstance(prefixes, str))
    given = iter_clean_lines("" if prefixes is None else prefixes, "target prefix")
    given = given if each else itertools.repeat(next(given))
    count = 0
    for count, whole in enumerate(_checked(texts, "line"), 1):
        if (prefix := next(given, None)) is None:
            raise JaxdebiasError(f"there are {count - 1:,} target prefixes, and more lines")
        indent, text, trailing = whole.rstrip("\r\n").partition(whole.strip() or "\0")
        # One space at the end is an accident. Two break a line in Markdown, and a tab is a column.
        yield Line(
            count - 1,
            text,
            prefix,
            indent * bool(text or not indent.strip("\t")),
            "" if trailing == " " else trailing,
        )
    if each and next(given, None) is not None:
        raise JaxdebiasError(f"there are {count:,} lines, and more target prefixes")


def with_phrases(lines: list[Line], required: PhraseLists, forbidden: PhraseLists) -> list[Line]:
    """One list of phrases serves all lines, and a list of lists serves one each."""
    for name, given in (("required", required), ("forbidden", forbidden)):
        if given:
            for_all = isinstance(given, str) or all(isinstance(each, str) for each in given)
            lists: Sequence[Any] = [given] * len(lines) if for_all else given
            check_aligned(("the input", len(lines)), (name, len(lists)))
            for place, each in enumerate(lists):
                change: dict[str, Any] = {
                    name: [*filter(None, clean_lines(each, f"{name} phrase"))]
                }
                lines[place] = lines[place]._replace(**change)
    return lines


def clean_lines(lines: str | Iterable[str], name: str = "line") -> list[str]:
    return list(iter_clean_lines(lines, name))


def iter_clean_lines(lines: str | Iterable[str], name: str = "line") -> Iterator[str]:
    return map(str.strip, _checked(lines, name))


def _checked(lines: str | Iterable[str], name: str) -> Iterator[str]:
    """A bare string is one line. Accents are composed, as models expect."""
    for number, line in enumerate([lines] if isinstance(lines, str) else lines, 1):
        if not isinstance(line, str):
            raise JaxdebiasError(f"{name} {number} must be a string, not {type(line).__name__}")
        if len(line) > MAX_LINE:
            raise JaxdebiasError(f"{name} {number} is over the limit of {MAX_LINE:,} characters")
        if re.search("[\ud800-\udfff]", line):
            raise JaxdebiasError(f"{name} {number} is not valid Unicode: it holds a lone surrogate")
        yield unicodedata.normalize("NFC", line).removeprefix("\ufeff")
