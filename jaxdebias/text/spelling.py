"""What a model's tokenizer can spell, and how to get around what it cannot."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

import regex

from jaxdebias.text.words import (  # noqa: F401
    SPACED_LETTER,
    UNSPACED,
    holds,
    is_spaced_letter,
    is_unspaced,
    whole_words,
)

UNKNOWN = "\ufffd"
"""Stands in a text for the model's unknown token."""

_LIGATURES = {"œ": "oe", "æ": "ae", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
_SAME_VALUE = (
    "<compat>",
    "<wide>",
    "<narrow>",
    "<small>",
    "<noBreak>",
    "<initial>",
    "<medial>",
    "<final>",
    "<isolated>",
)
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
        self.mend = cache(self._mend)

    def lost(self, text: str) -> set[str]:
        doubtful = set(text) - self._kept
        self._kept.update(filter(self.keeps, doubtful))
        return doubtful - self._kept

    def respell(self, text: str) -> str | None:
        """The nearest text that survives, such as `ça` for `Ça`, if there is one."""
        spellings = {ord(character): self._nearest(character) for character in self.lost(text)}
        return None if None in spellings.values() else text.translate(spellings)

    def _keeps(self, character: str) -> bool:
        """Whether the character, or one of the same value, survives the tokenizer."""
        kind = unicodedata.category(character)
        if character.isspace() or kind == "Cf":  # Such as a joiner or a soft hyphen.
            return True
        if self._unknown in (tokens := self._encode(character)):
            return False
        returned, is_plain_form = (
            self._decode(tokens),
            unicodedata.decomposition(character).startswith(_SAME_VALUE),
        )
        is_harmless = (
            kind[0] == "P" or character == "´" or (is_plain_form and kind not in ("No", "Nl", "So"))
        )
        return returned == character or (bool(returned) and is_harmless)

    def _nearest(self, letter: str) -> str | None:
        bare = _LIGATURES.get(letter.lower()) or unicodedata.normalize("NFD", letter)[0]
        forms = (letter.lower(), bare.capitalize() if letter.isupper() else bare, bare.lower())
        return next((f for f in forms if letter.isalpha() and all(map(self.keeps, f))), None)

    def _mend(self, word: str, language: str | None, begins_sentence: bool) -> str | None:
        """Guess the one unknown letter of a word, from the words that the vocabulary has.

        For example, `?tes` becomes `Êtes`, because `êtes` is a piece.
        """
        before, _, after = word.partition(UNKNOWN)
        if UNKNOWN in after:
            return None
        letters = _LETTERS.get(language or "", _OTHER_LETTERS)
        may_be_capital = not before or before.isupper()
        if not before and not after:  # The French À and the Italian È are words on their own.
            letters = letters[:1] if language in ("fr", "it") else ""
        cases = [letters.upper() * may_be_capital, letters * (not begins_sentence)]
        candidates = "".join(cases if begins_sentence or before.isupper() else cases[::-1])
        sizes = {
            letter: self._pieces(f"{before}{nearest.lower()}{after}")
            for letter in candidates
            if not self.keeps(letter) and (nearest := self._nearest(letter))
        }
        best = min(sizes, key=sizes.__getitem__, default=None)
        # The letter must join a piece with its neighbours, and not merely stand between two.
        apart = self._pieces(f"{before}7{after}")
        is_known = best is not None and (sizes[best] < apart or not (before or after))
        return f"{before}{best}{after}" if is_known else None

    def _pieces(self, word: str) -> int:
        """How many pieces spell the word, not counting one that only marks its start."""
        return sum(bool(self._decode([token])) for token in self._encode(word))


def mend_words(text: str, alphabet: Alphabet, language: str | None, source: str) -> str:
    """Fill in unknown tokens: from a source word that differs only there, or else by spelling."""

    def mended(found: re.Match[str]) -> str:
        pattern = re.escape(found[0]).replace(UNKNOWN, "(.{1,3}?)")
        if found[0].strip(UNKNOWN):
            for copied in re.finditer(rf"(?<!\w){pattern}(?!\w)", source):
                if all(map(alphabet.lost, copied.groups())):
                    return copied[0]
        begins = not regex.match(r"(?r)\w[^.!?:«\"“|–—-]*", text[: found.start()])
        # A lone letter is a guess that only a word after it supports.
        if found[0] == UNKNOWN and not (begins or re.match(r" [^\W\d]", text[found.end() :])):
            return found[0]
        return alphabet.mend(found[0], language, begins) or found[0]

    return re.sub(rf"(?<!\w)\w*+{UNKNOWN}[\w{UNKNOWN}]*", mended, text)
