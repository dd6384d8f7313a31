"""Pair up quotation marks and brackets, and find those that lack a partner."""

import re
from collections.abc import Sequence

from jaxdebias.text.edits import Edit
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import INNER_MARK

_CLOSERS = {"(": ")）", "[": "]", "（": "）)", "「": "」", "『": "』", "«": "»", "»": "«", "‹": "›"}
_CLOSERS |= {"“": "”", "„": "“”", '"': '"', "‘": "’", "‚": "‘’", "'": "'"}
_DOUBLE = '«»“”„"'
_SINGLE = "'‘’‚"
_FAMILIES = ("()（）", "[]", f"{_DOUBLE}「」『』‹›")
"""Marks of one family may translate each other. Single quotes, often apostrophes, are in none."""
_ALL = re.escape("".join(_FAMILIES))
_MARK = lazy_regex(
    rf"{INNER_MARK}(*SKIP)(*FAIL)|[{_ALL}]|(?<!\w)[{_SINGLE}]|[{_SINGLE}](?!\w)"  # No apostrophes.
)
_ANY = re.compile(f"[{_ALL}]")
_SIMPLY_PAIRED = re.compile(r'(?:\(\)|\[\]|«»|“”|„“|""|「」|（）)*+')
_STANDS_ALONE = lazy_regex(r"""(?<=\d)["”)]|(?<=(?:^| )\p{L}|[:;]-?)[()]""")
"""Marks that need no partner: inches, a list item's `1)` or `a)`, and a smiley."""


def pairs(text: str) -> dict[int, int]:
    """A map from the position of each opening mark to that of its closing mark.

    >>> pairs('''"It's (so)," he said. (No''')
    {6: 9, 0: 11}
    """
    waiting, partners = dict[str, list[int]](), {}
    for found in _MARK.finditer(text):
        mark, at = found[0], found.start()
        before, after = text[at - 1 : at], text[at + 1 : at + 2]
        is_straight = mark in "\"'"
        may_close = not (is_straight and before.isspace() and after.isalnum())
        openers = [each for key, each in waiting.items() if each and mark in _CLOSERS[key]]
        if openers and may_close:
            partners[max(openers, key=lambda each: each[-1]).pop()] = at
        elif mark in _CLOSERS and not (is_straight and (before.isalnum() or not after.strip())):
            waiting.setdefault(mark, []).append(at)
    return partners


def has_marks(text: str) -> bool:
    return bool(_ANY.search(text))


def _unpaired(text: str) -> list[int]:
    paired = {at for pair in pairs(text).items() for at in pair}
    marks = (found.start() for found in _MARK.finditer(text) if found[0] not in _SINGLE)
    return [at for at in marks if at not in paired]


def lone_marks(output: str, source: str) -> list[int]:
    """The positions of the output's unpaired marks, of a family that the source has in pairs."""
    if not has_marks(source):
        return []
    if _SIMPLY_PAIRED.fullmatch("".join(_ANY.findall(output))) or _unpaired(source):
        return []
    own = "".join(family for family in _FAMILIES if not set(family).isdisjoint(source))
    lone = [at for at in _unpaired(output) if output[at] in own]
    quotes = [at for at in lone if output[at] in _DOUBLE]
    # Languages pair these marks in many ways, but none closes a guillemet with a straight one.
    if len(quotes) % 2 == 0 and "".join(output[at] for at in quotes) != '«"':
        lone = [at for at in lone if at not in quotes]
    return [at for at in lone if not _STANDS_ALONE.match(output, at)]


def closing(output: str, source: str, lone: Sequence[int]) -> Edit | None:
    """The edit that closes an opening mark, where the source leaves no doubt about the place.

    Elsewhere a lone mark may be right, since a quotation may run over several sentences.
    """
    marks, first = "".join(output[at] for at in lone), lone[0]
    space = " " if output[first + 1 : first + 2].isspace() else ""
    if marks == '«"':
        return Edit(lone[1], lone[1] + 1, "»" if output[lone[1] - 1].isspace() else f"{space}»")
    # A straight mark within a sentence may as well be the end of a quotation.
    if marks not in _CLOSERS or marks == "»" or (marks == '"' and first):
        return None
    own = [found.start() for found in _ANY.finditer(source)]
    if len(own) != 2 or len(_ANY.findall(output)) > 1 or (own[0] == 0) != (first == 0):
        return None
    partner = own[1]
    if partner >= len(source) - 2:
        end = len(output) - 1 if output[-1] == source[-1] == "." else len(output)
    elif "," in source[partner - 1 : partner + 2] and source.count(",") == output.count(","):
        commas = [at for at, character in enumerate(output) if character == ","]
        end = commas[source.count(",", 0, partner + 2) - 1]
    else:
        return None
    is_quoted = any(map(str.isalnum, output[first:end]))
    return Edit(end, end, space + _CLOSERS[marks][0]) if is_quoted else None
