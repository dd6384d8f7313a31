"""Split a table into cells, as spreadsheets, DeepL and OmegaT save it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from jaxdebias.documents import Record, Source
from jaxdebias.documents.languages import Languages
from jaxdebias.documents.pairs.columns import MAX_TITLE_ROWS, Cells, first_columns, header_of
from jaxdebias.errors import JaxdebiasError, warn

_SAMPLE = 200
"""The number of rows from which the delimiter is chosen."""
_AS_SPREADSHEETS_QUOTE = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[^"\t\n]*+)[\t\n])*+')
_NEEDS_QUOTES = re.compile(r'""|\A(?:"[^"]*+"[\t\n])++\Z|(?:^|\t)"[^"\t\n]*+[\t\n]', re.MULTILINE)
"""A doubled quote, quotes round every cell, or a cell that holds a tab or a line end."""
_PLAIN_QUOTES = re.compile(r'(?<![^\t])"[^\t\n]*"[^\t\n"]+(?=[\t\n])')


class Table:
    """A table of entries, perhaps for several pairs of languages."""

    def __init__(self, source: Source, *, has_tabs: bool, is_glossary: bool) -> None:
        self._source, self._is_glossary = source, is_glossary
        text = "".join(source.blocks()).removesuffix("\n")
        lines = [line.rstrip("\r") + "\n" for line in text.split("\n")]
        if lines[0].startswith(("<?xml", "<!DOCTYPE")):
            raise source.error(1, "it is XML. If it is TMX or XLIFF, name it .tmx or .xlf")
        if len(lines) == 1 and "\r" in lines[0]:
            raise source.error(1, "its lines end in CR alone. Save it with LF or CRLF")
        self._lines = [line.replace("\r", " ") for line in lines]
        if declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0]):  # Excel's own hint.
            self._lines[0], self._delimiters = "\n", [declared[1]]
        else:
            self._delimiters = ["\t"] if has_tabs else _possible_delimiters(self._lines)

    def records(self, wanted: Languages) -> list[Record]:
        name, kind = self._source.name, "glossary" if self._is_glossary else "translation memory"
        delimiter = self._delimiter(wanted)
        rows = list(self._rows(delimiter))
        rows = rows[next((at for at, row in enumerate(rows) if row.filled > 1), len(rows)) :]
        if not rows:
            cause = "one column only" if "".join(self._lines).strip() else "no text"
            marks = "a tab" if self._delimiters == ["\t"] else "a tab, comma or semicolon"
            raise JaxdebiasError(
                f"{name} has no {kind} entries, and {cause}. Each row needs a source and a target, "
                f"with {marks} between them"
            )
        has_comments = self._is_glossary and delimiter == "\t"
        columns = header_of(rows, wanted, name) or first_columns(rows, name, has_comments)
        body = rows[columns.first_row :]
        found = list(filter(None, (columns.record(row, wanted) for row in body)))
        whole = [record for record in found if record.source and record.target]
        if not whole and (self._is_glossary or (body and not found)):
            pair = f" from {wanted.source} to {wanted.target}" if all(wanted) else ""
            raise JaxdebiasError(f"{name} has no {kind} entries{pair}")
        lacking = [record for record in found if bool(record.source) != bool(record.target)]
        if lacking and self._is_glossary:
            others = f", as are {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            warn(
                f"{name}, line {lacking[0].line}: the row lacks its source or target, and is "
                f"skipped{others}"
            )
        return whole

    def _delimiter(self, wanted: Languages) -> str:
        """The delimiter. If several are possible, only a header can decide between them."""
        possible, name = self._delimiters, self._source.name
        if len(possible) > 1:
            tops = {mark: list(islice(self._rows(mark), MAX_TITLE_ROWS + 1)) for mark in possible}
            possible = [mark for mark, rows in tops.items() if header_of(rows, wanted, name)]
        if len(possible) != 1:
            raise JaxdebiasError(
                f"{name} can be read in two ways, with commas or with semicolons between its "
                "cells. Begin it with a header, such as source;target"
            )
        return possible[0]

    def _rows(self, delimiter: str) -> Iterator[Cells]:
        """The rows that hold something, without comments."""
        lines, has_quotes = self._lines, True
        if delimiter == "\t" and self._is_glossary:  # OmegaT and DeepL quote nothing.
            lines = [_PLAIN_QUOTES.sub(_quoted, line) for line in lines]
        elif delimiter == "\t":  # Quotes are text, unless a spreadsheet wrote them all.
            text = "".join(line for line in lines if '"' in line)
            has_quotes = bool(_AS_SPREADSHEETS_QUOTE.fullmatch(text) and _NEEDS_QUOTES.search(text))
        reader = csv.reader(
            lines,
            delimiter=delimiter,
            quoting=csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for cells in reader:
                row = Cells(reader.line_num, [cell.strip() for cell in cells])
                if row.filled > (1 if row.at(0).startswith("#") else 0):
                    yield row
        except csv.Error as error:
            raise self._source.error(reader.line_num, f"{error}. Check its quotes") from None


def _quoted(cell: re.Match[str]) -> str:
    return '"{}"'.format(cell[0].replace('"', '""'))


def _possible_delimiters(lines: list[str]) -> list[str]:
    """The delimiter that is in the most rows, and any other that is in all of those but titles.

    A tab wins over the others, since prose holds no tabs.
    """
    sample = islice((line for line in lines if line.strip() and line[0] != "#"), _SAMPLE)
    bare = [re.sub(r'(?<![^\t;, ])"[^"]*+"(?![^\t;,\n])', "", line) for line in sample]
    rows_with = {mark: {at for at, line in enumerate(bare) if mark in line} for mark in "\t;,"}
    most = max(rows_with.values(), key=len)
    titles = min(MAX_TITLE_ROWS, (len(bare) - 1) // 2)
    body = {at for at in most if at >= titles} or most
    possible = [mark for mark, rows in rows_with.items() if rows and rows >= body] or [","]
    return ["\t"] if "\t" in possible else possible
