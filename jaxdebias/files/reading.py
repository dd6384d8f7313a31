"""Read the lines of a text file. Only LF ends a line, as for `wc -l` and sacreBLEU."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from typing import TypeAlias

import webencodings
from xopen import xopen

from jaxdebias.errors import JaxdebiasError, warn

FilePath: TypeAlias = str | os.PathLike[str]
"""`-` stands for the standard input or output."""

MAX_LINE = 1_000_000
"""The most characters that a line of plain text may have."""


def label(path: FilePath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def read_text(path: FilePath, encoding: str = "utf-8") -> list[str]:
    return list(iter_text(path, encoding))


def iter_text(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    """Lines of natural language, with accents composed."""
    return (unicodedata.normalize("NFC", line) for line in iter_lines(path, encoding))


def iter_lines(path: FilePath, encoding: str = "utf-8", limit: int = MAX_LINE) -> Iterator[str]:
    """The lines of a file, perhaps compressed, without their ends. A BOM overrides `encoding`."""
    advice = "name its encoding, as by --encoding windows-1252 or --encoding utf-16le"
    texts = decoded(iter_blocks(path, by_line=True), encoding, label(path), advice)
    has_warned = False
    for number, line in enumerate(_split(texts, limit + 1), 1):
        if len(line) > limit + 1:  # One more character allows for the CR of a CRLF.
            cause = f"longer than the limit of {limit:,} characters"
            raise JaxdebiasError(f"{label(path)}, line {number}: {cause}")
        line = line.rstrip("\r")
        if "\r" in line and not has_warned:
            warn(f"{label(path)}, line {number}: a lone carriage return does not end a line")
            has_warned = True
        yield line


def decoded(blocks: Iterable[bytes], encoding: str, name: str, advice: str) -> Iterator[str]:
    """The text of a file's blocks. `advice` tells the user how to give another encoding."""
    if webencodings.lookup(encoding) is None:
        known = "Try utf-8, windows-1252 or utf-16le"
        raise JaxdebiasError(f"{name}: unknown encoding {encoding!r}. {known}")
    line = 1
    try:
        for text in webencodings.iter_decode(blocks, encoding, "strict")[0]:
            line += text.partition("\0")[0].count("\n")
            if "\0" in text:
                cause = "it holds NUL, so it is binary or UTF-16 without a BOM"
                break
            yield text
        else:
            return
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        cause = f"not valid {error.encoding}"
    raise JaxdebiasError(f"{name}, line {line}: {cause}. Save it as UTF-8, or {advice}")


def _split(texts: Iterable[str], limit: int) -> Iterator[str]:
    """Split a stream of text at each LF. It stops early within a line that exceeds the limit."""
    line = ""
    for text in texts:
        *ends, rest = text.split("\n")
        for end in ends:
            yield line + end
            line = ""
        line += rest
        if len(line) > limit:
            break
    if line:
        yield line


def iter_blocks(path: FilePath, *, by_line: bool = False) -> Iterator[bytes]:
    """The bytes of a file, perhaps compressed. With `by_line`, a pipe's lines come at once."""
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
