"""Count the words that turn a sentence's meaning round."""

import regex

_WORDS = {
    "en": r"\b(?:not?|never|cannot|without|none|nor|neither|unable|fail(?:ed|s)?)\b|n['’]t\b",
    "de": r"\b(?:nicht|kein\w*|nie|niemals|ohne)\b",
    "fr": r"\b(?:pas|non|jamais|aucune?|sans|impossible)\b",
    "es": r"\b(?:no|nunca|sin|ning[uú]n\w*)\b",
    "it": r"\b(?:non|mai|senza|nessun\w*)\b",
    "pt": r"\b(?:não|nunca|sem|nenhuma?)\b",
    "ru": r"\b(?:не|нет|без|нельзя)\b",
    "zh": r"[不没沒无無未非勿]",
}


def negations(text: str, language: str | None) -> int:
    """It is 0 in a language for which we have no list.

    >>> negations("It doesn't work, and could not start.", "en")
    2
    """
    return len(regex.findall(_WORDS[language], text.lower())) if language in _WORDS else 0
