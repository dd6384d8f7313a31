"""Notices of a translation's faults and changes, and the warnings that sum them up."""

import dataclasses
from collections.abc import Iterable, Mapping

from msgspec import Struct

from jaxdebias.errors import warn

_WARNINGS = {
    "cut_off": "the length limit cut off the output",
    "omission": "text may be missing, and repair failed,",
    "hallucination": "text may be a hallucination, and repair failed,",
    "unknown_character": "unknown tokens: the model could not read or write a character",
    "missing_phrase": "a required phrase could not be placed",
    "missing_term": "a term of the glossary may be missing",
    "unproven": "the beam could not prove that the output is the best",
    "number": "check the translation: a number may be lost or changed",
    "name": "check the translation: a name may be lost or changed",
    "placeholder": "check the translation: a placeholder or a tag may be wrong",
    "untranslated": "check the translation: text may be left untranslated",
    "repetition": "check the translation: text repeats",
    "fuzzy_match": "check the translation: it may say what the memory's entry says",
}
"""The kinds that mean a fault. Any other, such as `repaired`, only records a change."""
_LINES_NAMED = 5


class Notice(Struct, frozen=True, gc=False):
    """One thing to know about a translation."""

    kind: str
    """Such as `cut_off`, `omission`, `missing_term` or `repaired`."""
    message: str
    """A sentence for people, which may change from release to release."""


@dataclasses.dataclass
class _Tally:
    lines: int = 0
    reported: int = 0
    latest: int = -1
    first: list[int] = dataclasses.field(default_factory=list)


class Summary:
    """Counts the lines that have each kind of fault, in constant memory, and warns of them."""

    def __init__(
        self, expected: Iterable[str] = (), advice: Mapping[str, str] | None = None
    ) -> None:
        """The `expected` kinds get no warning. `advice` is appended to the warning of its kind."""
        self._advice = advice or {}
        self._tallies = {kind: _Tally() for kind in _WARNINGS if kind not in set(expected)}

    def add(self, line: int, notices: Iterable[Notice]) -> None:
        """Count the notices of a line, or of one of its parts. Lines count from 0."""
        for notice in notices:
            if (tally := self._tallies.get(notice.kind)) and tally.latest != line:
                tally.lines, tally.latest = tally.lines + 1, line
                if len(tally.first) < _LINES_NAMED:
                    tally.first.append(line + 1)

    def report(self, *, is_final: bool = True) -> None:
        """Warn once of each kind.

        A stream may never end, so it warns when a kind first occurs, and again whenever its count
        has grown tenfold.
        """
        for kind, tally in self._tallies.items():
            if tally.lines > tally.reported and (is_final or tally.lines >= 10 * tally.reported):
                tally.reported = tally.lines
                warn(f"{_WARNINGS[kind]} on {_named(tally)}{self._advice.get(kind, '')}")


def _named(tally: _Tally) -> str:
    numbers = ", ".join(map(str, tally.first))
    if tally.lines > len(tally.first):
        return f"{tally.lines:,} lines, of which the first are {numbers}"
    return f"line {numbers}" if tally.lines == 1 else f"lines {numbers}"
