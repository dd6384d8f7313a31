"""One quick test for plain prose, which then skips every parser of markup."""

import re
import unicodedata

from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import UNSPACED

_WORD = r"(?:[A-Z]++[a-z]*+(?:[A-Z][a-z]++)?+|[a-z]++)"
_NUMBER = r"\d{1,6}+(?:,\d{3})*+(?:[.:,]\d++)?+(?:(?<!\d{5})(?!x)[a-z]{1,2}+)?+"
_DOLLAR = r"(?:\$(?=\d[\d.,]?\d|\d [bm]illion))"
_CHUNK = (
    rf"[(\"']?+(?:(?:[A-Z]\.){{2,}}+(?:-{_WORD})?+|(?:{_WORD}|{_DOLLAR}?+{_NUMBER})"
    rf"(?:[-'/](?:{_WORD}|{_NUMBER}))*+(?:(?<=\d)%)?+)[\"')]?+[.,;:!?]?+[\"')]?+[.,]?+"
)
_PROSE = re.compile(
    rf"(?!\d++[.)])(?!.*\$.*\$){_CHUNK}(?: (?:[-&] )?+{_CHUNK})*+"
    rf"|(?:(?:{_WORD}|{_NUMBER})?+(?:(?<=\w) )?+\x01[\x01\"]*+(?: (?=\w))?+)++",
    re.ASCII,
)
"""Words and numbers with single spaces and ordinary punctuation, or text in an unspaced script."""
_WITHOUT_SPACES = lazy_regex(rf"[{UNSPACED}。，、！？；：（）「」《》]")
_LETTERS = {"Lu": "Z", "Ll": "z", "Lo": "z", "Mn": "z", "Mc": "z"}
_MARKS = {"“”„«»‘¿¡": '"', "–—": "-", "’": "'", "।،؟": ",", "€£": "", "ℹ\ufe0e\ufe0f\x01": "\0"}


class _Likeness(dict[int, str]):
    """A table for `str.translate` that maps a character to an ASCII one that is parsed alike."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        like = character if code < 128 else _LETTERS.get(unicodedata.category(character), "\0")
        self[code] = "\x01" if _WITHOUT_SPACES.match(character) else like
        return self[code]


_LIKENESS = _Likeness({ord(mark): like for marks, like in _MARKS.items() for mark in marks})


def is_plain_prose(text: str) -> bool:
    """Whether a text surely holds no markup. Of English news, 96% of lines pass.

    >>> is_plain_prose('"It costs $25," said the U.S. firm.'), is_plain_prose("Open a.txt now.")
    (True, False)
    """
    return bool(_PROSE.fullmatch(text if text.isascii() else text.translate(_LIKENESS)))
