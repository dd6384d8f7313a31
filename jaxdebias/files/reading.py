"""Read the lines of a text file. Only LF ends a line, as for `wc -l` and sacreBLEU."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import nullcontext
from typing import TypeAlias

import webencodings
from xopen import xopen

from jaxdebias.errors import JaxdebiasError, warn

FilePath: TypeAlias = str | os.PathLike[str]
"""`-` stands for the standard input or output."""

MAX_LINE = 1_000_000
"""Characters in a line of plain text."""


def label(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def read_text(path: FilePath, encoding: str = "utf-8") -> list[str]:
    return list(iter_text(path, encoding))


def iter_text(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    """Lines of natural language, with accents composed."""
    return (unicodedata.normalize("NFC", line) for line in iter_lines(path, encoding))


def iter_lines(path: FilePath, encoding: str = "utf-8", limit: int = MAX_LINE) -> Iterator[str]:
    """The lines of a file, perhaps compressed, without their ends. A BOM overrides `encoding`."""
    if webencodings.lookup(encoding) is None:
        raise JaxdebiasError(f"unknown encoding {encoding!r}. Try utf-8, windows-1252 or utf-16le")
    number, pieces, size, warned = 1, [], 0, False

    def fault(cause: str, line: int) -> JaxdebiasError:
        return JaxdebiasError(f"{label(path)}, line {line}: {cause}")

    try:
        for text in _decode(path, encoding):
            for piece in _through_line_ends(text):
                pieces.append(piece)
                size += len(piece)
                if size > limit + 2:
                    raise fault(f"longer than the limit of {limit:,} characters", number)
                if "\0" in piece:
                    raise fault("holds NUL. If it is UTF-16, give --encoding utf-16le", number)
                if piece.endswith("\n"):
                    line = "".join(pieces).rstrip("\r\n")
                    warned = warned or _warn_of_lone_cr(line, path, number)
                    yield line
                    number, pieces, size = number + 1, [], 0
    except UnicodeDecodeError as error:
        raise fault(
            f"not valid {error.encoding}. Name the file's encoding with --encoding, such as "
            "--encoding windows-1252",
            number + error.object.count(b"\n", 0, error.start),
        ) from None
    if pieces:
        line = "".join(pieces).rstrip("\r")
        warned = warned or _warn_of_lone_cr(line, path, number)
        yield line


def _through_line_ends(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _warn_of_lone_cr(line: str, path: FilePath, number: int) -> bool:
    if "\r" in line:
        warn(f"{label(path)}, line {number}: a lone carriage return does not end a line")
    return "\r" in line


def _decode(path: FilePath, encoding: str) -> Iterator[str]:
    return webencodings.iter_decode(iter_blocks(path, by_line=True), encoding, errors="strict")[0]


def iter_blocks(path: FilePath, *, by_line: bool = False) -> Iterator[bytes]:
    """The bytes of a file, perhaps compressed. Read `by_line`, a pipe is answered at once."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else xopen(path, "rb", threads=0) as file:
            read = file.readline if by_line else file.read
            yield from iter(lambda: read(1 << 20), b"")
    except Exception as error:  # Each decompressor has an error class of its own.
        cause = getattr(error, "strerror", None) or f"damaged or truncated ({error})"
        raise JaxdebiasError(f"cannot read {label(path)}: {cause}") from error


def one_line(text: str) -> str:
    """Replace line ends, so that a text fills one line of output."""
    return re.sub(r"[\r\n]+", " ", text)
