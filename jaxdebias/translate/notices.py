"""Faults that are counted over a whole run, and reported once at its end."""

from collections import Counter
from collections.abc import Iterable

from jaxdebias.errors import warn


class Notices:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, int] = {}

    def add(self, kind: str, lines: Iterable[int]) -> None:
        """`kind` is `unread` or `unsaid`, for unknown tokens, or `cut`."""
        for line in lines:
            self._counts[kind] += 1
            self._first.setdefault(kind, line + 1)

    def report(self) -> None:
        counts, first = self._counts, self._first
        if counts["cut"]:
            warn(
                f"the length limit cut off {counts['cut']:,} output(s), the first on line "
                f"{first['cut']}"
            )
        if lines := [first[kind] for kind in ("unread", "unsaid") if counts[kind]]:
            warn(
                f"unknown tokens: {counts['unread']:,} in the input and {counts['unsaid']:,} in "
                f"the output, which leaves them out. The first is on line {min(lines)}"
            )
