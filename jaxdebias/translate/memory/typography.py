"""Write numbers and no-break spaces as a memory's entry does. A model's tokens cannot."""

from collections.abc import Iterator, Sequence

import regex

from jaxdebias.lists.records import MemoryMatch

_NUMBER = regex.compile(r"\d++(?:[.,]\d++)*+")
_NO_BREAK = regex.compile(r"(?<=(\p{L}+|\S))[\u00a0\u202f](?=(\p{L}+|\S))")


def renumbered(entry: MemoryMatch, source: str) -> str:
    """The entry's target, with the new source's numbers in the places and forms of its own.

    >>> renumbered(MemoryMatch("5 of 1,200", "5 sur 1 200", 0.8), "12 of 7,350,000")
    '12 sur 7 350 000'
    """
    forms = {old: new for _, old, new in _numbers(entry, source)}
    return _replaced(entry.target, forms)


def written_like(entry: MemoryMatch, source: str, text: str, kept: Sequence[str]) -> str:
    """A translation of `source` in the entry's typography. The `kept` spans stay as they are.

    >>> entry = MemoryMatch("Rent: 1,200", "Loyer\\u00a0: 1.200", 0.8)
    >>> written_like(entry, "Fee: 1,350", "Frais : 1,350", [])
    'Frais\\xa0: 1.350'
    """
    skipped = "".join(f"{regex.escape(span)}(*SKIP)(*FAIL)|" for span in kept)
    text = _replaced(text, {number: new for number, _, new in _numbers(entry, source)}, skipped)
    for space in _NO_BREAK.finditer(entry.target):
        text = regex.sub(skipped + _space_between(space[1], space[2]), space[0], text)
    return text


def _numbers(entry: MemoryMatch, source: str) -> Iterator[tuple[str, str, str]]:
    """Each number of the source, the target's number in its place, and the first in that form."""
    old, new = _NUMBER.findall(entry.source), _NUMBER.findall(source)
    for ours, theirs in zip(new, old, strict=True) if len(set(old)) == len(old) == len(new) else ():
        pattern = r"(\W?)".join(regex.findall(r"\d+", theirs))
        if found := regex.search(rf"(?<!\d[.,]?){pattern}(?![.,]?\d)", entry.target):
            marks = dict(zip(regex.findall(r"\D", theirs), found.groups(), strict=True))
            is_known = set(regex.findall(r"\D", ours)) <= set(marks)
            yield ours, found[0], ours.translate(str.maketrans(marks)) if is_known else ours


def _replaced(text: str, numbers: dict[str, str], skipped: str = "") -> str:
    if not numbers:
        return text
    pattern = rf"{skipped}(?<!\d[.,]?)(?:{'|'.join(map(regex.escape, numbers))})(?![.,]?\d)"
    return regex.sub(pattern, lambda found: numbers[found[0]], text)


def _space_between(left: str, right: str) -> str:
    """A pattern for a space in such a place. Beside a mark, the other neighbour does not matter."""
    if left.isdigit() and right.isdigit():
        return r"(?<=\d) (?=\d{3}(?!\d))"
    before, after = (r"\d" if side.isdigit() else regex.escape(side) for side in (left, right))
    if not right.isalnum():
        return f" (?={after})"
    return rf"(?<={before}) (?={after})" if left.isalnum() else f"(?<={before}) "
