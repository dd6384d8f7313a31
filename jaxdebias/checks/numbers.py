"""Compare the quantities of two texts. A fault is unsure if the parser may have missed a number."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from jaxdebias.checks.cldr import ALL_UNITS, NumberWords, Unit, number_words
from jaxdebias.checks.faults import Fault
from jaxdebias.checks.quantities import Quantity, Value, outline, quantities, spelled_quantities
from jaxdebias.text.edits import Edit, apply

_ROMAN = re.compile(r"\b[IVX]{2,5}(?![A-Z])|\b[VX](?:e|ème)?\b")
_NAME_BEFORE = re.compile(r"[A-Za-z]-?$")
"""The letter before a number that is part of a name, as in `W3C` and `Covid-19`."""
_CENTURIES = (1800, 1900, 2000)
_ROUNDING = 0.1
"""A converted quantity may be off by this share."""
_MOST_COMPARED = 20
"""A quantity is compared with this many others, so that time stays linear."""


class Numbers:
    """The numbers of one text."""

    def __init__(self, text: str, words: NumberWords, reads_words: bool) -> None:
        self.text, self.words = text, words
        self.all = quantities(text, self.words)
        self._by_value: dict[Value, list[Quantity]] = defaultdict(list)
        for each in self.all:
            for value in each.values:
                self._by_value[value].append(each)
        if reads_words:
            self.all += spelled_quantities(text, self.words)

    def lacks(self, wanted: Quantity, other: "Numbers") -> bool:
        """Whether this text lacks a quantity of the `other` text, in digits and in words."""
        same = [each for v in wanted.values for each in self._by_value.get(v, ())[:_MOST_COMPARED]]
        if any(_may_be_equal(wanted, each, other, self) for each in same):
            return False
        if any(_converts(wanted, each) for each in self.all[:_MOST_COMPARED]):
            return False
        # The same value with another sign or unit, or the same digits as in 3.05 and 3.5.
        if same or (wanted.written and tuple(wanted.fields) in self._decimals):
            return True
        if wanted.is_spelled and not self.words.can_spell:
            return False
        fields = wanted.fields or [int(value) for value in wanted.values if _is_small(value)]
        is_rearranged = fields and all(self._has_field(each, other) for each in fields)
        return not (is_rearranged or self._spells(wanted))

    def _spells(self, wanted: Quantity) -> bool:
        numbers = {int(v) for v in wanted.values | wanted.written if not isinstance(v, str)}
        return any(self.words.spells(self.prose, each) for each in numbers if each < 10**13)

    def may_hide(self, wanted: Quantity) -> bool:
        """Whether this text may express `wanted` in a form that we cannot parse."""
        if not self.words.can_spell or not wanted.written or wanted.is_spelled:
            return True
        least = min(wanted.written)  # An article, a dual or `both` may stand for 1 or 2.
        return least < 3 or (least <= 30 and self._has_roman_numeral)

    def _has_field(self, number: int, other: "Numbers") -> bool:
        """Whether this text has one field of a date or a time. 1980 may be 80, and 3 pm be 15."""
        return (
            number in self._fields
            or (number < 100 and any(century + number in self._fields for century in _CENTURIES))
            or (1800 <= number < 2100 and number % 100 in self._fields)
            or (number <= 12 and number + 12 in self._fields and other.is_afternoon)
            or (12 < number <= 24 and number - 12 in self._fields and self.is_afternoon)
        )

    @cached_property
    def _fields(self) -> set[Value]:
        return {*self._by_value, *(field for each in self.all for field in each.fields)}

    @cached_property
    def _decimals(self) -> set[tuple[int, ...]]:
        return {tuple(each.fields) for each in self.all if each.written and len(each.fields) == 2}

    @cached_property
    def _has_roman_numeral(self) -> bool:
        return bool(_ROMAN.search(self.text))

    @cached_property
    def prose(self) -> str:
        """The text in lower case, without its digits and their scales and units."""
        blanks = (Edit(each.start, each.stop, " ") for each in self.all if not each.is_spelled)
        return apply(self.text, blanks).lower()

    @cached_property
    def is_afternoon(self) -> bool:
        return self.words.says_afternoon(self.text)


def changed_numbers(
    source: str, text: str, source_lang: str | None, target_lang: str | None, reads_words: bool
) -> Iterator[Fault]:
    """Yield the numbers that the translation added or changed, or else those that it dropped.

    With `reads_words`, small numbers that are spelled out are compared too.

    >>> def changed(source, translation):
    ...     return [each.text for each in changed_numbers(source, translation, "en", "fr", False)]
    >>> changed("1,500.5 kg at 3 pm", "1 500,5 kg à 15 h"), changed("12 days", "douze jours")
    ([], [])
    >>> changed("It has 35 rooms.", "Il a 3,5 chambres."), changed("40 feet", "40 mètres")
    (['3,5'], ['40 mètres'])
    """
    source_words, target_words = number_words(source_lang), number_words(target_lang)
    # Most translations write the same numbers in the same way, and need no closer look.
    written = None if reads_words else outline(source, source_words)
    if written is not None and written == outline(text, target_words):
        return
    in_source = Numbers(source, source_words, reads_words)
    in_target = Numbers(text, target_words, reads_words)
    missing = [each for each in in_source.all if in_target.lacks(each, in_source)]
    extra = [each for each in in_target.all if in_source.lacks(each, in_target)]
    own, other = (in_target, in_source) if extra else (in_source, in_target)
    for each in extra or missing:
        fault = Fault.at("number", own.text, (each.start, each.stop), in_source=not extra)
        if missing and extra:
            yield fault
        elif not each.is_spelled:
            is_in_name = _NAME_BEFORE.search(own.text, max(each.start - 2, 0), each.start)
            yield fault.unsure() if is_in_name or other.may_hide(each) else fault
    if extra:  # Further lost numbers are unsure, and count only in comparing two translations.
        for each in missing[len(extra) :]:
            yield Fault.at("number", source, (each.start, each.stop), in_source=True).unsure()


def _is_small(value: Value) -> bool:
    return not isinstance(value, str) and value < 2100 and value == int(value)


def _may_be_equal(one: Quantity, other: Quantity, text: Numbers, other_text: Numbers) -> bool:
    """Whether two numbers of the same value agree in their signs and units too."""
    if one.is_negative != other.is_negative:
        unsigned, at = (other_text, other.start) if one.is_negative else (text, one.start)
        has_dash = any(dash in unsigned.text[max(at - 2, 0) : at] for dash in "-−–—")
        if unsigned.words.can_spell and not (
            has_dash or unsigned.words.says_negative(unsigned.prose)
        ):
            return False
    pairs = [(a, b) for a in one.units for b in other.units if a.dimension == b.dimension]
    return not pairs or any(abs(a.size - b.size) <= _ROUNDING * b.size for a, b in pairs)


def _converts(one: Quantity, other: Quantity) -> bool:
    """Whether two quantities are about equal once converted. One may have no known unit."""
    if not (one.units or one.range_units):
        one, other = other, one
    return any(
        abs(mine - theirs) <= _ROUNDING * max(abs(mine), abs(theirs))
        for a in one.units or one.range_units
        for b in other.units or (b for b in ALL_UNITS if _is_metric(a) != _is_metric(b))
        if a.dimension == b.dimension and a.size != b.size
        for mine in _amounts(one, a)
        for theirs in _amounts(other, b)
    )


def _is_metric(unit: Unit) -> bool:
    """Metric units are powers of ten. Durations count too, as they have no imperial form."""
    return unit.dimension == "duration" or f"{unit.size:e}".startswith("1.000")


def _amounts(quantity: Quantity, unit: Unit) -> list[float]:
    sign = -1 if quantity.is_negative else 1
    values = (value for value in quantity.values if not isinstance(value, str))
    return [(sign * float(value) - unit.zero) * unit.size for value in values]
