"""Tell a document's lines of code from its prose, by tracking which block is open."""

import itertools
import re
from collections.abc import Iterable, Iterator

from jaxdebias.errors import warn
from jaxdebias.text.lines import Line

_DOCUMENT = re.compile(r'(?P<subtitles>[\d:]+[,.]\d{3} --> [\d:]+[,.]\d{3})|(?P<gettext>msgid ")')
"""Recognises documents that arrive through a pipe, which has no file name to go by."""
_FENCE = re.compile(r"(?:> ?|[-*+] |\d{1,3}[.)] )*+(`{3,}+(?=[^`]*$)|~{3,}+(?=[^~]*$))")
_ENVIRONMENT = re.compile(
    r"\\begin(\{(?:verbatim|lstlisting|minted|equation|align|gather|multline|tikzpicture)\*?\})"
)
_ELEMENT = re.compile(r"<(pre|script|style)[\s>]", re.IGNORECASE)
_DISPLAYED = {"$$": "$$", "\\[": "\\]"}
_INDENTED_CODE = re.compile(
    r"\.\. (?:code|code-block|sourcecode|math|raw|toctree)::|(?!\.\. ).*::$"
)
"""In reStructuredText, the indented lines after such a line are code."""


class _Reader:
    """Reads a document line by line, and knows which block of code is open."""

    def __init__(self) -> None:
        self.closer = ""
        """The text that ends the open block, or nothing if no block is open."""
        self._code_indent: int | None = None
        self._previous = ""

    def flags(self, lines: Iterable[str]) -> Iterator[bool]:
        """Whether each line is code. This reads ahead only at a row of tildes."""
        remaining, ahead = iter(lines), list[str]()
        while (line := ahead.pop(0) if ahead else next(remaining, None)) is not None:
            if not self.closer and _is_tildes(line.strip()) and not self._previous:
                ahead += itertools.islice(remaining, 2 - len(ahead))
            yield self._is_code(line, ahead)

    def _is_code(self, line: str, ahead: list[str]) -> bool:
        text, indent, previous = line.strip(), len(line) - len(line.lstrip()), self._previous
        self._previous = ""
        if self.closer:
            self.closer = "" if _closes(text, self.closer) else self.closer
            return True
        if self._code_indent is not None and (not text or indent > self._code_indent):
            return True
        if text[:1].isalpha() and not text.endswith("::"):  # A shortcut for prose.
            self._code_indent, self._previous = None, text
            return False
        self._code_indent = indent if _INDENTED_CODE.match(text) else None
        ahead = [each.strip() for each in ahead]
        if _underlines(text, previous) or (ahead[1:] == [text] and _overlines(text, ahead[0])):
            return True
        self.closer = _closer_of(text)
        self._previous = "" if self.closer else text
        return bool(self.closer)


def code_flags(lines: Iterable[str]) -> Iterator[bool]:
    """Whether each line is code, or the marker of a block of it.

    >>> list(code_flags(["Usage", "~~~~~", "Type this:", "~~~", "make", "~~~", "Done."]))
    [False, True, False, True, True, True, False]
    """
    return _Reader().flags(lines)


def with_structure(lines: Iterable[Line], *, quietly: bool = False) -> Iterator[Line]:
    """Mark the lines of code, and warn of an unclosed block or a format that we do not read."""
    reader, (own, read) = _Reader(), itertools.tee(lines)
    flags = reader.flags(line.indent + line.text for line in read)
    opened, last, is_explained = None, 0, quietly
    for line, is_code in zip(own, flags, strict=True):
        yield line._replace(is_code=True) if is_code and "\n" not in line.text else line
        if "\n" in line.text:  # A text of several lines is a document of its own.
            reader.closer = ""
        last = line.number
        if not reader.closer:
            opened = None
        elif opened is None:
            opened = line.number
        if not is_explained and (found := _DOCUMENT.match(line.text)):
            warn(f"line {line.place} looks like {found.lastgroup}. Give --format to read it so")
            is_explained = True
    if opened is not None and last > opened and not quietly:
        warn(
            f"the code {'fence' if reader.closer[0] in '`~' else 'block'} on line {opened + 1} is "
            "never closed, so all later lines were left as they are. Close it, or give --no-protect"
        )


def _closer_of(text: str) -> str:
    """What would end the block of code that this line opens, if it opens one."""
    if fence := _FENCE.match(text):
        return fence[1]
    if found := _ENVIRONMENT.match(text):
        closer = f"\\end{found[1]}"
    elif found := _ELEMENT.match(text):
        closer = f"</{found[1].lower()}>"
    else:
        return _DISPLAYED.get(text, "")
    return "" if closer in text.lower() else closer


def _closes(text: str, closer: str) -> bool:
    if closer[0] in "`~":
        return (bare := text.lstrip("> ")).startswith(closer) and not bare.strip(closer[0])
    return closer in text.lower()


def _is_tildes(text: str) -> bool:
    return len(text) >= 3 and not text.strip("~")


def _underlines(text: str, title: str) -> bool:
    """Whether the text is a row of tildes under a reStructuredText title, and so no fence."""
    is_long_enough = len(text) >= len(title) or (len(text) > 4 and title[-1] != ".")
    return _is_tildes(text) and bool(title) and is_long_enough and title[-1] != ":"


def _overlines(text: str, title: str) -> bool:
    return _underlines(text, title) and len(text) >= len(title) and not title[0].islower()
