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


def identified(text: str) -> str | None:
    """The language of a text, unless it is too short or too mixed to tell."""
    language, probability = _identifier().classify(text[:_SAMPLE_CHARACTERS])
    return language_of(language) if probability >= _MIN_PROBABILITY else None


def unsupported(*languages: str | None) -> tuple[str, ...]:
    """The given languages that the default encoder lacks."""
    return tuple(code for code in dict.fromkeys(languages) if code and code not in _SUPPORTED)


def is_foreign(word: str, source_lang: str | None, target_lang: str | None) -> bool:
    """Whether the source language's dictionary has a word, and the target language's lacks it."""
    from simplemma import is_known
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return (
        source_lang in SUPPORTED_LANGUAGES
        and target_lang in SUPPORTED_LANGUAGES
        and not is_known(word, target_lang, low_memory=True)
        and is_known(word, source_lang, low_memory=True)
    )


@cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([c for c in identifier.labels if len(c) == 2 and c not in _RARE])
    return identifier
