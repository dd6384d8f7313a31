"""Check and clean the lines that users give."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import MAX_LINE
from jaxdebias.text.words import holds

PhraseLists: TypeAlias = Sequence[str] | Sequence[Sequence[str]] | None

SURROGATE = re.compile("[\ud800-\udfff]")
_PLURALS = {
    "prefix": "target prefixes",
    "required": "lists of required phrases",
    "forbidden": "lists of forbidden phrases",
}


class Line(NamedTuple):
    number: int
    text: str
    """The line without the spaces at its ends."""
    prefix: str = ""
    """How its translation must begin."""
    indent: str = ""
    trailing: str = ""
    is_code: bool = False
    required: Sequence[str] = ()
    forbidden: Sequence[str] = ()
    file_line: int | None = None
    """For a text of a document, the line of the file on which it begins."""
    context: str = ""
    """Chooses among a memory's translations of the text, as gettext's `msgctxt` does."""
    plural: tuple[str, int] | None = None
    """For a plural form: the placeholder of the count, if any, and a number that takes the form."""
    ends_in_space: bool = False
    """Whether it ended in one space, which `trailing` leaves out and a memory's entry may keep."""

    @property
    def place(self) -> int:
        """The line to name in a message, counted from 1."""
        return self.file_line or self.number + 1


def numbered_lines(
    texts: str | Iterable[str],
    prefixes: str | Iterable[str] | None = None,
    required: PhraseLists = None,
    forbidden: PhraseLists = None,
    *,
    keeps_line_ends: bool = True,
) -> Iterator[Line]:
    """Yield a `Line` for each text. Give one prefix or list of phrases for all, or one for each."""
    fields: dict[str, Any] = {}
    for_each: dict[str, Iterator[Any]] = {}
    if isinstance(prefixes, str):
        (fields["prefix"],) = clean_lines(prefixes, "target prefix")
    elif prefixes is not None:
        for_each["prefix"] = iter_clean_lines(prefixes, "target prefix")
    for name, given in (("required", required), ("forbidden", forbidden)):
        if given and not isinstance(given, Collection):
            raise JaxdebiasError(f"{name} is a list of phrases, not {given!r:.60}")
        if given and all(isinstance(each, str) for each in given):
            fields[name] = _phrases(given, name)
        elif given:
            for_each[name] = map(partial(_phrases, name=name), given)

    count = 0
    for count, whole in enumerate(map(_normalised, checked_lines(texts)), 1):
        for name, values in for_each.items():
            fields[name] = next(values, None)
            if fields[name] is None:
                raise JaxdebiasError(f"there are {count - 1:,} {_PLURALS[name]}, and more lines")
        whole = whole if keeps_line_ends else whole.rstrip("\r\n")
        indent, text, trailing = whole.partition(whole.strip() or "\0")
        indent = indent if text or not indent.strip("\t\r\n") else ""
        # One space at the end is an accident. Two break a line in Markdown, and a tab is a column.
        fields["ends_in_space"] = trailing == " "
        fields["trailing"] = "" if trailing == " " else trailing
        line = Line(count - 1, text, indent=indent, **fields)
        _check_phrases(line)
        yield line
    if spare := [name for name, values in for_each.items() if next(values, None) is not None]:
        raise JaxdebiasError(f"there are {count:,} lines, and more {_PLURALS[spare[0]]}")


def _phrases(given: Any, name: str) -> list[str]:
    return list(filter(None, iter_clean_lines(given, f"{name} phrase")))


def _check_phrases(line: Line) -> None:
    for phrase in line.forbidden:
        for name, texts in (("required", line.required), ("target_prefix", [line.prefix])):
            if any(holds(text, phrase) for text in texts):
                raise JaxdebiasError(
                    f"line {line.place}: {phrase!r} is forbidden, but {name} demands it"
                )


def clean_lines(lines: str | Iterable[str], name: str = "line") -> list[str]:
    return list(iter_clean_lines(lines, name))


def iter_clean_lines(lines: str | Iterable[str], name: str = "line") -> Iterator[str]:
    return (_normalised(line).strip() for line in checked_lines(lines, name))


def _normalised(line: str) -> str:
    """The line without a byte order mark, and with its accents composed, as models expect."""
    return unicodedata.normalize("NFC", line).removeprefix("\ufeff")


def checked_lines(lines: str | Iterable[str], name: str = "line") -> Iterator[str]:
    """Yield the lines unchanged, and refuse any that is not valid text. A string is one line."""
    is_iterable = isinstance(lines, Iterable) or hasattr(lines, "__getitem__")
    if isinstance(lines, bytes) or not is_iterable:
        raise JaxdebiasError(f"give a string for one {name} or a list of them, not {lines!r:.60}")
    for number, line in enumerate([lines] if isinstance(lines, str) else lines, 1):
        if not isinstance(line, str):
            raise JaxdebiasError(f"{name} {number} must be a string, not {type(line).__name__}")
        if len(line) > MAX_LINE:
            raise JaxdebiasError(f"{name} {number} is over the limit of {MAX_LINE:,} characters")
        if not line.isascii() and SURROGATE.search(line):
            raise JaxdebiasError(f"{name} {number} is not valid Unicode: it holds a lone surrogate")
        yield line
