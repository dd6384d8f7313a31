"""Read the numbers of a text as quantities: each with its sign, its scale and its unit."""

import dataclasses
import math
import re
from collections.abc import Iterator
from decimal import Decimal

from jaxdebias.checks.cldr import Meaning, NumberWords, Unit
from jaxdebias.text.patterns import lazy_re
from jaxdebias.text.words import find_words, with_ascii_digits

_NUMBER = re.compile(
    r"\d(?:\d{0,2}+(?:[ \u00a0\u202f\u2009'’]\d{3}(?!\d))++|\d*+)(?:[.,:/٫٬．]\d++)*+"
)
_GROUP_MARKS = re.compile(r"[\s'’٬]")
_MINUS = lazy_re(r"(?:^|(?<=[^\d\s%°]\s)|(?<=[(\[=:：\u3000-\u9fff]))[-−–－][$€£]?$")
_NEXT_LETTER = re.compile(r"[\s-]?([^\W\d])")
_GROUPED = {
    point: re.compile(rf"(?:[1-9]\d{{0,2}}(?:\{mark}\d{{2,3}})*\{mark}\d{{3}}|\d+)(?:\{point}\d+)?")
    for point, mark in (".,", ",.")
}
_PHONE_GAP = re.compile(r"\)?[\s.-]?\(?")
_MOST_DIGITS = 100
"""Longer runs are compared as they are written."""
_MOST_GROUPS = 8
"""The most groups in one telephone number, or in one number such as `1億2000万`."""
_RANGE_GAP = 9
"""The most characters between the two ends of a range."""
_BUDDHIST_ERA = 543
"""Thai counts its years from this much earlier."""

Value = Decimal | int | str


@dataclasses.dataclass
class Quantity:
    start: int
    stop: int
    digits: str
    """The number as it is written, but in ASCII and without its scale."""
    written: set[Decimal]
    """What those digits may mean. `1,500` is 1500 in English and 1.5 in German."""
    values: set[Value]
    """Every value that it may have, with its scale applied."""
    fields: list[int]
    """Each run of its digits, if it may be a date, a time or a list, which can be rearranged."""
    scales: list[int] = dataclasses.field(default_factory=list)
    units: frozenset[Unit] = frozenset()
    range_units: frozenset[Unit] = frozenset()
    """The units of the next number, which this one may share, as in `2 to 4 inches`."""
    is_negative: bool = False
    is_spelled: bool = False


def quantities(text: str, words: NumberWords) -> list[Quantity]:
    """The quantities of a text that are written with digits.

    >>> [int(max(each.values)) for each in quantities("1,500, or perhaps 2億", NumberWords(None))]
    [1500, 200000000]
    """
    found = [_read(match, words) for match in _NUMBER.finditer(text)]
    if len(found) > 1:
        _join_neighbours(found, text)
    return found


def outline(text: str, words: NumberWords) -> list[tuple[str, bool, frozenset[Unit]]] | None:
    """The sorted digits, signs and units of a text's numbers, or None if any number has a scale.

    This is far cheaper than `quantities`. Two texts with the same outline have the same numbers.
    """
    found = []
    for number in _NUMBER.finditer(text):
        meaning, _ = words.after_number(text, number.end()) or (Meaning(), 0)
        if meaning.scale:
            return None
        found.append((number[0], bool(_minus_before(text, number.start())), meaning.units))
    return sorted(found, key=lambda each: each[0])


def _minus_before(text: str, start: int) -> re.Match[str] | None:
    return _MINUS.search(text, max(start - 2, 0), start)


def spelled_quantities(text: str, words: NumberWords) -> Iterator[Quantity]:
    """The small numbers that are written as one word."""
    for word in find_words(text):
        if len(word[0]) > 2 and (number := words.cardinals.get(word[0].lower())):
            yield Quantity(*word.span(), "", {Decimal(number)}, {number}, [], is_spelled=True)


def _read(match: re.Match[str], words: NumberWords) -> Quantity:
    text, (start, stop), digits = match.string, match.span(), match[0]
    if not digits.isascii():
        digits = with_ascii_digits(digits).replace("٫", ".").replace("．", ".")
    if len(digits) > _MOST_DIGITS:
        return Quantity(start, stop, digits, set(), {digits}, [])
    if digits.isdigit():
        written, fields = {Decimal(digits)}, []
    else:
        written, fields = set(_readings(_GROUP_MARKS.sub("", digits), words)), _fields(digits)
    own = Quantity(start, stop, digits, written, {*written} or {digits}, fields)
    _read_suffix(own, text, words)
    if len(fields) > 2:
        own.values |= _telephone([own])
    if sign := _minus_before(text, start):
        own.start, own.is_negative = sign.start(), True
    if len(digits) == 4 and digits.startswith(("24", "25")) and digits.isdigit():
        own.values.add(int(digits) - _BUDDHIST_ERA)
    return own


def _readings(digits: str, words: NumberWords) -> Iterator[Decimal]:
    """The digits' values with either decimal mark. `2,000` is 2 only where that is a comma."""
    for point, mark in (".,", ",."):
        is_unlikely = digits.endswith("0") and _GROUPED[mark].fullmatch(digits) and point in digits
        if _GROUPED[point].fullmatch(digits) and (not is_unlikely or point == words.decimal_mark):
            yield Decimal(digits.replace(mark, "").replace(point, "."))


def _fields(digits: str) -> list[int]:
    """The runs of digits of a possible date or time, without the minutes of `10:00`."""
    runs = re.findall(r"\d+", digits)
    is_fraction = digits.startswith(("0.", "0,"))
    return [] if "000" in runs or is_fraction else [int(run) for run in runs if run != "00"]


def _read_suffix(own: Quantity, text: str, words: NumberWords) -> None:
    """Read the scales and the unit that follow a number, as in `3 thousand million tonnes`."""
    is_ambiguous = False
    while len(own.scales) < 3 and (found := words.after_number(text, own.stop)):
        meaning, stop = found
        word, own.units, own.stop = text[own.stop : stop].strip(), meaning.units, stop
        if not meaning.scale or (own.scales and meaning.scale <= own.scales[-1]):
            break
        is_ambiguous = bool(meaning.units) or len(word) <= 2
        own.scales.append(meaning.scale)
    if own.scales:
        scaled = {value * math.prod(own.scales) for value in own.written}
        own.values = {*scaled, *own.written} if is_ambiguous else {*scaled}
        own.fields = []
    elif not own.units and (following := _NEXT_LETTER.match(text, own.stop)):
        scales = _unlisted_scales(following[1].lower(), words)
        own.values |= {value * scale for value in own.written for scale in scales}


def _unlisted_scales(initial: str, words: NumberWords) -> tuple[int, ...]:
    """The scales for which an unknown word may stand, as `mln` and Hindi's `मिलियन` do."""
    is_latin = initial < "\u0250"
    if words.is_known:
        return (10**6, 10**9, 10**12) if initial in "mbt" or not is_latin else ()
    if is_latin:
        return (10**3, 10**6, 10**9, 10**12) if initial in "mbt" else (10**5, 10**6, 10**7)
    return tuple(10**power for power in (3, 4, 5, 6, 7, 9, 12))


def _join_neighbours(found: list[Quantity], text: str) -> None:
    """Add the values that neighbours have together: `4万8500`, `01 99 00 12`, `5 to 7 million`."""
    for first, own in enumerate(found):
        group = [own]
        for following in found[first + 1 : first + _MOST_GROUPS]:
            if not _PHONE_GAP.fullmatch(text, group[-1].stop, following.start):
                break
            group.append(following)
            whole = {_total(group)} if own.scales else _telephone(group)
            for each in group:
                each.values |= whole
    for own, following in zip(found[-2::-1], found[::-1], strict=False):
        if not own.scales and following.start - own.stop <= _RANGE_GAP:
            own.values |= {value * math.prod(following.scales) for value in own.written}
            own.range_units = following.units


def _total(group: list[Quantity]) -> Decimal:
    """The value of a number such as `3千5百万`. A scale multiplies the smaller parts before it."""
    parts: list[Decimal] = []
    for each in group:
        parts.append(max(each.written, default=Decimal(0)))
        for scale in each.scales:
            value = parts.pop()
            while parts and parts[-1] < scale:
                value += parts.pop()
            parts.append(value * scale)
    return sum(parts, Decimal(0))


def _telephone(group: list[Quantity]) -> set[Decimal]:
    """The group's digits as one number, if there are as many as in a telephone number."""
    digits = re.sub(r"\D", "", "".join(each.digits for each in group))
    return {Decimal(digits)} if 7 <= len(digits) <= 20 else set()
