"""Read a table of sources and targets, as spreadsheets, DeepL and OmegaT save it."""

import _csv
import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from typing import ClassVar, NamedTuple

import langcodes

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.text.languages import language_of
from jaxdebias.text.reading import FilePath, iter_text, label

_SOURCE = re.compile(r"(source|src|original)([ _-]?(term|text|word|phrase)s?)?( ?\(.*\))?|terms?")
_TARGET = re.compile(r"(target|tgt|translation)s?([ _-]?(term|text|word|phrase)s?)?( ?\(.*\))?")
_CODE = re.compile(r"[A-Za-z]{2,3}([_-][A-Za-z]{2,4})?")
_SAMPLE = 200
"""The rows from which the delimiter is chosen."""
_MOST_TITLES = 5
_AS_SPREADSHEETS_QUOTE = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[^"\t\n]*+)[\t\n])*+')
_NEEDS_QUOTES = re.compile(r'""|\A(?:"[^"]*+"[\t\n])++\Z|(?:^|\t)"[^"\t\n]*+[\t\n]', re.MULTILINE)
"""A doubled quote, quotes round every cell, or a cell that holds a tab or a line end."""
_Languages = tuple[str | None, str | None]


class Row(NamedTuple):
    where: str
    """Its place, to name in a message."""
    source: str
    target: str


class _Cells(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class _Table:
    """A table of entries, perhaps for several pairs of languages."""

    _kind: ClassVar[str]

    def __init__(self, path: FilePath, encoding: str = "utf-8") -> None:
        self.path = path
        self._table = self._read(encoding)

    def _entries(
        self, source_lang: str | None, target_lang: str | None
    ) -> Iterator[tuple[_Cells, tuple[str, str]]]:
        body, columns = self._body(wanted := (source_lang, target_lang))
        has_entries, lacking = False, []
        for row in body:
            source, target = map(row.at, columns)
            if len(row.cells) > 2 and not _is_for(row, max(columns) + 1, wanted):
                continue
            if source and target:
                has_entries = True
                yield row, (source, target)
            elif source or target:
                lacking.append(row)
        if not has_entries:
            pair = f" from {source_lang} to {target_lang}" if all(wanted) else ""
            raise JaxdebiasError(
                f"{label(self.path)} has no {self._kind} entries{pair}. Each row needs a source "
                "and a target, with a tab, comma or semicolon between them"
            )
        self._mention(lacking)

    def _mention(self, lacking: list[_Cells]) -> None:
        """Say that these rows lack a source or a target, if that is unusual."""

    def _cells_between_tabs(self, lines: list[str]) -> "_csv.Reader":
        raise NotImplementedError

    def _where(self, row: _Cells) -> str:
        return f"{label(self.path)}, line {row.line}"

    def _body(self, wanted: _Languages) -> tuple[list[_Cells], tuple[int, int]]:
        """The rows of entries, and the columns of their source and target.

        Rows before the header are titles. Without a header, so are first rows of a single cell.
        """
        rows = list(dropwhile(lambda row: row.filled < 2, self._table))
        for at, row in enumerate(rows[:_MOST_TITLES]):
            if columns := self._columns_named_by(row, rows[at + 1 :], wanted, is_first=not at):
                return rows[at + 1 :], columns
        return rows, _first_columns(rows)

    def _columns_named_by(
        self, row: _Cells, below: list[_Cells], wanted: _Languages, is_first: bool
    ) -> tuple[int, int] | None:
        """The columns of the source and the target, if this row is a header."""
        names = [cell.lower() for cell in row.cells]
        roles = [[at for at, n in enumerate(names) if p.fullmatch(n)] for p in (_SOURCE, _TARGET)]
        if all(roles):
            return roles[0][0], roles[1][0]
        languages = [_language_named(cell, wanted) for cell in row.cells]
        named = [at for at, language in enumerate(languages) if language]
        if len({languages[at] for at in named}) < 2:
            return None
        if named[0] > 1 and all(_has_codes(each, named[0]) for each in [row, *below[:1]]):
            return None  # These are the languages of one of DeepL's entries.
        if all(wanted) and set(wanted) <= set(languages):
            return languages.index(wanted[0]), languages.index(wanted[1])
        if is_first and not all(wanted):
            return named[0], named[1]
        if is_first and set(wanted) & set(languages):
            found = " and ".join(row.cells[at] for at in named)
            raise JaxdebiasError(
                f"{self._where(row)}: the columns are for {found}, but the translation is from "
                f"{wanted[0]} to {wanted[1]}"
            )
        return None

    def _read(self, encoding: str) -> list[_Cells]:
        """The rows that hold something, without comments."""
        lines = [f"{line}\n" for line in iter_text(self.path, encoding)]
        if len(lines) == 1 and "\r" in lines[0]:
            raise JaxdebiasError(
                f"{label(self.path)}: its lines end in CR alone. Save it with LF or CRLF"
            )
        lines = [line.replace("\r", " ") for line in lines]
        if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):  # Excel's own hint.
            lines[0], delimiter = "\n", declared[1]
        else:
            delimiter = max("\t;,", key=lambda mark: _rows_with_two_cells(lines, mark))
        reader = self._cells_between_tabs(lines) if delimiter == "\t" else _reader(lines, delimiter)
        try:
            table = [_Cells(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise JaxdebiasError(
                f"{label(self.path)}, line {reader.line_num}: {error}. Check its quotes"
            ) from None
        return [row for row in table if row.filled > row.at(0).startswith("#")]


class GlossaryFile(_Table):
    _kind = "glossary"

    def rows(self, source_lang: str | None, target_lang: str | None) -> list[Row]:
        """The entries for a pair of languages. A language that is not known is None."""
        return [
            Row(self._where(row), *pair) for row, pair in self._entries(source_lang, target_lang)
        ]

    def _mention(self, lacking: list[_Cells]) -> None:
        if lacking:
            others = f", as are {len(lacking) - 1:,} more" * (len(lacking) > 1)
            warn(
                f"{self._where(lacking[0])}: the row lacks its source or target, "
                f"and is skipped{others}"
            )

    def _cells_between_tabs(self, lines: list[str]) -> "_csv.Reader":
        """OmegaT and DeepL quote nothing, so a quote may be plain text."""
        plain = r'(?<![^\t])"[^\t\n]*"[^\t\n"]+(?=[\t\n])'
        return _reader([re.sub(plain, _quoted, line) for line in lines], "\t")


class MemoryTable(_Table):
    _kind = "translation memory"

    def pairs(self, source_lang: str | None, target_lang: str | None) -> Iterator[tuple[str, str]]:
        codes = (language and language_of(language) for language in (source_lang, target_lang))
        return (pair for _, pair in self._entries(*codes))

    def _cells_between_tabs(self, lines: list[str]) -> "_csv.Reader":
        """Quotes in sentences are plain text, unless a spreadsheet wrote them all."""
        text = "".join(line for line in lines if '"' in line)
        if _AS_SPREADSHEETS_QUOTE.fullmatch(text) and _NEEDS_QUOTES.search(text):
            return _reader(lines, "\t")
        return csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)


def _reader(lines: list[str], delimiter: str) -> "_csv.Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _quoted(cell: re.Match[str]) -> str:
    return '"{}"'.format(cell[0].replace('"', '""'))


def _rows_with_two_cells(lines: Sequence[str], delimiter: str) -> int:
    rows = (next(csv.reader([n[:1000]], delimiter=delimiter), []) for n in islice(lines, _SAMPLE))
    return sum(sum(bool(cell.strip()) for cell in row) >= 2 for row in rows)


def _first_columns(body: Sequence[_Cells]) -> tuple[int, int]:
    """The first two, after any that are empty or that only number the rows."""

    def holds_text(column: int) -> bool:
        return any(row.at(column) and not row.at(column).isdigit() for row in body)

    width = max((len(row.cells) for row in body), default=0)
    first = next((column for column in range(width - 1) if holds_text(column)), 0)
    return first, first + 1


def _is_for(row: _Cells, column: int, wanted: _Languages) -> bool:
    """DeepL gives each row's two languages after its entry."""
    return not _has_codes(row, column) or all(
        language in (None, language_of(row.at(at))) for at, language in enumerate(wanted, column)
    )


def _has_codes(row: _Cells, column: int) -> bool:
    """Whether this cell and the next are codes of languages."""
    codes = row.at(column), row.at(column + 1)
    return all(_CODE.fullmatch(code) and _is_common(language_of(code)) for code in codes)


def _is_common(language: str) -> bool:
    """Nearly any three letters are the code of some language, so those with two count alone."""
    return len(language) == 2 and langcodes.tag_is_valid(language)


def _language_named(cell: str, wanted: _Languages) -> str | None:
    """The language whose code or name a cell is, as `fr-CA`, `French` and `Français` are."""
    name = re.sub(r"\s*\(.*\)$", "", cell)
    if _CODE.fullmatch(name):
        language = language_of(name.replace("_", "-").lower())
        return language if language in wanted or (len(name) != 3 and _is_common(language)) else None
    for written_in in ("en", *filter(None, wanted)):
        with suppress(LookupError):
            language = language_of(str(langcodes.find(name, language=written_in)))
            # The search is lenient, and would take `English teacher` for a language too.
            if langcodes.get(language).display_name(written_in).lower() == name.lower():
                return language
    return None
