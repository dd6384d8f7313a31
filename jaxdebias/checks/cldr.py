"""The words that a language puts beside its numbers, from Unicode's CLDR.

Babel has its scales, units, months and times of day, and `unicode_rbnf` spells its numbers out.
Each is imported by the first line that needs it.
"""

import contextlib
import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxdebias.text.words import is_spaced_letter

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

_SIZES: dict[str, dict[str, float]] = {
    "length": {"millimeter": 0.001, "centimeter": 0.01, "meter": 1, "kilometer": 1000}
    | {"inch": 0.0254, "foot": 0.3048, "yard": 0.9144, "mile": 1609.344},
    "speed": {"kilometer-per-hour": 1000, "mile-per-hour": 1609.344},
    "area": {"square-meter": 1, "hectare": 1e4, "square-kilometer": 1e6}
    | {"square-foot": 0.0929, "acre": 4046.86, "square-mile": 2.59e6},
    "mass": {"microgram": 1e-6, "milligram": 0.001, "gram": 1, "kilogram": 1000, "tonne": 1e6}
    | {"ounce": 28.35, "pound": 453.6, "stone": 6350},
    "volume": {"milliliter": 0.001, "centiliter": 0.01, "liter": 1, "gallon": 3.785},
    "duration": {"millisecond": 0.001, "second": 1, "minute": 60, "hour": 3600, "day": 86_400}
    | {"week": 604_800, "month": 2.63e6, "year": 3.156e7},
    "digital": {"byte": 1, "kilobyte": 1e3, "megabyte": 1e6, "gigabyte": 1e9, "terabyte": 1e12},
}
"""The size of each of CLDR's common units, within its dimension."""
_COMMON_SCALES = {
    **dict.fromkeys("百백", 100),
    **dict.fromkeys("千천k", 1000),
    **dict.fromkeys("万萬만", 10**4),
    **dict.fromkeys("億亿억", 10**8),
    **dict.fromkeys("兆조", 10**12),
    "bn": 10**9,
}
"""Scales that are read in any language. CLDR lacks some of them."""
_ENDING = r"[^\W\d\u0e00-\U0010ffff]*+"
"""The rest of a word, in the alphabets that put spaces between words."""
_LONG_WORD = 4
"""A word of this many letters may take an ending, and is seldom an abbreviation of several."""


class Unit(NamedTuple):
    dimension: str
    size: float
    zero: float = 0
    """The reading that equals zero in the dimension's base unit."""


_CELSIUS, _FAHRENHEIT = Unit("temperature", 1), Unit("temperature", 5 / 9, zero=32)
_UNITS = {
    # A speed counts as its length, since `miles an hour` is read as `miles`.
    f"{dimension}-{name}": {Unit(dimension.replace("speed", "length"), size)}
    for dimension, sizes in _SIZES.items()
    for name, size in sizes.items()
} | {
    "temperature-celsius": {_CELSIUS},
    "temperature-fahrenheit": {_FAHRENHEIT},
    "angle-degree": {_CELSIUS, _FAHRENHEIT},
}
ALL_UNITS = frozenset[Unit]().union(*_UNITS.values())


class Meaning(NamedTuple):
    """What a word after a number may be. An `m` is a metre or a million."""

    scale: int | None = None
    units: frozenset[Unit] = frozenset()


class NumberWords:
    """The words for one language's numbers. There are almost none if CLDR lacks the language."""

    def __init__(self, language: str | None) -> None:
        self._language, self._locale = language, _locale(language) if language else None
        self.is_known = self._locale is not None

    def after_number(self, text: str, at: int) -> tuple[Meaning, int] | None:
        """The scale or unit that follows a number which ends at `at`, and where that ends."""
        pattern, meanings = self._vocabulary
        if found := pattern.match(text, at):
            return meanings.get(" ".join(found[1].lower().split()), Meaning()), found.end()
        return None

    @cached_property
    def decimal_mark(self) -> str | None:
        return self._locale.number_symbols["latn"]["decimal"] if self._locale else None

    @property
    def can_spell(self) -> bool:
        return self._speller is not None

    def spells(self, text: str, number: int) -> bool:
        """Whether a text in lower case may have a number in words, or as a month's name."""
        return any(stem in text for stem in _stems(self, number))

    @cached_property
    def cardinals(self) -> dict[str, int]:
        """The value of each one-word number up to ninety, except one, which is also an article."""
        numbers = [*range(2, 20), *range(20, 100, 10)]
        return {word: n for n in numbers for word in self.spellings(n, only_cardinals=True)}

    def says_negative(self, text: str) -> bool:
        """Whether a text has the word for minus, or that for zero, as in `below zero`."""
        return self.spells(text, 0) or any(word in text for word in self._minus)

    def says_afternoon(self, text: str) -> bool:
        return bool(self._afternoon.search(text))

    def spellings(self, number: int, *, only_cardinals: bool = False) -> Iterator[str]:
        from unicode_rbnf import FormatPurpose
        from unicode_rbnf.engine import RbnfError

        if self._speller is None:
            return
        for purpose in FormatPurpose.CARDINAL, FormatPurpose.ORDINAL:
            with contextlib.suppress(RbnfError, ValueError):  # It has no such rule.
                forms = self._speller.format_number(number, purpose).text_by_ruleset.values()
                yield from (form.lower().replace("\u200b", "") for form in forms)
            if only_cardinals:
                return
        for months in self._locale.months.values() if self._locale and 1 <= number <= 12 else ():
            yield from (months[width][number].lower() for width in ("wide", "abbreviated"))

    @cached_property
    def _speller(self) -> "RbnfEngine | None":
        from unicode_rbnf import RbnfEngine

        is_supported = self._language in RbnfEngine.get_supported_languages()
        return RbnfEngine.for_language(self._language) if self._language and is_supported else None

    @cached_property
    def _minus(self) -> set[str]:
        ones = set(self.spellings(1))
        return {each.removesuffix(one).strip() for each in self.spellings(-1) for one in ones}

    @cached_property
    def _afternoon(self) -> re.Pattern[str]:
        periods = self._locale.day_periods["format"].values() if self._locale else ()
        late = ("pm", "afternoon", "evening", "night")
        names = {name for each in periods for key, name in each.items() if key.startswith(late)}
        words = {max(name.split(), key=len) for name in names}
        patterns = [re.escape(word) for word in words if len(word) > 2 or not word.isascii()]
        return re.compile("|".join([r"(?<![a-z])p\.?\s?m\b|o['’]clock", *patterns]), re.IGNORECASE)

    @cached_property
    def _vocabulary(self) -> tuple[re.Pattern[str], dict[str, Meaning]]:
        meanings = {word: Meaning(scale) for word, scale in _COMMON_SCALES.items()}
        if self._locale:
            meanings |= {word: Meaning(scale) for word, scale in _scales(self._locale)}
            for word, units in _units(self._locale):
                known = meanings.get(word, Meaning())
                meanings[word] = known._replace(units=known.units | units)
        words = "|".join(map(_word_pattern, sorted(meanings, key=len, reverse=True)))
        return re.compile(rf"[\s多余餘여-]?((?i:{words})){_ENDING}"), meanings


number_words = cache(NumberWords)


def _locale(language: str) -> Any:
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(language)
    except (UnknownLocaleError, ValueError):
        return None


def _scales(locale: Any) -> Iterator[tuple[str, int]]:
    """Each word for a scale, and its value. CLDR gives the pattern `00 million` for 10,000,000."""
    for width in ("short", "long"):
        for patterns in locale.compact_decimal_formats.get(width, {}).values():
            for magnitude, each in patterns.items():
                if found := re.fullmatch(r"(0+)([^0;]+)", each.pattern):
                    yield _bare(found[2]), int(magnitude) // 10 ** (len(found[1]) - 1)


def _units(locale: Any) -> Iterator[tuple[str, set[Unit]]]:
    for name, units in _UNITS.items():
        # Babel's public functions give one plural form at a time, and need a number for it.
        widths = locale._data["unit_patterns"].get(name, {})
        for form, pattern in [*widths.get("short", {}).items(), *widths.get("long", {}).items()]:
            if form != "per" and pattern.startswith("{0}") and (word := _bare(pattern[3:])):
                yield word, units


def _bare(word: str) -> str:
    return " ".join(word.replace("'", "").lower().split()).removesuffix(".")


def _word_pattern(word: str) -> str:
    """A word's pattern. A long word may take a short ending, and a Korean or unspaced word any."""
    pattern = r"\s".join(map(re.escape, word.split()))
    if not is_spaced_letter(word[-1]) or "가" <= word[-1] <= "힣":
        return pattern
    return rf"{pattern}(?![^\W\d]{{{3 if len(word) >= _LONG_WORD else 1}}})"


@lru_cache(4096)
def _stems(words: NumberWords, number: int) -> frozenset[str]:
    """For each spelling of a number, its longest word without the ending."""
    spellings = set(words.spellings(number))
    if number >= 100:
        spellings |= {each.removeprefix(one) for each in spellings for one in words.spellings(1)}
    longest = (max(re.split(r"[\s.-]", each), key=len) for each in spellings)
    return frozenset(word[: max(len(word) - 2, _LONG_WORD)] for word in longest if word)
