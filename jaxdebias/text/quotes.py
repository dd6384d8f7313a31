"""Quotation marks and brackets, which must come in pairs."""

from collections.abc import Iterator
from functools import lru_cache

import regex

from jaxdebias.text.edits import Edit, deletion

_CLOSERS = {"(": ")", "[": "]", "（": "）", "「": "」", "『": "』", "«": "»", "»": "«", "‹": "›"}
_CLOSERS |= {"“": "”", "„": "“”", '"': '"', "‘": "’", "‚": "‘’", "'": "'"}
_DOUBLE = '«»“”„"'
_SINGLE = "'‘’‚"
_MARK = regex.compile(
    rf"[()\[\]（）「」『』‹›{_DOUBLE}]|(?<!\w)[{_SINGLE}]|[{_SINGLE}](?!\w)"  # No apostrophes.
)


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


def _unpaired(text: str) -> list[int]:
    """A single quote does not count, since it may be an apostrophe."""
    paired = {at for pair in pairs(text).items() for at in pair}
    marks = (found.start() for found in _MARK.finditer(text) if found[0] not in _SINGLE)
    return [at for at in marks if at not in paired]


@lru_cache(256)  # It is asked again for each hypothesis of a source.
def has_only_pairs(text: str) -> bool:
    """Whether the text has such marks, and each has its partner."""
    return bool(pairs(text)) and not _unpaired(text)


def balancing(output: str, source: str) -> Iterator[Edit]:
    """Give each lone mark of a translation its partner, or else take it out."""
    lone = _unpaired(output)
    quotes = [at for at in lone if output[at] in _DOUBLE]
    for first, second in zip(quotes[::2], quotes[1::2], strict=False):
        lone = [at for at in lone if at not in (first, second)]
        if (closer := _CLOSERS.get(output[first], output[first])[0]) != output[second]:
            is_spaced = output[first + 1].isspace() and not output[second - 1].isspace()
            yield Edit(second, second + 1, " " * is_spaced + closer)
    for at in lone:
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
