"""A glossary: its entries, and where their sources occur in a text."""

import hashlib
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import regex

from jaxdebias.documents.pairs.files import GlossaryFile, Row
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import FilePath
from jaxdebias.markup.spans import Place
from jaxdebias.text.inflection import has_known_endings, is_form_of, plural, stems
from jaxdebias.text.words import UNIT
from jaxdebias.translate.glossary.word_breaks import is_word_break

_UNIT = regex.compile(UNIT)
_MARK_PLURALS = ("en", "fr", "es", "pt", "it")
"""In these languages, a noun's ending means the plural and no case."""


class Term(NamedTuple):
    """An entry as a text has it."""

    words: str
    target: str
    """As the glossary has it, whatever form the words have."""
    is_sure: bool = True
    """If not, the words may be another word that holds the entry, so they are never replaced."""

    @classmethod
    def at(cls, place: Place, text: str, is_sure: bool = True) -> "Term":
        return cls(text[place.start : place.stop], place.name or place.reading or "", is_sure)


class _Entry(NamedTuple):
    units: tuple[str, ...]
    """Those of its source."""
    target: str
    where: str


class Glossary:
    """The entries for one pair of languages. A language that is not known is None."""

    def __init__(
        self, rows: Iterable[Row], source_lang: str | None = None, target_lang: str | None = None
    ) -> None:
        self._source_lang, self._target_lang = source_lang, target_lang
        entries: dict[tuple[str, ...], _Entry] = {}
        for where, source, target in rows:
            if not all(isinstance(side, str) and side.strip() for side in (source, target)):
                raise JaxdebiasError(f"{where}: a glossary entry needs a source and a target")
            units = tuple(_UNIT.findall(unicodedata.normalize("NFC", source).replace("’", "'")))
            entry = _Entry(units, " ".join(unicodedata.normalize("NFC", target).split()), where)
            if (other := entries.setdefault(units, entry)).target != entry.target:
                raise JaxdebiasError(
                    f"{where}: {source!r} is {entry.target!r} here, but {other.target!r} at "
                    f"{other.where}"
                )
        self._entries: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)
        for units in sorted(entries):  # Capitals sort first, and so win over small letters.
            self._entries[_folded(units)].append(entries[units])
        # A search follows only these, so its time does not grow with the number of entries.
        self._beginnings = {key[:size] for key in self._entries for size in range(1, len(key) + 1)}

    @classmethod
    def of(
        cls,
        given: "GlossaryLike",
        source_lang: str | None = None,
        target_lang: str | None = None,
        asked: tuple[str | None, str | None] | None = None,
    ) -> "Glossary":
        """From a dict or a file. The languages choose a file's columns and rows.

        `asked` has them as the user named them, if that says more, as `fr-CA` does.
        """
        if isinstance(table := opened(given), GlossaryFile):
            return cls(table.rows(*(asked or (source_lang, target_lang))), source_lang, target_lang)
        rows = (Row(f"the glossary's entry {s!r}", s, t) for s, t in table.items())
        return cls(rows, source_lang, target_lang)

    def digest(self) -> str:
        """Journals store this, so it must stay the same from release to release."""
        pairs = {(key, entry.target) for key, own in self._entries.items() for entry in own}
        return hashlib.sha256(repr(sorted(pairs)).encode()).hexdigest()[:16]

    def find(self, text: str) -> list[Place]:
        """Where entries occur, each with its target. Of two that overlap, the longer wins."""
        return [place for place, is_sure in self._occurrences(text) if is_sure]

    def terms(self, text: str) -> list[Term]:
        """The entries that occur, and those that may be part of a longer word."""
        return [Term.at(place, text, is_sure) for place, is_sure in self._occurrences(text)]

    def _occurrences(self, text: str) -> list[tuple[Place, bool]]:
        units = list(_UNIT.finditer(text.replace("’", "'")))
        found = [each for first in range(len(units)) for each in self._from(units, first)]
        is_free, kept = bytearray([True]) * len(text), []
        for place, is_sure in sorted(found, key=lambda f: (not f[1], f[0].start - f[0].stop)):
            if all(is_free[place.start : place.stop]):
                is_free[place.start : place.stop] = bytes(place.stop - place.start)
                kept.append((place, is_sure))
        return sorted(kept)

    def _from(self, units: list[regex.Match[str]], first: int) -> Iterator[tuple[Place, bool]]:
        """The entries that begin at this unit. One that matches exactly comes before others."""
        paths: list[tuple[str, ...]] = [()]
        for last in range(first, len(units)):
            forms = [units[last][0], *stems(units[last][0], self._source_lang)]
            grown = ((*path, form) for path in paths for form in forms)
            if not (paths := [path for path in grown if _folded(path) in self._beginnings]):
                return
            for path in paths:
                for entry in self._entries.get(_folded(path), ()):
                    if path == entry.units or not any(map(str.isupper, "".join(entry.units))):
                        yield from self._placed(entry, path, units[first : last + 1])

    def _placed(
        self,
        entry: _Entry,
        path: tuple[str, ...],
        units: list[regex.Match[str]],
    ) -> Iterator[tuple[Place, bool]]:
        """Nothing, if the text has another word that only looks like a form of the entry."""
        text, start, stop = units[0].string, units[0].start(), units[-1].end()
        pairs = zip((unit[0] for unit in units), path, strict=True)
        changed = [(word, stem) for word, stem in pairs if word != stem]
        if changed and not has_known_endings(self._source_lang):
            yield Place(start, stop, "entry", reading=entry.target), False
        elif all(is_form_of(word, stem, self._source_lang) for word, stem in changed):
            target = self._target(entry, is_inflected=bool(changed))
            lemma = entry.target if target != entry.target else ""
            is_whole = is_word_break(text, start) and is_word_break(text, stop)
            yield Place(start, stop, "entry", lemma, target), is_whole

    def _target(self, entry: _Entry, is_inflected: bool) -> str:
        is_plural = is_inflected and self._source_lang in _MARK_PLURALS
        return plural(entry.target, self._target_lang) if is_plural else entry.target


def _folded(units: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(str.casefold, units))


GlossaryLike: TypeAlias = Mapping[str, str] | FilePath | GlossaryFile


def opened(given: GlossaryLike, encoding: str = "utf-8") -> Mapping[str, str] | GlossaryFile:
    """Read a glossary's file now, before the languages are known, since it may be a pipe."""
    if isinstance(given, Mapping | GlossaryFile):
        return given
    if not isinstance(given, str | os.PathLike):
        raise JaxdebiasError(f"a glossary is a dict or a file, not a {type(given).__name__}")
    return GlossaryFile(given, encoding)
