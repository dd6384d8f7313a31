"""Detect the language of a text or a word, and say whether the encoder supports it."""

from functools import cache
from typing import TYPE_CHECKING

from jaxdebias.text.languages import language_of

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_SUPPORTED = frozenset(
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr "  # noqa: SIM905
    "ms my nb nl pl pt ro ru sk sl sq sr sv th tr uk ur vi zh".split()
) | {"bs", "nn", "no"}
"""The languages on the default encoder's model card, and three close relatives."""
_RARE = ("an", "la", "lb", "oc", "sa", "wa")
"""Short texts in common languages are often taken for these, and for those with longer codes."""
_MIN_PROBABILITY = 0.5
_SAMPLE_CHARACTERS = 1000
_COMMONER_IN_SOURCE = 1.4
"""On the Zipf scale, so 25 times as frequent. Chosen on the dev sets of NTREX and DEMETR."""


def identified(text: str) -> str | None:
    """The language of a text, unless it is too short or too mixed to tell."""
    language, probability = _identifier().classify(text[:_SAMPLE_CHARACTERS])
    return language_of(language) if probability >= _MIN_PROBABILITY else None


def unsupported(*languages: str | None) -> tuple[str, ...]:
    """The given languages that the default encoder lacks."""
    return tuple(code for code in dict.fromkeys(languages) if code and code not in _SUPPORTED)


def is_foreign(word: str, source_lang: str | None, target_lang: str | None) -> bool:
    """Whether a word belongs to the source language, and the target language has not borrowed it.

    The dictionaries lack many loan words, so its frequencies in the two must also differ widely.

    >>> is_foreign("waiter", "en", "fr"), is_foreign("tsunami", "en", "fr")
    (True, False)
    """
    from simplemma import is_known
    from wordfreq import zipf_frequency

    def frequency(language: str) -> float:
        return zipf_frequency(word, language, minimum=_rarest_listed()[language])

    return (
        source_lang in _rarest_listed()
        and target_lang in _rarest_listed()
        and not is_known(word, target_lang, low_memory=True)
        and is_known(word, source_lang, low_memory=True)
        and frequency(source_lang) - frequency(target_lang) >= _COMMONER_IN_SOURCE
    )


@cache
def _rarest_listed() -> dict[str, float]:
    """For each language that has a dictionary and frequencies: where those end, in Zipf units."""
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES
    from wordfreq import available_languages

    ends = dict.fromkeys(available_languages("small"), 3.0)
    ends |= dict.fromkeys(available_languages("large"), 1.0)
    return {language: end for language, end in ends.items() if language in SUPPORTED_LANGUAGES}


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([c for c in identifier.labels if len(c) == 2 and c not in _RARE])
    return identifier
