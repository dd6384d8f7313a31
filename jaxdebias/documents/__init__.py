"""Translators' files: documents to translate, translation memories and glossaries.

A document format is one function, `edits(source, translate)`. It yields the edits that replace each
text by what `translate` returns for it, so all other bytes stay as they are. A job calls it twice:
first to collect the texts, and then with their translations. Which texts it asks for must therefore
not depend on the translations.
"""

import bisect
import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple, TypeAlias

from jaxdebias.documents.languages import Languages
from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.files.reading import FilePath, decoded, iter_blocks, label
from jaxdebias.text.edits import Edit, apply

MAX_DOCUMENT = 100_000_000
"""The most characters in a file that is read into memory."""
LINE_END = re.compile(r"\r\n|\r|\n")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Text(NamedTuple):
    """A paragraph, a message or a subtitle's sentence, and where it begins in its file."""

    text: str
    line: int
    offset: int
    context: str = ""
    plural: tuple[str, int] | None = None
    """For a plural form: the placeholder of its count, and a number that selects the form."""


class Translated(NamedTuple):
    text: str
    notices: Sequence[str] = ()


Translate: TypeAlias = Callable[[Text], Translated]


class Record(NamedTuple):
    """A finished translation in a file. A memory's `Entry` is its first four fields."""

    source: str
    target: str
    context: str = ""
    number: int | None = None
    line: int = 0
    language: str | None = None
    """The target's language and region, if the file gives them."""
    date: str = ""
    """When it was last changed, as `20250131T120000Z`, if the file says."""


class Source:
    """An input file, and the languages to translate between. It is read once, so it may be a pipe.

    Its encoding is that of its byte order mark, or else the name that the pattern `declaration`
    finds in it, or else `encoding`. `flag` is the option by which the user can set `encoding`.
    """

    def __init__(
        self,
        path: FilePath,
        languages: Languages,
        declaration: str | None = None,
        encoding: str = "utf-8",
        flag: str | None = None,
    ) -> None:
        self.name, self.languages = label(path), languages
        self._declaration, self._warn_once = declaration, cache(warn)
        blocks = iter_blocks(path)
        head = next(blocks, b"")
        self._blocks, self.has_bom = itertools.chain([head], blocks), head.startswith(_BOMS)
        found = re.search(declaration.encode(), head) if declaration else None
        self.declares_encoding = bool(found or self.has_bom)
        self._advice = f"give {flag}" if flag and not found else "declare its true encoding"
        # A template says CHARSET. A file whose declaration is legible as ASCII is not UTF-16.
        self._is_named = found and not found[1].upper().startswith((b"CHARSET", b"UTF-16"))
        self._encoding = found[1].decode() if found and self._is_named else encoding

    def blocks(self) -> Iterator[str]:
        """Yield the text in blocks, for a reader that need not hold all of it."""
        return decoded(self._blocks, self._encoding, self.name, self._advice)

    @cached_property
    def text(self) -> str:
        text = ""
        for block in self.blocks():
            text += block
            if len(text) > MAX_DOCUMENT:
                raise JaxdebiasError(
                    f"{self.name} is over the limit of {MAX_DOCUMENT:,} characters"
                )
        return text

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(end.end() for end in LINE_END.finditer(self.text))]

    @cached_property
    def newline(self) -> str:
        return found[0] if (found := LINE_END.search(self.text)) else "\n"

    def line_at(self, offset: int) -> int:
        return bisect.bisect_right(self.line_starts, offset)

    def text_at(self, offset: int, text: str, context: str = "") -> Text:
        return Text(text, self.line_at(offset), offset, context)

    def error(self, line: int, cause: str) -> JaxdebiasError:
        return JaxdebiasError(f"{self.name}, line {line}: {cause}")

    def warn(self, line: int, cause: str) -> None:
        """Warn only once, although a document is parsed twice."""
        self._warn_once(f"{self.name}, line {line}: {cause}")

    def encode(self, text: str) -> bytes:
        """Encode as the file declares if that can hold the text, or else as UTF-8, and say so."""
        if self._is_named and not self.has_bom:
            with suppress(UnicodeError, LookupError):
                return text.encode(self._encoding)
        declarations = re.finditer(self._declaration, text) if self._declaration else ()
        first_two = itertools.islice(declarations, 2)  # XHTML declares its encoding twice.
        outdated = (each.span(1) for each in first_two if each[1].upper() != "UTF-8")
        return apply(text, (Edit(*span, "UTF-8") for span in outdated)).encode()


class Format(NamedTuple):
    edits: Callable[[Source, Translate], Iterable[Edit]]
    declaration: str | None = None
    """The pattern by which a file names its own encoding."""
    records: Callable[[Source], Iterable[Record]] = lambda source: ()
    """Returns the translations that a file already holds."""
    keeps_bom: bool = True
