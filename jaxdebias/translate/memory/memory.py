"""Past translations, ready to be looked up."""

import hashlib
import os
import threading
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from jaxdebias.documents.languages import Languages
from jaxdebias.documents.pairs.files import Entry, read_entries
from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.files.reading import FilePath
from jaxdebias.lists.records import MemoryMatch
from jaxdebias.text.lines import SURROGATE
from jaxdebias.translate.memory.index import WordIndex, similarity, units_of

Entries: TypeAlias = FilePath | Mapping[str, str] | Iterable[FilePath | tuple[str, str]]
"""A file, a dict, or any number of files and pairs."""

_CANDIDATES = 40
"""The entries whose edit distance is worked out in a look-up, beyond those that are asked for."""


class TranslationMemory:
    """Pairs of texts, for `translation_memory=`. Several threads may use it and add to it.

    Of entries with the same source, only the latest counts.

    Args:
        entries: Pairs, a dict, or files: TSV, CSV, TMX, gettext `.po` or `.mo`, or XLIFF.
        source_lang: With `target_lang`, it chooses the languages of a multilingual file.
        target_lang: Likewise.
        encoding: Of a TSV or CSV file, unless it has a byte order mark.

    >>> memory = TranslationMemory([("Open the file", "Ouvrir le fichier")])
    >>> memory.matches("Open the old file")
    [MemoryMatch(source='Open the file', target='Ouvrir le fichier', similarity=0.75)]
    """

    def __init__(
        self,
        entries: Entries = (),
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        encoding: str = "utf-8",
    ) -> None:
        self.source_lang, self.target_lang, self._encoding = source_lang, target_lang, encoding
        self._entries, self._files = list[Entry](), list[Path]()
        self._latest: dict[tuple[str, int | None], dict[str, Entry]] = {}
        """The entries by source and plural form, and then by context, with the latest last."""
        self._index, self._hasher, self._lock = WordIndex(), hashlib.sha256(), threading.Lock()
        self.extend(entries)

    def add(self, source: str, target: str) -> None:
        """Add one pair. It counts from the next sentence that is looked up.

        Args:
            source: A text.
            target: Its translation. If either is blank, the pair is left out.

        Raises:
            JaxdebiasError: If either is no text.
        """
        self.extend([(source, target)])

    def extend(self, entries: Entries) -> None:
        """Add many pairs: all of them or, if one is faulty, none.

        Args:
            entries: As for the constructor.

        Raises:
            JaxdebiasError: If a file cannot be read, or an entry is no pair of texts.
        """
        given, languages = listed(entries), Languages(self.source_lang, self.target_lang)
        read = read_entries(given, languages, self._encoding)
        cleaned = [Entry(_clean(e.source), _clean(e.target), e.context, e.number) for e in read]
        with self._lock:
            self._files += [Path(each).absolute() for each in given if not isinstance(each, tuple)]
            for entry in cleaned:
                if entry.source.strip() and entry.target.strip():
                    self._add(entry)

    def _add(self, entry: Entry) -> None:
        source, target = entry.source.strip(), entry.target.strip()
        alike = self._latest.setdefault((_key(source), entry.number), {})
        is_new = not alike or next(reversed(alike.values())).target.strip() != target
        former = alike.pop(entry.context, None)
        alike[entry.context] = entry
        if is_new and entry.number is None:  # Journals store the digest, so it stays as it was.
            self._hasher.update(f"{source}\0{target}\0".encode())
        if former is None or former.target.strip() != target:
            self._entries.append(entry)
            self._index.add(source)

    def get(self, source: str, context: str = "", number: int | None = None) -> str | None:
        """Look up an exact match. Spaces at the ends are ignored, and a no-break space is a space.

        Args:
            source: A text.
            context: Such as gettext's `msgctxt`. An entry with this context comes first, then one
                with none, and then any other.
            number: For a plural form, the number that stands for it.

        Returns:
            Its latest translation, or None.
        """
        entry = self.entry(source, context, number)
        return entry.target.strip() if entry else None

    def entry(self, source: str, context: str = "", number: int | None = None) -> Entry | None:
        """Look up the entry whose target `get` returns.

        Args:
            source: A text.
            context: As for `get`.
            number: Likewise.

        Returns:
            Its `source` and `target` as they were given, with their outer spaces, or None.
        """
        key = _key(_clean(source))
        with self._lock:
            alike = self._latest.get((key, number)) or self._latest.get((key, None), {})
            return alike.get(context) or alike.get("") or next(reversed(alike.values()), None)

    def matches(
        self, source: str, count: int = 4, context: str = "", number: int | None = None
    ) -> list[MemoryMatch]:
        """Look up the nearest entries, by the edit distance between their words and marks.

        Args:
            source: A text.
            count: The most entries to return.
            context: As for `get`, whose choice stands for all entries with one source.
            number: Likewise.

        Returns:
            Those that share a word with it, nearest first, and of equals the latest.

        Raises:
            JaxdebiasError: If `count` is not from 1 to 1,000.
        """
        check_count("count", count, 1, 1000)
        units = units_of(_clean(source))
        with self._lock:
            numbers = self._index.candidates(units, count + _CANDIDATES)
        ranked = sorted((similarity(units, units_of(self._entries[n].source)), n) for n in numbers)
        found: dict[Entry, MemoryMatch] = {}
        for nearness, place in reversed(ranked):
            entry = len(found) < count and self.entry(self._entries[place].source, context, number)
            if entry:
                found[entry] = MemoryMatch(entry.source.strip(), entry.target.strip(), nearness)
        return list(found.values())

    @property
    def digest(self) -> str:
        """Changes with the entries, and not with the file that they came from."""
        with self._lock:
            return self._hasher.hexdigest()[:16]

    @property
    def files(self) -> list[Path]:
        """The files that it was read from. No job may write over them."""
        with self._lock:
            return list(self._files)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<TranslationMemory of {len(self):,} pairs>"


MemoryLike: TypeAlias = Entries | TranslationMemory


def listed(entries: Entries) -> tuple[Any, ...]:
    """The files and the pairs, checked. An iterator is read once, here."""
    if isinstance(entries, str | os.PathLike):
        return (entries,)
    if not isinstance(entries, Iterable) or isinstance(entries, bytes):
        raise JaxdebiasError(f"a translation memory is a file or pairs, not {entries!r:.60}")
    return tuple(map(_checked, entries.items() if isinstance(entries, Mapping) else entries))


def prepared(given: MemoryLike, languages: Languages, encoding: str) -> TranslationMemory:
    """The last two that were given as files or pairs are kept, until their files change."""
    if isinstance(given, TranslationMemory):
        if not languages.suit(given.source_lang, given.target_lang):
            raise JaxdebiasError(
                f"the translation memory is from {given.source_lang} to {given.target_lang}, but "
                f"the translation is from {languages.source} to {languages.target}"
            )
        return given
    entries = given if isinstance(given, tuple) else listed(given)
    paths = [Path(entry) for entry in entries if not isinstance(entry, tuple)]
    if not all(path.is_file() for path in paths):  # A pipe is read anew, and a fault is named.
        return _prepared.__wrapped__(entries, (), languages, encoding)
    states = tuple(
        (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, paths)
    )
    return _prepared(entries, states, languages, encoding)


def extended(given: MemoryLike | None, entries: Iterable[Entry]) -> MemoryLike:
    """A memory with further entries, which win over its own. The one that is given stays as is."""
    if not isinstance(given, TranslationMemory):
        return (*listed(given or ()), *entries)  # type: ignore[arg-type]
    copy = TranslationMemory(source_lang=given.source_lang, target_lang=given.target_lang)
    with given._lock:
        copy._files, own = list(given._files), list(given._entries)
    copy.extend([*own, *entries])  # type: ignore[list-item]
    return copy


@lru_cache(2)
def _prepared(
    entries: tuple[Any, ...], states: tuple, languages: Languages, encoding: str
) -> TranslationMemory:
    source, target = languages
    return TranslationMemory(entries, source_lang=source, target_lang=target, encoding=encoding)


def _checked(entry: Any) -> Any:
    match entry:
        case str() | os.PathLike() | Entry():
            return entry
        case [str(), str()]:
            return tuple(entry)
    raise JaxdebiasError(
        f"an entry of a translation memory is a source and a target, or a file, not {entry!r:.60}"
    )


def _key(text: str) -> str:
    text = text.strip()
    return text if text.isascii() else text.replace("\u00a0", " ").replace("\u202f", " ")


def _clean(text: str) -> str:
    if text.isascii():
        return text
    if SURROGATE.search(text):
        raise JaxdebiasError(f"{text[:40]!a} is not valid Unicode: it holds a lone surrogate")
    return unicodedata.normalize("NFC", text)
