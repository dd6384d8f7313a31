"""A vocabulary as the search for phrases sees it."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import UInt8

from jaxdebias.runtime.shapes import pad_rows
from jaxdebias.search.requests import Phrase
from jaxdebias.text.spelling import is_unspaced
from jaxdebias.tokenization.vocabulary import Vocabulary

_ANY_NUMBER = 2**30


@cache
def spellings(vocabulary: Vocabulary, size: int) -> UInt8[np.ndarray, "token byte"]:
    """Each token's bytes, as phrases are matched on them."""
    special = dict.fromkeys(vocabulary.specials.values(), b" ")
    special[vocabulary.specials.get("<unk>", -1)] = b"\xff"  # Most likely a letter.
    rows = [list(special.get(token) or _folded(vocabulary.piece(token))) for token in range(size)]
    return pad_rows(rows, (size, max(map(len, rows))), np.uint8)


def phrase_of(
    vocabulary: Vocabulary,
    text: str,
    *,
    required: bool,
    once: bool = False,
    source: range = range(0),
) -> Phrase:
    """A phrase that is not `required` is forbidden."""

    def tokens_after(lead: str, text: str) -> list[int]:
        head, whole = vocabulary.encode(lead.strip()), vocabulary.encode(lead + text)
        return whole[len(head) :] if whole[: len(head)] == head else []

    def spelled(tokens: Sequence[int]) -> bytes:
        return b"".join(_folded(vocabulary.piece(token)) for token in tokens).lstrip()

    usual = tokens_after("a ", text) or vocabulary.encode(text)
    spelling, next_tokens = spelled(usual), dict[int, int]()
    capital, joined = vocabulary.encode(text[0].upper() + text[1:]), tokens_after("l'", text)
    capital = capital if spelled(capital) == spelling and text.islower() else usual
    for tokens in (capital, joined, usual):  # Where they differ, the last one counts.
        if spelled(tokens) == spelling:
            first = 0 if tokens is joined else 1
            next_tokens |= {len(spelled(tokens[:i])): tokens[i] for i in range(first, len(tokens))}
    left, right = (c.isalnum() and not is_unspaced(c) for c in (text[0], text[-1]))
    most = (1 if once else _ANY_NUMBER) if required else 0
    firsts = capital[0], usual[0]
    return Phrase(
        spelling, (left, right), firsts, tuple(next_tokens.items()), required, most, source
    )


def _folded(piece: str) -> bytes:
    """In lower case, with a space for the mark of a word's start, and ' for any other mark."""
    return re.sub(r"[^\w\x00-\x7f\u0300-\u0dff]", "'", re.sub("[▁ĠĊ]", " ", piece).lower()).encode()
