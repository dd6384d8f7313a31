"""The files of translators and maintainers: documents to translate, memories and glossaries.

A format is one function, `rewrite(source, translate)`. It returns the file with each text replaced
by what `translate` gives for it. A job calls it twice: first to collect the texts, and then with
their translations. So the texts that it asks for must not depend on the answers.
"""

import bisect
import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeAlias

import webencodings

from jaxdebias.documents.languages import Languages
from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.files.reading import FilePath, iter_blocks, label
from jaxdebias.text.edits import Edit, apply

MAX_DOCUMENT = 100_000_000
"""Characters in a file that is held whole."""
LINE_END = re.compile(r"\r\n|\r|\n")
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Text(NamedTuple):
    """A paragraph, a message or a subtitle's sentence, and where it begins in its file."""

    text: str
    line: int
    offset: int
    context: str = ""
    plural: tuple[str, int] | None = None
    """This and `context` are as in a `Line`."""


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
    """That of the target, with its region, if the file says."""
    date: str = ""
    """When it was last changed, as `20250131T120000Z`, if the file says."""


class Source:
    """A file, and the languages that are asked of it. It is read once, so it may be a pipe.

    A byte order mark decides its encoding, or else the name that the pattern `declaration` finds,
    or else `encoding`, which the user gives by `flag`.
    """

    def __init__(
        self,
        path: FilePath,
        languages: Languages,
        encoding: str,
        declaration: str | None = None,
        flag: str = "--encoding",
    ) -> None:
        self.name, self.languages, self._declaration = label(path), languages, declaration
        self._flag, self._warnings, blocks = flag, set[str](), iter_blocks(path)
        head = next(blocks, b"")
        self._blocks, self.has_bom = itertools.chain([head], blocks), head.startswith(_BOMS)
        found = re.search(declaration.encode(), head) if declaration else None
        self.declares_encoding = bool(found or self.has_bom)
        # A template says CHARSET. A file whose declaration is legible as ASCII is not UTF-16.
        self._is_named = found and not found[1].upper().startswith((b"CHARSET", b"UTF-16"))
        self._encoding = found[1].decode() if found and self._is_named else encoding

    def blocks(self) -> Iterator[str]:
        """The text in pieces, for a reader that need not hold all of it."""
        if webencodings.lookup(self._encoding) is None:
            raise JaxdebiasError(f"{self.name}: unknown encoding {self._encoding!r}. Use UTF-8")
        line = 1
        try:
            for block in webencodings.iter_decode(self._blocks, self._encoding, "strict")[0]:
                if "\0" in block:
                    line += block.count("\n", 0, block.index("\0"))
                    raise self.fault(line, "it holds NUL, so it is binary or UTF-16 without a BOM")
                yield block
                line += block.count("\n")
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            advice = "correct its declaration" if self.declares_encoding else f"give {self._flag}"
            raise self.fault(
                line, f"not valid {error.encoding}. Save it as UTF-8, or {advice}"
            ) from None

    @cached_property
    def text(self) -> str:
        blocks, size = [], 0
        for block in self.blocks():
            if (size := size + len(block)) > MAX_DOCUMENT:
                raise JaxdebiasError(
                    f"{self.name} is over the limit of {MAX_DOCUMENT:,} characters"
                )
            blocks.append(block)
        return "".join(blocks)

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

    def fault(self, line: int, cause: str) -> JaxdebiasError:
        return JaxdebiasError(f"{self.name}, line {line}: {cause}")

    def warn(self, line: int, cause: str) -> None:
        """Warn once, although a document is rewritten twice."""
        if (message := f"{self.name}, line {line}: {cause}") not in self._warnings:
            self._warnings.add(message)
            warn(message)

    def encoded(self, text: str) -> bytes:
        """In the encoding that the file declares, if that can hold the text, and else in UTF-8."""
        if self._is_named and not self.has_bom:
            with suppress(UnicodeError, LookupError):
                return text.encode(self._encoding)
        found = itertools.islice(re.finditer(self._declaration or "(?!)", text), 2)  # As in XHTML.
        wrong = (each for each in found if each[1].upper() != "UTF-8")
        return spliced(text, ((*each.span(1), "UTF-8") for each in wrong)).encode()


class Format(NamedTuple):
    rewrite: Callable[[Source, Translate], str]
    declaration: str | None = None
    """The pattern by which a file names its own encoding."""
    records: Callable[[Source], Iterable[Record]] = lambda source: ()
    """Gives the translations that a file already holds."""
    keeps_bom: bool = True


def spliced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replace each `text[start:stop]`. At one place, insertions come first and keep their order."""
    return apply(text, sorted(itertools.starmap(Edit, edits), key=lambda edit: edit[:2]))
