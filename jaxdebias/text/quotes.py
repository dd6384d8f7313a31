"""Quotation marks and brackets, which must come in pairs."""

import re
from collections.abc import Iterator

import regex

from jaxdebias.text.edits import Edit, deletion
from jaxdebias.text.words import INNER_MARK

_CLOSERS = {"(": ")）", "[": "]", "（": "）)", "「": "」", "『": "』", "«": "»", "»": "«", "‹": "›"}
_CLOSERS |= {"“": "”", "„": "“”", '"': '"', "‘": "’", "‚": "‘’", "'": "'"}
_DOUBLE = '«»“”„"'
_SINGLE = "'‘’‚"
_FAMILIES = ("()（）", "[]", f"{_DOUBLE}「」『』‹›")
"""A translation may use any mark of a family for another. Single quotes may be apostrophes."""
_ALL = re.escape("".join(_FAMILIES))
_MARK = regex.compile(
    rf"{INNER_MARK}(*SKIP)(*FAIL)|[{_ALL}]|(?<!\w)[{_SINGLE}]|[{_SINGLE}](?!\w)"  # No apostrophes.
)
_ANY = re.compile(f"[{_ALL}]")
_SIMPLY_PAIRED = re.compile(r'(?:\(\)|\[\]|«»|“”|„“|""|「」|（）)*+')
_STANDS_ALONE = regex.compile(r"""(?<=\d)["”)]|(?<=(?:^| )\p{L}|[:;]-?)[()]""")
"""Inches, the number or letter of an item, and a smiley."""


def pairs(text: str) -> dict[int, int]:
    """The position of each closing mark, by that of its opening mark.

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


def balancing(output: str, source: str) -> Iterator[Edit]:
    """Give each lone mark of a translation its partner, or else take it out.

    That is done only to marks that the source has too, if all of the source's are in pairs.
    """
    if _SIMPLY_PAIRED.fullmatch("".join(_ANY.findall(output))) or _unpaired(source):
        return
    own = "".join(family for family in _FAMILIES if not set(family).isdisjoint(source))
    lone = [at for at in _unpaired(output) if output[at] in own]
    quotes = [at for at in lone if output[at] in _DOUBLE]
    for first, second in zip(quotes[::2], quotes[1::2], strict=False):
        # Languages pair these marks in many ways, but none closes a guillemet with another kind.
        lone = [at for at in lone if at not in (first, second)]
        if output[first] == "«" and output[second] not in "«»":
            is_spaced = output[first + 1].isspace() and not output[second - 1].isspace()
            yield Edit(second, second + 1, " " * is_spaced + "»")
    for at in (at for at in lone if not _STANDS_ALONE.match(output, at)):
        opens = output[at] in _CLOSERS and output[at] != "»" and at == lone[-1]
        end = _last_closing(output, source) if opens else 0
        if any(map(str.isalnum, output[at:end])):
            yield Edit(end, end, " " * output[at + 1].isspace() + _CLOSERS[output[at]][0])
        else:
            yield deletion(output, at, at + 1)


def _last_closing(output: str, source: str) -> int:
    """Where the source's last closing mark belongs: at the end, at a comma, or else nowhere (0)."""
    closing = max(pairs(source).values(), default=0)
    if closing >= len(source) - 2:
        return len(output) - (output[-1] == source[-1] == ".")
    if "," not in source[closing - 1 : closing + 2]:
        return 0
    commas = (found.start() for found in regex.finditer(",(?= )", output))
    return min(commas, key=lambda at: abs(at / len(output) - closing / len(source)), default=0)
