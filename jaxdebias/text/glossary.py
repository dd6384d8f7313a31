"""A glossary: its entries, and where their sources occur in a text."""

import hashlib
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import regex

from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.inflection import lemmas, plural
from jaxdebias.text.memory.files import GlossaryFile, Row
from jaxdebias.text.reading import FilePath
from jaxdebias.text.spans import Place
from jaxdebias.text.words import UNIT

_UNIT = regex.compile(UNIT)
_MARK_PLURALS = ("en", "fr", "es", "pt", "it")
"""In these languages, a noun's ending means the plural and no case."""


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
        cls, given: "GlossaryLike", source_lang: str | None = None, target_lang: str | None = None
    ) -> "Glossary":
        """From a dict or a file. The languages choose a file's columns and rows."""
        if isinstance(table := opened(given), GlossaryFile):
            return cls(table.rows(source_lang, target_lang), source_lang, target_lang)
        rows = (Row(f"the glossary's entry {s!r}", s, t) for s, t in table.items())
        return cls(rows, source_lang, target_lang)

    def digest(self) -> str:
        """Journals store this, so it must stay the same from release to release."""
        pairs = {(key, entry.target) for key, own in self._entries.items() for entry in own}
        return hashlib.sha256(repr(sorted(pairs)).encode()).hexdigest()[:16]

    def find(self, text: str) -> list[Place]:
        """Where entries occur, each with its target. Of two that overlap, the longer wins."""
        units = list(_UNIT.finditer(text.replace("’", "'")))
        found = [place for first in range(len(units)) for place in self._from(units, first)]
        is_free, kept = bytearray([True]) * len(text), []
        for place in sorted(found, key=lambda place: place.start - place.stop):
            if all(is_free[place.start : place.stop]):
                is_free[place.start : place.stop] = bytes(place.stop - place.start)
                kept.append(place)
        return sorted(kept)

    def _from(self, units: list[regex.Match[str]], first: int) -> Iterator[Place]:
        """The entries that begin at this unit. One that matches exactly comes before others."""
        paths: list[tuple[str, ...]] = [()]
        for last in range(first, len(units)):
            forms = [units[last][0], *lemmas(units[last][0], self._source_lang)]
            grown = ((*path, form) for path in paths for form in forms)
            if not (paths := [path for path in grown if _folded(path) in self._beginnings]):
                return
            written = tuple(unit[0] for unit in units[first : last + 1])
            for path in paths:
                for entry in self._entries.get(_folded(path), ()):
                    if path == entry.units or not any(map(str.isupper, "".join(entry.units))):
                        target = self._target(entry, is_inflected=path != written)
                        lemma = entry.target if target != entry.target else ""
                        yield Place(units[first].start(), units[last].end(), "entry", lemma, target)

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
