"""What a model adds of its own accord: loops, other currencies, and percent signs."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import regex

from jaxdebias.text.edits import Edit, deletion
from jaxdebias.text.loops import Loops

_STUTTER = regex.compile(
    r"(\D)\1{3}|\b(\w{1,20}+)(?:\W{1,2}\2\b){2}|(\p{L}{2,3})\3\3", regex.IGNORECASE
)
_CURRENCY = regex.compile(r"\p{Sc}")
_AMOUNT = regex.compile(r"\p{Sc}|(?<=\d |\d de |\d d')(?P<name>dollar|euro)s?\b", regex.IGNORECASE)
_SIGNS = {"dollar": "$", "euro": "€"}
"""The currencies that models fall back on."""
_NAMES = {
    "$": r"dollar|dólar|peso|\b(?:usd|cad|aud)\b",
    "€": r"euro|\beur\b",
    "£": r"pound|pfund|livre|libra|\bgbp\b",
    "¥": r"\b(?:yen|yuan|jpy|cny)",
}
"""A source may name a currency in these ways, for which a sign is a fair translation."""


@lru_cache(256)  # It is asked again for each hypothesis of a source.
def repeats_itself(text: str) -> bool:
    """Whether it has a run such as `!!!!` or `ha ha ha`, which tempts a model to go on."""
    return bool(_STUTTER.search(text))


def loops(output: str, source: str) -> Iterator[Edit]:
    """Shorten each run of repeats that is longer than any in the source."""
    return (Edit(*span) for span in Loops(source).runs(output))


def has_currency(text: str) -> bool:
    return (not text.isascii() and bool(_CURRENCY.search(text))) or "$" in text


def other_currencies(output: str, source: str, read: str) -> Iterator[Edit]:
    """Take out the currencies that the source lacks. `read` is the part that the model saw.

    If the one sign that it saw is missing, that takes their place.
    """
    seen = set(_CURRENCY.findall(read))
    missing = seen.pop() if len(seen) == 1 and not seen & set(output) else ""
    for found in _AMOUNT.finditer(output):
        name = (found["name"] or "").lower()
        sign = _SIGNS.get(name, found[0])
        is_named = sign in _NAMES and regex.search(_NAMES[sign], source.lower())
        if sign not in read and not is_named:
            yield Edit(*found.span(), missing) if missing else deletion(output, *found.span())


def percent_signs(output: str, stand_ins: Iterable[Edit]) -> Iterator[Edit]:
    """Beside format directives, a `%` would be one more. After a real number, it is doubled."""
    ends = {stand_in.stop for stand_in in stand_ins}
    for found in regex.finditer(r"(?P<digit>\d)?\s?(?P<sign>%)", output):
        is_percentage = found["digit"] and found.end("digit") not in ends
        start, stop = found.span("sign")
        yield Edit(start, stop, "%%") if is_percentage else deletion(output, start, stop)
