"""Compare the quantities of two texts. Where that cannot be done, nothing is sure."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from jaxdebias.checks.cldr import ALL_UNITS, Unit, number_words
from jaxdebias.checks.faults import Fault
from jaxdebias.checks.quantities import Quantity, Value, quantities, spelled_quantities

_ROMAN = re.compile(r"\b[IVX]{2,5}|\b[VX](?:e|ème)?\b")
_NAME_BEFORE = re.compile(r"[A-Za-z]-?$")
"""As in `W3C` and `Covid-19`."""
_CENTURIES = (1800, 1900, 2000)
_ROUNDING = 0.1
"""A converted quantity may be off by this share."""
_MOST_COMPARED = 20
"""A quantity is compared with this many others, so that time stays linear."""


class Numbers:
    """The numbers of one text."""

    def __init__(self, text: str, language: str | None, reads_words: bool = False) -> None:
        self.text, self.words = text, number_words(language)
        self.all = quantities(text, self.words)
        self._by_value: dict[Value, list[Quantity]] = defaultdict(list)
        for each in self.all:
            for value in each.values:
                self._by_value[value].append(each)
        if reads_words:
            self.all += spelled_quantities(text, self.words)

    def lacks(self, wanted: Quantity, its: "Numbers") -> bool:
        """Whether this text has a quantity of the other text neither in digits nor in words."""
        same = [each for v in wanted.values for each in self._by_value.get(v, ())[:_MOST_COMPARED]]
        if any(_may_be_equal(wanted, each, its, self) for each in same):
            return False
        if any(_converts(wanted, each) for each in self.all[:_MOST_COMPARED]):
            return False
        # Its sign or its unit differs, or the place of a digit, as in 3.05 and 3.5.
        if same or (wanted.written and tuple(wanted.fields) in self._decimals):
            return True
        if wanted.is_spelled and not self.words.can_spell:
            return False
        fields = wanted.fields or [int(value) for value in wanted.values if _is_small(value)]
        is_rearranged = fields and all(self._has_field(each, its) for each in fields)
        return not (is_rearranged or self._spells(wanted))

    def _spells(self, wanted: Quantity) -> bool:
        numbers = {int(v) for v in wanted.values | wanted.written if not isinstance(v, str)}
        return any(self.words.spells(self.prose, each) for each in numbers if each < 10**13)

    def may_hide(self, wanted: Quantity) -> bool:
        """Whether this text may have a quantity in a way that we cannot read."""
        if not self.words.can_spell or not wanted.written or wanted.is_spelled:
            return True
        least = min(wanted.written)  # An article, a dual or `both` may stand for the least.
        return least < 3 or (least <= 30 and self._has_roman_numeral)

    def _has_field(self, number: int, its: "Numbers") -> bool:
        """A year may lose its century, and an hour of the afternoon gains twelve."""
        return (
            number in self._fields
            or (number < 100 and any(century + number in self._fields for century in _CENTURIES))
            or (1800 <= number < 2100 and number % 100 in self._fields)
            or (number <= 12 and number + 12 in self._fields and its.is_afternoon)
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
        spans = [(each.start, each.stop) for each in self.all if not each.is_spelled]
        edges = [0, *itertools.chain.from_iterable(spans), len(self.text)]
        return " ".join(
            self.text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)
        ).lower()

    @cached_property
    def is_afternoon(self) -> bool:
        return self.words.says_afternoon(self.text)


def changed_numbers(source: Numbers, translation: Numbers) -> Iterator[Fault]:
    """The translation's numbers that the source lacks, or else the source's that it lacks.

    >>> def changed(source, translation):
    ...     numbers = Numbers(source, "en"), Numbers(translation, "fr")
    ...     return [each.text for each in changed_numbers(*numbers)]
    >>> changed("1,500.5 kg at 3 pm", "1 500,5 kg à 15 h"), changed("12 days", "douze jours")
    ([], [])
    >>> changed("It has 35 rooms.", "Il a 3,5 chambres."), changed("40 feet", "40 mètres")
    (['3,5'], ['40 mètres'])
    """
    missing = [each for each in source.all if translation.lacks(each, source)]
    extra = [each for each in translation.all if source.lacks(each, translation)]
    own, other = (translation, source) if extra else (source, translation)
    for each in extra or missing:
        fault = Fault.at("number", own.text, (each.start, each.stop), in_source=not extra)
        if missing and extra:
            yield fault
        elif not each.is_spelled:
            is_in_name = _NAME_BEFORE.search(own.text, max(each.start - 2, 0), each.start)
            yield fault.unsure() if is_in_name or other.may_hide(each) else fault
    # Any further number that is lost counts when two translations are compared.
    for each in missing[len(extra) :] if extra else ():
        yield Fault.at("number", source.text, (each.start, each.stop), in_source=True).unsure()


def _is_small(value: Value) -> bool:
    return not isinstance(value, str) and value < 2100 and value == int(value)


def _may_be_equal(one: Quantity, other: Quantity, ones: Numbers, others: Numbers) -> bool:
    """Whether two numbers of the same value agree in their signs and units too."""
    if one.is_negative != other.is_negative:
        unsigned, at = (others, other.start) if one.is_negative else (ones, one.start)
        has_dash = any(dash in unsigned.text[max(at - 2, 0) : at] for dash in "-−–—")
        if unsigned.words.can_spell and not (
            has_dash or unsigned.words.says_negative(unsigned.prose)
        ):
            return False
    pairs = [(a, b) for a in one.units for b in other.units if a.dimension == b.dimension]
    return not pairs or any(abs(a.size - b.size) <= _ROUNDING * b.size for a, b in pairs)


def _converts(one: Quantity, other: Quantity) -> bool:
    """Whether they are about the same amount in different units. One unit may have gone unread."""
    if not (one.units or one.range_units):
        one, other = other, one
    return any(
        abs(mine - theirs) <= _ROUNDING * max(abs(mine), abs(theirs))
        for a in one.units or one.range_units
        for b in other.units or (b for b in ALL_UNITS if _is_metric(a) != _is_metric(b))
        if a.dimension == b.dimension and abs(a.size - b.size) > _ROUNDING * b.size
        for mine in _amounts(one, a)
        for theirs in _amounts(other, b)
    )


def _is_metric(unit: Unit) -> bool:
    return unit.dimension == "duration" or f"{unit.size:e}".startswith("1.000")


def _amounts(quantity: Quantity, unit: Unit) -> list[float]:
    sign = -1 if quantity.is_negative else 1
    values = (value for value in quantity.values if not isinstance(value, str))
    return [(sign * float(value) - unit.zero) * unit.size for value in values]
