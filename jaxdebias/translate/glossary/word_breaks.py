"""Where words end in a script without spaces, by the dictionaries of ICU."""

import itertools

import regex

from jaxdebias.text.words import is_unspaced

_HAN = regex.compile(r"\p{Han}{2}")
_CONTEXT = 12
"""Characters on either side. No word is longer."""


def is_word_break(text: str, at: int) -> bool:
    """Whether no word runs across this place.

    A dictionary may prefer 东|京都 to 东京|都. So between Chinese characters, each side is also
    read with only one character of the other, which brings out any word that overlaps the place.

    >>> is_word_break("我去京都", 2), is_word_break("我去东京都", 3)
    (True, False)
    """
    if not (0 < at < len(text) and is_unspaced(text[at - 1]) and is_unspaced(text[at])):
        return True
    from icu4py.breakers import WordBreaker

    left, right = text[max(at - _CONTEXT, 0) : at], text[at : at + _CONTEXT]
    overlaps = [(left, right[0]), (left[-1], right)] if _HAN.match(left[-1] + right[0]) else []
    return all(
        len(before) in itertools.accumulate(map(len, WordBreaker(before + after, "und")))
        for before, after in [(left, right), *overlaps]
    )
