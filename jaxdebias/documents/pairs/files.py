"""Read the entries of a memory or a glossary from a table, a gettext catalogue, TMX or XLIFF."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from jaxdebias.documents import Record, Source
from jaxdebias.documents.formats import FORMATS, UNSUPPORTED, ending_of
from jaxdebias.documents.languages import Languages, regional_fit
from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.files.reading import FilePath, label

if TYPE_CHECKING:
    from jaxdebias.documents.pairs.table import Table

_XML = ("tmx", "xml", "xliff", *FORMATS["xliff"])
_COMPILED = ("mo", "gmo")
_BILINGUAL = (*_XML, *_COMPILED, *FORMATS["gettext"])


class Entry(NamedTuple):
    """A past translation, as a file holds it."""

    source: str
    target: str
    context: str = ""
    """Distinguishes it from other translations of its source, such as gettext's `msgctxt`."""
    number: int | None = None
    """If the target is one plural form of several, a number that selects this form."""


class Row(NamedTuple):
    where: str
    """Its file and line, for messages."""
    source: str
    target: str


class GlossaryFile:
    """A glossary's file. A table is read before the languages are known, as it may be a pipe."""

    def __init__(self, path: FilePath, encoding: str = "utf-8") -> None:
        self.path = path
        is_table = ending_of(path) not in _BILINGUAL
        self._table = _table(path, encoding, is_glossary=True) if is_table else None

    def rows(self, source_lang: str | None, target_lang: str | None) -> list[Row]:
        """The entries for a pair of languages. A language that is not known is None."""
        languages = Languages(source_lang, target_lang)
        if self._table:
            records = self._table.records(languages)
        else:
            found = _by_preference(_records(self.path, languages, "utf-8"), languages)
            found.sort(key=lambda record: not record.context)
            records = list({each.source: each for each in found if each.number is None}.values())
        return [Row(f"{label(self.path)}, line {r.line}", r.source, r.target) for r in records]


def read_entries(
    given: Iterable[FilePath | tuple], languages: Languages, encoding: str
) -> list[Entry]:
    """The entries of files and pairs. Where several have one source, the preferred one is last."""
    records = list[Record]()
    for each in given:
        if isinstance(each, tuple):
            records.append(Record(*each))
        else:
            records += _records(each, languages, encoding)
    return [Entry(*record[:4]) for record in _by_preference(records, languages)]


def _by_preference(records: list[Record], languages: Languages) -> list[Record]:
    """Sort by regional fit and then by date. An undated record is as new as any before it."""
    keys, newest = [], ""
    for record in records:
        newest = max(newest, record.date)
        keys.append((regional_fit(languages.target, record.language), record.date or newest))
    return [records[at] for at in sorted(range(len(records)), key=keys.__getitem__)]


def _records(path: FilePath, languages: Languages, encoding: str) -> list[Record]:
    """Read a file in the format that its name gives. An unknown ending means a table."""
    from jaxdebias.documents import catalogue, xml

    found: Iterable[Record]
    if (ending := ending_of(path)) in _XML:
        found = _of_xml(Source(path, languages, xml.DECLARATION))
        reason = "its targets are missing, unconfirmed, rejected or copies of their sources"
    elif ending in _BILINGUAL:
        if ending in _COMPILED:
            parsed = catalogue.parse_compiled(path)
        else:
            parsed = catalogue.parse(Source(path, languages, catalogue.DECLARATION))
        found, reason = parsed.records(languages), "its entries are untranslated, fuzzy or obsolete"
    else:
        found = _table(path, encoding, is_glossary=False).records(languages)
        reason = "no row has both a source and a target"
    if not (records := [each for each in found if each.source.strip() and each.target.strip()]):
        warn(f"{label(path)} has no usable translations: {reason}")
    return records


def _of_xml(source: Source) -> Iterable[Record]:
    from jaxdebias.documents import xliff_segments, xml
    from jaxdebias.documents.pairs import tmx

    units = xml.units(source, source.blocks(), (*tmx.UNITS, *xliff_segments.UNITS))
    if (root := next(units).name) not in ("tmx", "xliff"):
        ending = {"TS": "ts", "martif": "tbx", "tbx": "tbx"}.get(root)
        kind = UNSUPPORTED[ending] if ending else f"<{root}>"
        raise JaxdebiasError(f"{source.name} is neither TMX nor XLIFF, but {kind}")
    return (tmx if root == "tmx" else xliff_segments).records(source, units)


def _table(path: FilePath, encoding: str, *, is_glossary: bool) -> "Table":
    from jaxdebias.documents.pairs.table import Table

    if (ending := ending_of(path)) != "csv" and ending in UNSUPPORTED:
        raise JaxdebiasError(
            f"{label(path)} is {UNSUPPORTED[ending]} (.{ending}), which cannot be read as it is. "
            "Export it as TSV, CSV, TMX, XLIFF or gettext"
        )
    source = Source(path, Languages(None, None), None, encoding, "--table-encoding")
    return Table(source, has_tabs=ending in ("tsv", "tab"), is_glossary=is_glossary)
