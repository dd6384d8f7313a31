"""Tokens and phrases as bytes, which is how the search matches required and forbidden phrases."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import UInt8

from jaxdebias.runtime.shapes import pad_rows
from jaxdebias.search.requests import Phrase
from jaxdebias.text.words import is_spaced_letter
from jaxdebias.tokenization.vocabulary import Vocabulary

_UNKNOWN = b"\xff"
"""The spelling of the unknown token. It counts as a letter that no other token has."""
_MARK = re.compile(r"[^\w\x00-\x7f\u0300-\u0dff\udc80-\udcff]")
"""Punctuation and symbols outside ASCII. Accents, vowel signs and stray bytes do not match."""


@cache
def spellings(vocabulary: Vocabulary, size: int) -> UInt8[np.ndarray, "token byte"]:
    """Each token's bytes, as phrases are matched on them."""
    special = dict.fromkeys(vocabulary.specials.values(), b" ")
    special[vocabulary.specials.get("<unk>", -1)] = _UNKNOWN
    rows = [list(special.get(t) or _folded(vocabulary.written(t))) for t in range(size)]
    return pad_rows(rows, (size, max(map(len, rows))), np.uint8)


def phrase_of(vocabulary: Vocabulary, text: str, *, required: bool) -> Phrase:
    """Spell a phrase for the search. If it is not `required`, it is forbidden.

    The result also says which tokens to propose. They come from tokenising the phrase inside a
    sentence, at the start of one, and after an apostrophe.
    """

    def tokens_after(lead: str, text: str) -> list[int]:
        head, whole = vocabulary.encode(lead.strip()), vocabulary.encode(lead + text)
        return whole[len(head) :] if whole[: len(head)] == head else []

    def spelled(tokens: Sequence[int]) -> bytes:
        unknown = vocabulary.specials.get("<unk>")
        parts = (_UNKNOWN if t == unknown else _folded(vocabulary.written(t)) for t in tokens)
        return b"".join(parts).lstrip()

    usual = tokens_after("a ", text) or vocabulary.encode(text)
    spelling, next_tokens = spelled(usual), dict[int, int]()
    capital, joined = vocabulary.encode(text[0].upper() + text[1:]), tokens_after("l'", text)
    capital = capital if spelled(capital) == spelling and text.islower() else usual
    for tokens in (capital, joined, usual):  # Where they differ, the last one counts.
        if spelled(tokens) == spelling:
            first = 0 if tokens is joined else 1
            next_tokens |= {len(spelled(tokens[:i])): tokens[i] for i in range(first, len(tokens))}
    left, right = is_spaced_letter(text[0]), is_spaced_letter(text[-1])
    firsts = capital[0], usual[0]
    return Phrase(spelling, (left, right), firsts, tuple(next_tokens.items()), required)


def _folded(written: bytes) -> bytes:
    """Put letters in lower case, and write ' for any mark outside ASCII, so that it ends a word.

    The bytes of a character that the token holds only in part stay as they are.
    """
    text = re.sub(r"[\0\n]", " ", written.decode(errors="surrogateescape").lower())
    return _MARK.sub("'", text).encode(errors="surrogateescape")
