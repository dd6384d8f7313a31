"""Faults that are counted over a whole run, and reported once at its end."""

from collections import Counter
from collections.abc import Iterable

from jaxdebias.errors import warn


class Notices:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, int] = {}

    def add(self, kind: str, lines: Iterable[int]) -> None:
        """`kind` is `cut_off`, `unknown_in_input` or `unknown_in_output`."""
        for line in lines:
            self._counts[kind] += 1
            self._first.setdefault(kind, line + 1)

    def report(self) -> None:
        counts, first = self._counts, self._first
        if counts["cut_off"]:
            warn(
                f"the length limit cut off {counts['cut_off']:,} output(s), the first on line "
                f"{first['cut_off']}"
            )
        unknown = ("unknown_in_input", "unknown_in_output")
        if lines := [first[kind] for kind in unknown if counts[kind]]:
            read, written = (counts[kind] for kind in unknown)
            warn(
                f"unknown tokens: {read:,} in the input and {written:,} in the output, which "
                f"leaves them out. The first is on line {min(lines)}"
            )
