"""Find the numbers of a translation that differ from its source's by more than their notation."""

import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

_NUMBER = regex.compile(
    r"(?:\d{1,3}+(?:[ \u00a0\u202f\u2009'’]\d{3}(?!\d))++|\d++)(?:[.,:/٫٬]\d++)*+"
)
_SCALE = regex.compile(
    r"\s?(?:[万萬億亿千百兆만억조천]|(?:k|m|bn|mn|mio|mrd|mld|md|тыс|млн|млрд)\b|"
    r"mil(?!es?\b|li[mglst])|bil|tril|thousand|tausend|lakh|crore|тысяч|милли|трилли|लाख|करोड|ලක්ෂ)",
    regex.IGNORECASE,
)
_AFTERNOON = regex.compile(r"\s?(?:p\.?\s?m\b|o['’]clock)", regex.IGNORECASE)
_MOST_DIGITS = 100
"""Longer runs are compared as they are written."""


class _Number(NamedTuple):
    span: tuple[int, int]
    values: set[object]
    """All that it may mean as a whole. `1,500` is 1500 in English and 1.5 in German."""
    fields: list[set[object]]
    """The same for each run of its digits, since a date or a time may be rearranged."""
    is_scaled: bool
    """A word such as `million` follows it."""


def changed_numbers(source: str, translation: str) -> Iterator[tuple[int, int]]:
    """The spans of numbers that the source lacks, if one of the source's is missing too.

    One side alone proves nothing, since the other may spell its number out.

    >>> list(changed_numbers("1,500.5 kg at 3 pm", "1 500,5 kg à 15 h"))
    []
    >>> list(changed_numbers("It has 35 rooms.", "Il a 3,5 chambres."))
    [(5, 8)]
    """
    ours, theirs = list(_numbers(source)), list(_numbers(translation))
    if _unexplained(ours, theirs):
        yield from (number.span for number in _unexplained(theirs, ours))


def _unexplained(numbers: list[_Number], others: list[_Number]) -> list[_Number]:
    whole = {value for other in others for value in other.values}
    fields = {value for other in others for field in other.fields for value in field}
    digits = {_significant(value) for value in whole}
    scaled = {_significant(value) for other in others if other.is_scaled for value in other.values}
    return [
        number
        for number in numbers
        if not number.values & whole
        and not all(field & fields or field == {0} for field in number.fields)
        and not {*map(_significant, number.values)} & (digits if number.is_scaled else scaled)
    ]


def _numbers(text: str) -> Iterator[_Number]:
    for found in _NUMBER.finditer(text):
        plain = "".join(str(unicodedata.decimal(c, c)) for c in found[0])
        plain = regex.sub(r"[\s'’٬]", "", plain).replace("٫", ".")
        if len(plain) > _MOST_DIGITS:
            yield _Number(found.span(), {plain}, [{plain}], False)
            continue
        fields = [_field_values(int(run)) for run in regex.findall(r"\d+", found[0])]
        if _AFTERNOON.match(text, found.end()):
            fields[0] |= {int(regex.split(r"\D", plain)[0]) + 12}
        yield _Number(found.span(), _values(plain), fields, bool(_SCALE.match(text, found.end())))


def _field_values(number: int) -> set[object]:
    """A year may lose its century, as in `the 80s` and `2013-14`."""
    return {number, number % 100} if 1800 <= number < 2100 else {number}


def _values(plain: str) -> set[object]:
    """What a number comes to, with a point for decimals and with a comma."""
    values: set[object] = set()
    for point, group in (".,", ",."):
        grouped = rf"\d{{1,3}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}"
        if regex.fullmatch(rf"(?:{grouped}|\d+)(?:\{point}\d+)?", plain):
            values.add(Decimal(plain.replace(group, "").replace(point, ".")))
    return values


def _significant(value: object) -> str:
    return str(value).replace(".", "").strip("0")
