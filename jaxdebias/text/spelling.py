"""What a model's tokenizer can spell, and how to get around what it cannot."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import regex

from jaxdebias.text.patterns import lazy_regex

UNKNOWN = "\ufffd"
"""The character that stands for the model's unknown token in a text."""
UNKNOWN_WORD = lazy_regex(rf"(?<![\w{UNKNOWN}])\w*+{UNKNOWN}[\w{UNKNOWN}]*+")

_LIGATURES = {"œ": "oe", "æ": "ae", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
_SAME_VALUE = re.compile("<(compat|wide|narrow|small|noBreak|initial|medial|final|isolated)>")
"""Kinds of Unicode's compatibility forms that mean what their plain form does, as ﬁ means fi."""
_LETTERS = {
    "fr": "àéêçœâîôèïûùëüÿæ",
    "de": "äöüß",
    "ro": "îășțâşţ",
    "es": "óíáéñúü",
    "pt": "ãçáéíóêõúâàô",
    "it": "èàùòéì",
}
"""Each language's letters beyond ASCII. Those that most often begin a word come first."""
_OTHER_LETTERS = "éáíóúäöüåñçčšžřěłąęćńśźżőűãõøæ"


class Alphabet:
    """The characters that a tokenizer keeps, found by encoding and decoding each."""

    def __init__(
        self,
        encode: Callable[[str], list[int]],
        decode: Callable[[Sequence[int]], str],
        unknown_token: int | None,
    ) -> None:
        self._encode, self._decode, self._unknown = encode, decode, unknown_token
        self._kept: set[str] = set()
        self.keeps = cache(self._keeps)
        self.rarity = lru_cache(4096)(self._rarity)

    def lost(self, text: str) -> set[str]:
        """The characters of the text that the tokenizer drops or changes."""
        if self._kept.issuperset(text):
            return set()
        doubtful = set(text) - self._kept
        self._kept.update(filter(self.keeps, doubtful))
        return doubtful - self._kept

    def respell(self, text: str) -> str | None:
        """The nearest text that survives, such as `ça` for `Ça`, if there is one."""
        spellings = {ord(character): self._nearest(character) for character in self.lost(text)}
        return None if None in spellings.values() else text.translate(spellings)

    def _rarity(self, word: str) -> tuple[int, int]:
        """How many tokens spell a word, and its token's id if one does. Common words sort first."""
        tokens = self._encode(f"1 {word}")[len(self._encode("1")) :]
        return len(tokens), tokens[0] if len(tokens) == 1 else 0

    def _keeps(self, character: str) -> bool:
        """Whether the character, or one of the same value, survives the tokenizer."""
        kind = unicodedata.category(character)
        if character.isspace() or kind == "Cf":  # Such as a joiner or a soft hyphen.
            return True
        if self._unknown in (tokens := self._encode(character)):
            return False
        is_variant = _SAME_VALUE.match(unicodedata.decomposition(character))
        if kind[0] == "P" or character == "´" or (is_variant and kind not in ("No", "Nl", "So")):
            return bool(self._decode(tokens))  # The tokenizer may normalise these.
        return self._decode(tokens) == character

    def _nearest(self, letter: str) -> str | None:
        bare = _LIGATURES.get(letter.lower()) or unicodedata.normalize("NFD", letter)[0]
        forms = (letter.lower(), bare.capitalize() if letter.isupper() else bare, bare.lower())
        return next((f for f in forms if letter.isalpha() and all(map(self.keeps, f))), None)


class Guess(NamedTuple):
    word: str
    readable: str
    """The nearest spelling that the model can write."""


def guesses(
    word: str, begins_sentence: bool, alphabet: Alphabet, language: str | None, source: str
) -> list[Guess]:
    """The words that a word with unknown tokens may be.

    A single guess is certain. Otherwise the last is the word without its unknown letter, as a
    baseline, since the token may stand for no letter. Of two guesses that the model would spell
    alike, only the likelier is returned.
    """
    pattern = re.escape(word).replace(UNKNOWN, "(.{1,3}?)")
    alike = list(regex.finditer(rf"(?<!\w){pattern}(?!\w)", source)) if word.strip(UNKNOWN) else []
    if copied := next((each[0] for each in alike if all(map(alphabet.lost, each.groups()))), None):
        return [Guess(copied, copied)]
    before, _, after = word.partition(UNKNOWN)
    letters = _LETTERS.get(language or "", _OTHER_LETTERS)
    if not (before or after):  # The French À and the Italian È are words on their own.
        initial = letters[0].upper()
        is_word = language in ("fr", "it") and alphabet.lost(initial)
        return [Guess(initial, letters[0])] if is_word else []
    if before.isupper() and (len(before) > 1 or after.isupper()):
        letters = letters.upper()
    elif not before:
        letters = letters.upper() if begins_sentence else letters + letters.upper()
    found = [
        Guess(f"{before}{letter}{after}", f"{before}{nearest.lower()}{after}")
        for letter in letters
        if not alphabet.keeps(letter) and (nearest := alphabet.respell(letter))
    ]
    # Within a name, the model may have put an accent on the source's letter.
    found += [Guess(each[0], each[0]) for each in alike[:1] if before]
    found = list({guess.readable: guess for guess in reversed(found)}.values())
    return [*found, Guess(word, before + after)] if found and UNKNOWN not in after else []
