"""A sentence in capitals is read in ordinary case, and its translation is put in capitals again."""

import unicodedata
from collections.abc import Container

import regex

from jaxdebias.text.spelling import Alphabet
from jaxdebias.text.words import WORD, words_of

_DOTTED = ("tr", "az", "tt", "crh")
"""These languages have the pairs `İ i` and `I ı`."""
_WORD = regex.compile(rf"(?<!\w['’]){WORD}|(?P<ending>{WORD})")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\u0308?)\u0301")
_LONGEST_ACRONYM = 5


def is_in_capitals(readable: str, source: str) -> bool:
    """Whether most letters are capitals and none is small. Up to three may be an acronym."""
    if not readable.isupper():
        return False
    capitals = sum(map(str.isupper, readable))
    return capitals > 3 and capitals >= 4 * len(regex.findall(r"\p{Lo}", source))


def in_ordinary_case(
    text: str, alphabet: Alphabet, language: str | None, acronyms: Container[str] = ()
) -> str:
    """Each word in the case in which the vocabulary knows it best, but for the `acronyms`.

    So `CHINA` gives `China`, and `UK` stays. The text keeps its length, and its spans their places.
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
    """The words that lose their capitals, though the vocabulary has them so too, as it has `US`.

    Those that are commonest in small letters come last.
    """
    kept = set(words_of(in_ordinary_case(text, alphabet, language)))
    short = (word for word in dict.fromkeys(words_of(text)) if 1 < len(word) <= _LONGEST_ACRONYM)
    known = [word for word in short if word not in kept and alphabet.rarity(word)[0] == 1]
    return sorted(known, key=lambda word: alphabet.rarity(word.lower()), reverse=True)


def in_capitals(text: str, language: str | None, *, is_initial: bool = False) -> str:
    """As the language writes them. Greek keeps an accent only on a word's initial capital.

    >>> in_capitals("bilgi", "tr"), in_capitals("Ελλάδα", "el") == "ΕΛΛΑΔΑ"
    ('BİLGİ', True)
    """
    if language in _DOTTED:
        text = text.replace("i", "İ")
    if language == "el" and not is_initial:
        bare = _GREEK_ACCENT.sub("", unicodedata.normalize("NFD", text))
        text = unicodedata.normalize("NFC", bare)
    return text.title() if is_initial else text.upper()
