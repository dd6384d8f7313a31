"""A glossary: source terms, and the target term that each demands."""

import csv
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TypeAlias

from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.reading import FilePath, iter_text, label
from jaxdebias.text.spelling import is_unspaced

_UNIT = re.compile(r"[^\W_]+|\S")
_HEADERS = {"source", "target", "term", "translation", "source term", "target term", "src", "tgt"}


class Glossary:
    def __init__(
        self, entries: Iterable[tuple[str, str, str]], path: FilePath | None = None
    ) -> None:
        """Each entry is a place to name in an error, a source term and its target term."""
        self.path = path
        self._targets: dict[tuple[str, ...], str] = {}
        places: dict[tuple[str, ...], str] = {}
        for where, source, target in entries:
            if not all(isinstance(term, str) and term.strip() for term in (source, target)):
                raise JaxdebiasError(f"{where}: a glossary entry needs a source and a target term")
            key = tuple(unit for unit, _ in _units(unicodedata.normalize("NFC", source)))
            target = " ".join(unicodedata.normalize("NFC", target).split())
            if self._targets.setdefault(key, target) != target:
                raise JaxdebiasError(
                    f"{where}: {source!r} is {target!r} here, but {self._targets[key]!r} at "
                    f"{places[key]}. Letter case does not tell source terms apart"
                )
            places.setdefault(key, where)
        self._sizes = sorted({len(key) for key in self._targets}, reverse=True)

    @classmethod
    def of(cls, given: "GlossaryLike", encoding: str = "utf-8") -> "Glossary":
        if isinstance(given, Glossary):
            return given
        if isinstance(given, Mapping):
            return cls((f"the glossary's entry {s!r}", s, t) for s, t in given.items())
        if not isinstance(given, str) and not hasattr(given, "__fspath__"):
            raise JaxdebiasError(f"a glossary is a dict or a file, not a {type(given).__name__}")
        return cls(_read(given, encoding), given)

    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self._targets.items())).encode()).hexdigest()[:16]

    def find(self, text: str) -> list[tuple[int, int, str]]:
        """Where each term lies, and its target. Of two that overlap, the longer wins."""
        units, found = list(_units(text)), []
        words = [unit for unit, _ in units]
        for size in self._sizes:
            for first in range(len(units) - size + 1):
                if target := self._targets.get(tuple(words[first : first + size])):
                    found.append((units[first][1].start, units[first + size - 1][1].stop, target))
        kept: list[tuple[int, int, str]] = []
        for start, stop, target in sorted(found, key=lambda each: (each[0] - each[1], each[0])):
            if all(stop <= other[0] or other[1] <= start for other in kept):
                kept.append((start, stop, target))
        return sorted(kept)


GlossaryLike: TypeAlias = Mapping[str, str] | FilePath | Glossary


def _units(text: str) -> Iterator[tuple[str, range]]:
    """Words and marks without their case. In a script with no spaces, single characters."""
    for found in _UNIT.finditer(text):
        unit, start = found[0], found.start()
        parts = list(unit) if not unit.isascii() and any(map(is_unspaced, unit)) else [unit]
        for part in parts:
            yield part.casefold().replace("’", "'"), range(start, start := start + len(part))


def _read(path: FilePath, encoding: str) -> Iterator[tuple[str, str, str]]:
    """Two columns, between tabs, semicolons or commas. A header row is skipped."""
    lines = [f"{line}\n" for line in iter_text(path, encoding)]
    if len(lines) == 1 and "\r" in lines[0]:
        raise JaxdebiasError(f"{label(path)}: its lines end in CR alone. Save it with LF or CRLF")
    lines = [line.replace("\r", " ") for line in lines]
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):  # Excel's own hint.
        lines[0], delimiter = "\n", declared[1]
    else:
        delimiter = max("\t;,", key=lambda mark: _rows_with_two_terms(lines, mark))
    rows, is_first = (
        csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True),
        True,
    )
    try:
        for row in rows:
            terms, where = (
                [cell.strip() for cell in row if cell.strip()],
                f"{label(path)}, line {rows.line_num}",
            )
            if not terms or (
                is_first and len(terms) == 2 and {t.lower() for t in terms} <= _HEADERS
            ):
                if terms and terms[0].lower().startswith(("target", "translation", "tgt")):
                    raise JaxdebiasError(f"{where}: the source terms must be the first column")
                continue
            if len(terms) != 2:
                raise JaxdebiasError(
                    f"{where}: expected a source term and a target term, but found {len(terms)} "
                    "column(s). Part them with a tab, and remove titles and other columns"
                )
            is_first = False
            yield where, *terms  # type: ignore[misc]
    except csv.Error as error:
        raise JaxdebiasError(
            f"{label(path)}, line {rows.line_num}: {error}. Check its quotes"
        ) from None


def _rows_with_two_terms(lines: list[str], delimiter: str) -> int:
    rows = (next(csv.reader([line[:1000]], delimiter=delimiter), []) for line in islice(lines, 200))
    return sum(sum(bool(cell.strip()) for cell in row) >= 2 for row in rows)
