"""The checks on a source and its translation. They need no model.

They decide whether an aid's candidate may replace the plain translation, and they make a result's
notices. The review adds its encoder to them.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property

import regex

from jaxdebias.checks import wording
from jaxdebias.checks.copies import prose_of
from jaxdebias.checks.faults import Fault, Kind
from jaxdebias.checks.loops import Loops
from jaxdebias.checks.numbers import changed_numbers
from jaxdebias.checks.placeholders import changed_placeholders, placeholders_of
from jaxdebias.text.inflection import any_form, holds_any_form
from jaxdebias.text.patterns import lazy_re
from jaxdebias.text.spelling import UNKNOWN
from jaxdebias.text.words import is_spaced_letter, whole_words

__all__ = ["Checks", "Fault", "Kind"]

_DIGIT = re.compile(r"\d")
_COMMAND = lazy_re(
    r"(?<![\w-])(?:[a-z][a-z\d-]{0,20}+ ){0,2}(?<= )(?:\[?--[a-z][\w-]++|\[?-[a-z]{1,3}\b|\[<)"
)
"""A command-line option, and the words before it that may name its program."""
_WITH_UNKNOWN = lazy_re(rf"\w{{0,40}}{UNKNOWN}[\w{UNKNOWN}]*")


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
        self._placeholders = placeholders_of(source)

    def faults(self, translation: str) -> list[Fault]:
        """The probable errors, by the checks that are quick enough for every line."""
        return [fault for fault in self._find(translation, is_thorough=False) if fault.is_sure]

    def suspects(self, translation: str) -> list[Fault]:
        """All findings, including unsure ones such as a word that the source has too."""
        return list(self._find(translation, is_thorough=True))

    def counts(self, translation: str) -> Counter[Kind]:
        """How many suspects of each kind a translation has. Fewer is better."""
        return Counter(fault.kind for fault in self.suspects(translation))

    def is_no_worse(self, candidate: str, than: str) -> bool:
        """Whether a candidate has no more suspects of any kind than the other translation."""
        return candidate == than or self.counts(candidate) <= self.counts(than)

    def translated(self, translation: str) -> tuple[str, str]:
        """Both texts, with spaces in the place of what the model did not have to translate."""
        targets = (any_form(target, self._target_lang) for _, target in self._terms)
        return self._translated_source, self._translated(translation, targets)

    def _find(self, text: str, *, is_thorough: bool) -> Iterator[Fault]:
        """Run the checks. A cheap test stands before each, so that most lines skip it."""
        source, placeholders = self._source, placeholders_of(text)
        if placeholders or self._placeholders:
            yield from changed_placeholders(source, self._placeholders, text, placeholders)
        for span in dict.fromkeys(self._kept):
            if span not in text and (start := source.find(span)) >= 0 and not placeholders_of(span):
                yield Fault.at("placeholder", source, (start, start + len(span)), in_source=True)
        if is_thorough or _DIGIT.search(source) or _DIGIT.search(text):
            texts = _blanked(source, self._placeholders), _blanked(text, placeholders)
            yield from changed_numbers(*texts, self._source_lang, self._target_lang, is_thorough)
        if UNKNOWN in text and text.count(UNKNOWN) > source.count(UNKNOWN):
            found = (word for word in _WITH_UNKNOWN.finditer(text) if word[0] not in source)
            yield from (Fault.at("unknown_character", text, word.span()) for word in found)
        for words, target in dict.fromkeys(self._terms):
            if not holds_any_form(text, target, self._target_lang):
                start = max(source.find(words), 0)
                yield Fault("missing_term", start, start + len(words), words, in_source=True)
        for repeat in Loops(source).spans(text, clauses=True):
            yield Fault.at("repetition", text, repeat)
        translates = self._source_lang is None or self._source_lang != self._target_lang
        if translates and (is_thorough or wording.may_be_untranslated(source, text)):
            yield from self._wording(text, is_thorough=is_thorough)

    def _wording(self, text: str, *, is_thorough: bool) -> Iterator[Fault]:
        source, prose = map(prose_of, self.translated(text))
        found = [*wording.copied_runs(source, prose)] or [*wording.foreign_words(source, prose)]
        if is_thorough:
            found += wording.shared_words(source, prose, self._source_lang)
            found += wording.lost_names(source, text, self._source_lang, in_source=True)
            found += wording.lost_names(prose, self._source, self._target_lang, in_source=False)
        for fault in found:  # A run of words may enclose what was blanked out.
            original = self._source if fault.in_source else text
            yield fault._replace(text=original[fault.start : fault.stop])

    @cached_property
    def _translated_source(self) -> str:
        return self._translated(self._source, (whole_words(words) for words, _ in self._terms))

    def _translated(self, text: str, terms: Iterable[str]) -> str:
        spans = list(placeholders_of(text))
        if "-" in text:
            spans += (found.span() for found in _COMMAND.finditer(text))
        spans += (span for kept in set(self._kept) for span in _occurrences(kept, text))
        for pattern in set(terms):
            spans += (term.span() for term in regex.finditer(pattern, text, regex.IGNORECASE))
        return _blanked(text, spans)


@cache
def _language(code: str | None) -> str | None:
    """The language without its region or script: `pt` for `pt-BR`."""
    return None if code is None or code == "und" else code.replace("_", "-").partition("-")[0]


def _occurrences(span: str, text: str) -> Iterator[tuple[int, int]]:
    """The ranges at which a text has a span, except within a longer word."""
    start = text.find(span) if span else -1
    while start >= 0:
        stop = start + len(span)
        edges = text[max(start - 1, 0) : start + 1], text[stop - 1 : stop + 1]
        if not any(len(edge) == 2 and all(map(is_spaced_letter, edge)) for edge in edges):
            yield start, stop
        start = text.find(span, stop)


def _blanked(text: str, spans: Collection[tuple[int, int]]) -> str:
    """The text with spaces in these ranges, so that offsets still hold."""
    if not spans:
        return text
    characters = list(text)
    for start, stop in spans:
        characters[start:stop] = " " * (stop - start)
    return "".join(characters)
