"""Change the case of a sentence in capitals for the model, and change its translation back."""

import unicodedata
from collections.abc import Container

import regex

from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.spelling import Alphabet
from jaxdebias.text.words import WORD, words_of

_DOTTED = ("tr", "az", "tt", "crh")
"""These languages have the pairs `İ i` and `I ı`."""
_WORD = lazy_regex(rf"(?<!\w['’]){WORD}|(?P<ending>{WORD})")
_GREEK_ACCENT = lazy_regex(r"(?<=\p{Greek}\u0308?)\u0301")
_LONGEST_ACRONYM = 5


def is_in_capitals(readable: str, source: str) -> bool:
    """Whether a sentence is in capitals. Three letters or fewer may just be an acronym."""
    if not readable.isupper():
        return False
    capitals = sum(map(str.isupper, readable))
    return capitals > 3 and capitals >= 4 * len(regex.findall(r"\p{Lo}", source))


def in_ordinary_case(
    text: str, alphabet: Alphabet, language: str | None, acronyms: Container[str] = ()
) -> str:
    """The text with each word but the `acronyms` in the case that the vocabulary knows best.

    So `CHINA` gives `China`, and `UK` stays. The length is unchanged, so spans keep their
    positions.
    """
    first = next((at for at, character in enumerate(text) if character.isalpha()), 0)

    def recased(found: regex.Match[str]) -> str:
        word = found[0]
        small = (word.replace("I", "ı") if language in _DOTTED else word).replace("İ", "i").lower()
        if word in acronyms or (word == "I" and language in ("en", None)) or not word.isupper():
            return word
        if found["ending"] and len(word) <= 2:  # As in `DON'T`.
            return small
        if len(word) == 1:
            is_initial = found.start() <= first or text.startswith(".", found.end())
            return word if is_initial else small
        forms = word[0] + small[1:], word
        return min(forms if found.start() <= first else (small, *forms), key=alphabet.rarity)

    return _WORD.sub(recased, text)


def possible_acronyms(text: str, alphabet: Alphabet, language: str | None) -> list[str]:
    """The short words that `in_ordinary_case` changes, but that may be acronyms, as `US` may.

    The vocabulary has each as one token in capitals. Those commonest in lower case come last.
    """
    kept = set(words_of(in_ordinary_case(text, alphabet, language)))
    short = (word for word in dict.fromkeys(words_of(text)) if 1 < len(word) <= _LONGEST_ACRONYM)
    known = [word for word in short if word not in kept and alphabet.rarity(word)[0] == 1]
    return sorted(known, key=lambda word: alphabet.rarity(word.lower()), reverse=True)


def in_capitals(text: str, language: str | None, *, is_initial: bool = False) -> str:
    """The text in capitals by its language's rules, or in title case if `is_initial`.

    Greek drops its accents, except on an initial capital.

    >>> in_capitals("bilgi", "tr"), in_capitals("Ελλάδα", "el") == "ΕΛΛΑΔΑ"
    ('BİLGİ', True)
    """
    if language in _DOTTED:
        text = text.replace("i", "İ")
    if language == "el" and not is_initial:
        bare = _GREEK_ACCENT.sub("", unicodedata.normalize("NFD", text))
        text = unicodedata.normalize("NFC", bare)
    return text.title() if is_initial else text.upper()
