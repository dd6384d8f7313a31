"""The checks on a source and its translation. They need no model.

They decide whether an aid's candidate may replace the plain translation, they make a result's
notices, and the review adds its encoder to them.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import regex

from jaxdebias.checks import wording
from jaxdebias.checks.copies import prose_of
from jaxdebias.checks.faults import Fault, Kind
from jaxdebias.checks.loops import Loops
from jaxdebias.checks.numbers import Numbers, changed_numbers
from jaxdebias.checks.placeholders import Placeholder, changed_placeholders, placeholders_of
from jaxdebias.text.inflection import any_form, holds_any_form
from jaxdebias.text.spelling import UNKNOWN
from jaxdebias.text.words import is_spaced_letter, whole_words

__all__ = ["Checks", "Fault", "Kind"]

_DIGIT = re.compile(r"\d")
_LATIN_WORD = re.compile(r"(?<![A-Za-z])[a-z]{4}")
_COMMAND = re.compile(
    r"(?<![\w-])(?:[a-z][a-z\d-]{0,20}+ ){0,2}(?<= )(?:\[?--[a-z][\w-]++|\[?-[a-z]{1,3}\b|\[<)"
)
"""An option, and the words before it that may name its program."""
_WITH_UNKNOWN = re.compile(rf"\w{{0,40}}{UNKNOWN}[\w{UNKNOWN}]*")
_SHORT_LINE = 6
"""In words between spaces."""


class Checks:
    """Judges the translations of one source. All texts are as the user reads them.

    Args:
        source: A sentence or a line.
        source_lang: A code such as `en`, if it is known.
        target_lang: The same for the translations.
        kept: The text of each protected span, which must come through unchanged.
        terms: For each glossary entry in the source, its words there and their target.

    >>> checks = Checks("Reset password", "en", "fr", terms=[("password", "mot de passe")])
    >>> [fault.kind for fault in checks.faults("Réinitialiser le code")]
    ['missing_term']
    >>> checks.is_no_worse("Reset mot de passe", than="Réinitialiser le mot de passe")
    False
    """

    def __init__(
        self,
        source: str,
        source_lang: str | None = None,
        target_lang: str | None = None,
        *,
        kept: Sequence[str] = (),
        terms: Sequence[tuple[str, str]] = (),
    ) -> None:
        self._source, self._kept, self._terms = source, kept, terms
        self._source_lang, self._target_lang = _language(source_lang), _language(target_lang)
        self._translates = self._source_lang is None or self._source_lang != self._target_lang
        self._chunks, self._placeholders = source.split(), placeholders_of(source)

    def faults(self, translation: str) -> list[Fault]:
        """What is probably wrong, by the checks that are quick enough for every line."""
        return [fault for fault in self._found(translation, is_thorough=False) if fault.is_sure]

    def suspects(self, translation: str) -> list[Fault]:
        """What all checks find. Much is not sure, such as any word that the source has too."""
        return list(self._found(translation, is_thorough=True))

    def counts(self, translation: str) -> Counter[Kind]:
        """How many suspects it has of each kind. Fewer is better."""
        return Counter(fault.kind for fault in self.suspects(translation))

    def is_no_worse(self, candidate: str, than: str) -> bool:
        """Whether a candidate has no more suspects of any kind than the other translation."""
        return candidate == than or self.counts(candidate) <= self.counts(than)

    def translated(self, translation: str) -> tuple[str, str]:
        """Both texts, with spaces in the place of what the model did not have to translate."""
        targets = (any_form(target, self._target_lang) for _, target in self._terms)
        return self._translated_source, self._translated(translation, targets)

    def _found(self, text: str, *, is_thorough: bool) -> Iterator[Fault]:
        """Most lines pass a cheap test, and so never reach the check that stands behind it."""
        source, chunks, placeholders = self._source, text.split(), placeholders_of(text)
        if placeholders or self._placeholders or self._kept:
            yield from self._changed_spans(text, placeholders)
        if is_thorough or _DIGIT.search(source) or _DIGIT.search(text):
            yield from changed_numbers(
                Numbers(_blanked(source, self._placeholders), self._source_lang, is_thorough),
                Numbers(_blanked(text, placeholders), self._target_lang, is_thorough),
            )
        if UNKNOWN in text and text.count(UNKNOWN) > source.count(UNKNOWN):
            found = (word for word in _WITH_UNKNOWN.finditer(text) if word[0] not in source)
            yield from (Fault.at("unknown_character", text, word.span()) for word in found)
        yield from self._missing_terms(text) if self._terms else ()

        repeats = Loops(source).spans(text, clauses=True)
        yield from (Fault.at("repetition", text, span) for span in repeats)
        if self._translates and (is_thorough or self._may_copy(text, chunks)):
            yield from self._wording(text, is_thorough=is_thorough)

    def _may_copy(self, text: str, chunks: list[str]) -> bool:
        if not wording.is_latin(text) and (
            not wording.is_latin(self._source) or _LATIN_WORD.search(text)
        ):
            return True
        if len(chunks) <= _SHORT_LINE:
            return len(set(chunks).intersection(self._chunks)) >= max(len(chunks) // 2, 1)
        shared = set(itertools.pairwise(chunks)).intersection(itertools.pairwise(self._chunks))
        return len(shared) > 3 or any(a.islower() and b.islower() for a, b in shared)

    def _wording(self, text: str, *, is_thorough: bool) -> Iterator[Fault]:
        source, prose = map(prose_of, self.translated(text))
        found = [*wording.copied_runs(source, prose)] or [*wording.foreign_words(source, prose)]
        if is_thorough:
            found += wording.shared_words(source, prose, self._source_lang)
            found += wording.lost_names(source, text, self._source_lang, in_source=True)
            found += wording.lost_names(prose, self._source, self._target_lang, in_source=False)
        for fault in found:  # A run of words may enclose what was blanked out.
            yield fault._replace(
                text=(self._source if fault.in_source else text)[fault.start : fault.stop]
            )

    def _changed_spans(self, text: str, placeholders: list[Placeholder]) -> Iterator[Fault]:
        source = self._source
        yield from changed_placeholders(source, self._placeholders, text, placeholders)
        for span in dict.fromkeys(self._kept):
            if span not in text and (start := source.find(span)) >= 0 and not placeholders_of(span):
                yield Fault.at("placeholder", source, (start, start + len(span)), in_source=True)

    def _missing_terms(self, text: str) -> Iterator[Fault]:
        for words, target in dict.fromkeys(self._terms):
            if not holds_any_form(text, target, self._target_lang):
                start = max(self._source.find(words), 0)
                yield Fault("missing_term", start, start + len(words), words, in_source=True)

    @cached_property
    def _translated_source(self) -> str:
        return self._translated(self._source, (whole_words(words) for words, _ in self._terms))

    def _translated(self, text: str, terms: Iterable[str]) -> str:
        spans = [each[:2] for each in placeholders_of(text)]
        spans += (found.span() for found in _COMMAND.finditer(text)) if "-" in text else ()
        spans += (span for kept in set(self._kept) for span in _occurrences(kept, text))
        for pattern in set(terms):
            spans += (term.span() for term in regex.finditer(pattern, text, regex.IGNORECASE))
        return _blanked(text, spans)


def _language(code: str | None) -> str | None:
    """The language alone, as `pt` is of `pt-BR`."""
    return None if code is None or code == "und" else code.replace("_", "-").partition("-")[0]


def _occurrences(span: str, text: str) -> Iterator[tuple[int, int]]:
    """Where a text has a span, unless that is within a longer word."""
    start = text.find(span) if span else -1
    while start >= 0:
        stop = start + len(span)
        edges = text[max(start - 1, 0) : start + 1], text[stop - 1 : stop + 1]
        if not any(len(edge) == 2 and all(map(is_spaced_letter, edge)) for edge in edges):
            yield start, stop
        start = text.find(span, stop)


def _blanked(text: str, spans: Sequence[tuple[int, int] | Placeholder]) -> str:
    if not spans:
        return text
    characters = list(text)
    for start, stop in (span[:2] for span in spans):
        characters[start:stop] = " " * (stop - start)
    return "".join(characters)
