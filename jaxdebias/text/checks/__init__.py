"""The checks on a source and its translation. They need no model.

They decide whether an aid's candidate may replace the plain translation, they make a result's
notices, and the review adds its encoder to them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from jaxdebias.text.checks import wording
from jaxdebias.text.checks.faults import Fault, Kind
from jaxdebias.text.checks.numbers import changed_numbers
from jaxdebias.text.inflection import any_form
from jaxdebias.text.spelling import UNKNOWN

__all__ = ["Checks", "Fault", "Kind"]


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
        self._source, self._target_lang, self._kept, self._terms = source, target_lang, kept, terms

    def faults(self, translation: str) -> list[Fault]:
        """What is probably wrong with a translation, and is worth telling the user."""
        return [fault for fault in self.suspects(translation) if fault.is_sure]

    def suspects(self, translation: str) -> list[Fault]:
        """The faults, and also what is only suspect, such as any word that the source has too."""
        return list(self._suspects(translation))

    def counts(self, translation: str) -> Counter[Kind]:
        """How many suspects it has of each kind. Fewer is better."""
        return Counter(fault.kind for fault in self.suspects(translation))

    def is_no_worse(self, candidate: str, than: str) -> bool:
        """Whether a candidate has no more suspects of any kind than the other translation."""
        return candidate == than or self.counts(candidate) <= self.counts(than)

    def _suspects(self, text: str) -> Iterator[Fault]:
        source = self._source
        found: dict[Kind, Iterator[tuple[int, int]]] = {
            "untranslated": wording.untranslated(source, text),
            "repetition": wording.repetitions(source, text),
            "number": changed_numbers(source, text),
        }
        for kind, spans in found.items():
            yield from (Fault(kind, start, stop, text[start:stop]) for start, stop in spans)
        meant = " ".join([*self._kept, *(target for _, target in self._terms)]).lower()
        shared = set(regex.findall(r"\p{L}{3,}", source.lower()))
        for word in regex.finditer(r"\p{L}{3,}", text):
            if word[0].lower() in shared and word[0].lower() not in meant:
                yield Fault("untranslated", *word.span(), word[0], is_sure=False)
        for span in self._kept:
            if text.count(span) < source.count(span):
                yield Fault("placeholder", (at := source.find(span)), at + len(span), span, True)
        if text.count(UNKNOWN) > source.count(UNKNOWN):
            yield Fault("unknown_character", (at := text.find(UNKNOWN)), at + 1, UNKNOWN)
        for words, target in self._terms:
            if not regex.search(any_form(target, self._target_lang), text, regex.IGNORECASE):
                at = max(source.find(words), 0)
                yield Fault("missing_term", at, at + len(words), words, True)
