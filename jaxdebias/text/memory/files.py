"""Read the pairs of a translation memory from a table, a gettext catalogue, TMX or XLIFF."""

import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import polib

from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.memory import Entry
from jaxdebias.text.memory.languages import Languages, Pair
from jaxdebias.text.memory.xml import read_xml
from jaxdebias.text.reading import FilePath, iter_lines, label
from jaxdebias.text.table_file import MemoryTable

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_XML = (".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff", ".xml")


def read_entries(
    given: Iterable[FilePath | tuple], languages: Languages, encoding: str
) -> list[Entry]:
    """The entries of files and pairs. Of those with one source and context, the last is to win."""
    return [
        Entry(*entry)
        for each in given
        for entry in ([each] if isinstance(each, tuple) else read_pairs(each, languages, encoding))
    ]


def read_pairs(path: FilePath, languages: Languages, encoding: str) -> Iterable[Pair]:
    """The file's name says which format it has. Any other than those known is a table."""
    kinds = [each for each in Path(os.fspath(path).lower()).suffixes if each not in _COMPRESSED]
    kind = "".join(kinds[-1:])
    if kind in _XML:
        return read_xml(path, languages)
    if kind in (".po", ".pot", ".mo", ".gmo"):
        return _read_catalogue(path, languages, is_binary=kind.endswith("mo"))
    return MemoryTable(path, encoding).pairs(*languages)


def _read_catalogue(path: FilePath, languages: Languages, is_binary: bool) -> list[Pair]:
    name = os.fspath(path)
    try:
        with Path(path).open("rb"):  # polib would take the name of a missing file for its text.
            encoding = polib.detect_encoding(name, binary_mode=is_binary)
        text = "" if is_binary else "".join(f"{line}\n" for line in iter_lines(path, encoding))
        catalogue = polib.mofile(name) if is_binary else polib.pofile(text or "\n")
    except JaxdebiasError:
        raise
    except (OSError, ValueError, struct.error) as error:
        raise JaxdebiasError(f"cannot read {label(path)}: {_cause(error)}") from error
    if not (catalogue or catalogue.metadata):
        raise JaxdebiasError(f"{label(path)} is empty")
    pairs = [pair for entry in catalogue for pair in _translations(entry)]
    return list(languages.oriented(pairs, None, catalogue.metadata.get("Language"), label(path)))


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or " ".join(str(error).split())


def _translations(entry: polib.POEntry | polib.MOEntry) -> Iterator[Pair]:
    """With more than two plural forms, no single one translates the plural."""
    if entry.obsolete or getattr(entry, "fuzzy", False):
        return
    forms = [form for _, form in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
    yield entry.msgid, forms[0]
    if entry.msgid_plural and len(forms) <= 2:
        yield entry.msgid_plural, forms[-1]
