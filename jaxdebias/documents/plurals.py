"""The plural forms of a gettext catalogue, and a number that selects each."""

import gettext
import re
from contextlib import suppress

from jaxdebias.documents.languages import tag_of
from jaxdebias.errors import JaxdebiasError

_RULE = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*([^;]+)")
_MILLIONS = re.compile(r"n != 0 && n % 1000000 == 0 \? 1 : 2")
"""CLDR gives Romance languages a form for whole millions, which gettext's own tools do not."""
_NUMBERS = (*range(23, 100), *range(2, 23), *range(100, 200), 0, 1_000_000)
"""Models copy larger numbers, and may spell small ones out, so those of two digits come first."""
_PLACEHOLDER = re.compile(
    r"%%|%(?:\(\w+\)|\d+\$)?[-'\d.lhzj]*[A-Za-z]|%\d|\$?(?<!\{)\{++[^{}]*+\}+"
)
_COUNT = re.compile(r"(?i)[diu]$|^%n$|count|num|total|[({]\s*n\s*[)}:]")


class Plurals:
    def __init__(self, count: int, expression: str) -> None:
        self.count, self.rule = count, f"nplurals={count}; plural={expression};"
        self.form_of = gettext.c2py(expression)
        self._numbers: list[list[int]] = [[] for _ in range(count)]
        for number in (1, *_NUMBERS):
            self._numbers[self.form_of(number)].append(number)
        self.common_forms = {self.form_of(number) for number in range(200)}

    @classmethod
    def of(cls, header: str, language: str | None, origin: str) -> "Plurals":
        """Read a catalogue's `Plural-Forms`, or else look its language up in Babel."""
        if found := _RULE.search(header):
            try:
                return cls(int(found[1]), found[2].strip())
            except (ValueError, ArithmeticError, IndexError, SyntaxError):
                raise JaxdebiasError(f"{origin}: its Plural-Forms is not valid: {header}") from None
        from babel import UnknownLocaleError
        from babel.messages.plurals import get_plural

        with suppress(UnknownLocaleError, ValueError):
            count, expression = get_plural(tag_of(language or "en").partition("-")[0])
            expression, dropped = _MILLIONS.subn("1", expression)
            return cls(count - dropped, expression)
        return cls(2, "(n != 1)")

    def is_rare(self, form: int) -> bool:
        """Whether a form has so few numbers that it may leave the number out, as "a file" does."""
        return len(self._numbers[form]) <= 2

    def sources(self, singular: str, plural: str) -> list[tuple[str, int]]:
        """For each form, the text to translate and the number to read it with.

        >>> Plurals.of("", "ru", "").sources("One file", "%d files")
        [('%d files', 31), ('%d files', 23), ('%d files', 25)]
        """
        is_alike = sorted(_PLACEHOLDER.findall(singular)) == sorted(_PLACEHOLDER.findall(plural))
        return [
            (singular, 1)
            if 1 in numbers and self.count > 1 and (is_alike or self.is_rare(form))
            else (plural, next((number for number in numbers if number != 1), _NUMBERS[0]))
            for form, numbers in enumerate(self._numbers)
        ]


def count_in(text: str) -> str:
    """The placeholder that a plural message fills with its number, if that is clear.

    >>> count_in("%(count)s %(name)s changed"), count_in("%s files"), count_in("Files in %s")
    ('%(count)s', '%s', '')
    """
    found = [each for each in _PLACEHOLDER.findall(text) if each != "%%"]
    counts = [each for each in found if _COUNT.search(each)]
    if not counts and len(found) == 1 and re.search(rf"{re.escape(found[0])} \w", text):
        return found[0]
    return counts[0] if len(set(counts)) == 1 else ""
