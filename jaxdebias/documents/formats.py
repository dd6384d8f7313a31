"""Tell a file's format by its name, and hold a document between its reading and its writing."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from jaxdebias.documents import Format, Record, Source, Text, Translated
from jaxdebias.documents.languages import Languages
from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.files.reading import MAX_LINE, FilePath, label
from jaxdebias.text.edits import apply

FORMATS = {
    "lines": ("txt",),
    "gettext": ("po", "pot"),
    "xliff": ("xlf", "sdlxliff", "mqxliff", "mxliff"),
    "markdown": ("md", "mdown", "mkd"),
    "html": ("htm", "xhtml"),
    "srt": (),
    "vtt": ("webvtt",),
    "ass": ("ssa",),
}
"""The other file endings of each format, besides its name."""
_MODULES = dict.fromkeys(("srt", "vtt", "ass"), "subtitles")
"""Any other format's module has its name. A module is imported only when a file needs it."""
_BY_ENDING = {ending: name for name, others in FORMATS.items() for ending in (name, *others)}
_UNSUPPORTED = {
    "JSON": "json jsonl json5 arb xcstrings ipynb",
    "YAML": "yaml yml",
    "TOML": "toml",
    "XML": "xml resx svg dita ttml",
    "a Qt Linguist file": "ts",
    "a TBX term base": "tbx",
    "a TMX memory": "tmx",
    "a compiled catalogue": "mo gmo qm",
    "a file of keys and strings": "properties strings stringsdict ini ftl",
    "a CSV table": "csv",
    "MDX": "mdx",
    "an office document": "doc docx odt rtf ppt pptx odp idml",
    "a spreadsheet": "xls xlsx ods",
    "a book or an archive": "pdf epub zip",
}
UNSUPPORTED = {ending: name for name, endings in _UNSUPPORTED.items() for ending in endings.split()}
"""Structured files, which would be garbled if they were read by lines."""
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def ending_of(path: FilePath) -> str:
    """The last suffix of a name, apart from that of its compression."""
    name = re.sub(r"\.(gz|bz2|xz|zst)$", "", os.fspath(path).lower())
    return Path(name).suffix[1:]


def format_of(path: FilePath, chosen: str | None = None) -> str:
    """The format in which a file is to be translated.

    >>> format_of("fr.PO.gz"), format_of("news.en"), format_of("-", "md")
    ('gettext', 'lines', 'markdown')
    """
    if chosen is not None and chosen not in _BY_ENDING:
        raise unknown_name("format", chosen, FORMATS)
    if chosen is None and (name := UNSUPPORTED.get(ending_of(path))):
        raise JaxdebiasError(
            f"{label(path)} is {name} (.{ending_of(path)}), which cannot be translated as it is. "
            "Extract its texts as XLIFF or gettext, as Okapi and the Translate Toolkit do, or give "
            "--format lines if it is plain text"
        )
    return _BY_ENDING.get(chosen or ending_of(path), "lines")


class Document:
    """The texts of a file, in its order. A broken file is refused here, before any work."""

    def __init__(self, path: FilePath, format: str, languages: Languages, encoding: str) -> None:
        self.format = format
        module = import_module(f"{__package__}.{_MODULES.get(format, format)}")
        self._reader: Format = getattr(module, format.upper())
        self._source = Source(path, languages, self._reader.declaration, encoding, "--encoding")
        asked = list[Text]()

        def collect(text: Text) -> Translated:
            if len(text.text) > MAX_LINE:
                cause = f"a text is over the limit of {MAX_LINE:,} characters"
                raise self._source.error(text.line, cause)
            if text.text:
                asked.append(text)
            return Translated(text.text)

        list(self._reader.edits(self._source, collect))
        self._order = sorted(range(len(asked)), key=lambda number: asked[number].offset)
        self.texts = [asked[number] for number in self._order]

    @property
    def records(self) -> Iterable[Record]:
        """The translations that the file already holds."""
        return self._reader.records(self._source)

    def written(self, translations: Sequence[Translated]) -> bytes:
        """The bytes of the translated file, given a translation for each of `texts`."""
        answers = (each for _, each in sorted(zip(self._order, translations, strict=True)))

        def answer(text: Text) -> Translated:
            if not text.text:
                return Translated("")
            new, notices = next(answers)
            if not new.strip() or new == unicodedata.normalize("NFC", text.text):
                return Translated(text.text, notices)
            # A new line end or control character could change the structure of the file.
            new = new if "\n" in text.text else " ".join(new.splitlines())
            new = new if _CONTROL_CHARACTER.search(text.text) else _CONTROL_CHARACTER.sub("", new)
            return Translated(new.strip() or text.text, notices)

        text = apply(self._source.text, self._reader.edits(self._source, answer))
        has_bom = self._source.has_bom and self._reader.keeps_bom
        return self._source.encode(f"\ufeff{text}" if has_bom else text)
