"""What a word is, in any script.

A word is a run of letters, digits and combining marks. Where a script puts no spaces between words,
each character is a word, and its `size` says how much of a spaced word it is worth. Nothing here
needs a dictionary, a language or letter case.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

import regex

from jaxdebias.text.patterns import lazy_re, lazy_regex

_Item = TypeVar("_Item", bound=Hashable)

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
"""For a character class: the scripts that put no spaces between words."""
SPACED_LETTER = rf"(?:(?![{UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d])"
"""A pattern for a letter, accent or digit of any other script."""
INNER_MARK = r"""(?:(?<=\d)[.,](?=\d)|(?<=\p{Hebrew})["״“”](?=\p{Hebrew}(?!\p{L})))"""
"""A pattern for a mark that is part of a word: in `3.5`, or in a Hebrew acronym."""
WORD = rf"(?=[\p{{L}}\p{{N}}])(?:(?:{SPACED_LETTER}|{INNER_MARK})++|.\p{{M}}*+)"
"""A pattern for a word. An apostrophe or a hyphen stands between two words."""
UNIT = rf"{WORD}|(?=\S)\X"
"""A pattern for a word, or for one mark, sign or emoji."""

_WORD, _UNIT = lazy_regex(WORD), lazy_regex(UNIT)
_UNSPACED, _SPACED_LETTER = lazy_regex(f"[{UNSPACED}]"), lazy_regex(SPACED_LETTER)
_HAN = lazy_regex(r"\p{Han}")

# On Latin, Greek and Cyrillic without combining marks, `re` finds the same, five times as fast.
_NEEDS_REGEX = lazy_re(r"[^\x00-\u02ff\u0370-\u0482\u048a-\u052f\u2010-\u2027\u202f-\u205f€]")
_SIMPLE = r"[^\W_]++(?:(?<=\d)[.,](?=\d)[^\W_]++)*+"
_SIMPLE_WORD, _SIMPLE_UNIT = re.compile(_SIMPLE), re.compile(rf"{_SIMPLE}|\S")


def words_of(text: str) -> list[str]:
    """The words, as they are written.

    >>> words_of("L'été à 3,5 km"), words_of("नमस्ते दुनिया।"), words_of("去Paris了。")
    (['L', 'été', 'à', '3,5', 'km'], ['नमस्ते', 'दुनिया'], ['去', 'Paris', '了'])
    """
    return (_SIMPLE_WORD if _is_simple(text) else _WORD).findall(text)


def units_of(text: str) -> list[str]:
    """The words and the marks, in lower case."""
    text = text.lower()
    return (_SIMPLE_UNIT if _is_simple(text) else _UNIT).findall(text)


def find_words(text: str) -> Iterator[regex.Match[str]]:
    return _WORD.finditer(text)


def find_units(text: str) -> Iterator[regex.Match[str]]:
    return _UNIT.finditer(text)


def _is_simple(text: str) -> bool:
    return text.isascii() or not _NEEDS_REGEX.search(text)


@lru_cache(maxsize=16_384)
def size(word: str) -> float:
    """How many spaced words a word counts for.

    That is 1, except in scripts without spaces: a Chinese word has under two characters, and a
    Thai or kana word about three.
    """
    if not is_unspaced(word[0]):
        return 1.0
    return 0.6 if _HAN.match(word) else 0.3


def with_ascii_digits(text: str) -> str:
    """The text with the digits of every script in ASCII.

    >>> with_ascii_digits("২৩ km")
    '23 km'
    """
    return re.sub(r"[^\D0-9]", lambda found: str(unicodedata.decimal(found[0])), text)


def count_words(text: str) -> float:
    """The length of a text in spaced words, so that scripts can be compared.

    >>> count_words("It rains today."), round(count_words("今天下雨了。"), 1)
    (3.0, 3.0)
    """
    return float(sum(map(size, words_of(text))))


def is_ordinary(word: str) -> bool:
    """Whether a word is neither a number nor a name, as far as its spelling shows.

    In a script without capitals, a name looks like any other word.
    """
    return word[0].isalpha() and not word[0].isupper() and not any(map(str.isdigit, word))


def is_unspaced(character: str) -> bool:
    """Whether the character's script puts no spaces between words."""
    return bool(_UNSPACED.match(character))


def is_spaced_letter(character: str) -> bool:
    """Whether the character is a letter, accent or digit of a script with spaces between words."""
    return bool(_SPACED_LETTER.match(character))


def whole_words(phrase: str) -> str:
    """A `regex` pattern for a phrase as whole words, with any kind of apostrophe and spacing."""
    left = f"(?<!{SPACED_LETTER})" if is_spaced_letter(phrase[0]) else ""
    right = f"(?!{SPACED_LETTER})" if is_spaced_letter(phrase[-1]) else r"(?!\p{M})"
    body = r"\s+".join(re.sub("['’]", "['’]", re.escape(word)) for word in phrase.split())
    return f"{left}{body}{right}"


def holds(text: str, phrase: str) -> bool:
    """Whether a text has the phrase as whole words, in any letter case."""
    return bool(regex.search(whole_words(phrase), text, regex.IGNORECASE))


def ngrams(items: Sequence[_Item], length: int) -> list[tuple[_Item, ...]]:
    return list(zip(*[items[start:] for start in range(length)], strict=False))
