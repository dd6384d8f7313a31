"""Faults that are counted over a whole run, and reported once at its end."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, TypeAlias

from jaxdebias.errors import warn
from jaxdebias.text.spelling import UNKNOWN

Kind: TypeAlias = Literal["cut_off", "unknown_in_input", "unknown_in_output", "marked", "unplaced"]


class Notices:
    def __init__(self) -> None:
        self._lines: dict[Kind, list[int]] = defaultdict(list)

    def add(self, kind: Kind, lines: Iterable[int]) -> None:
        """A line counts once for each fault on it."""
        self._lines[kind] += (line + 1 for line in lines)

    def report(self) -> None:
        if cut := self._lines["cut_off"]:
            warn(f"the length limit cut off {len(cut):,} output(s), the first on line {cut[0]}")
        read, written = self._lines["unknown_in_input"], self._lines["unknown_in_output"]
        if read or written:
            warn(
                f"unknown tokens: {len(read):,} in the input and {len(written):,} in the output, "
                f"which leaves them out. The first is on line {min(read + written)}"
            )
        if marked := self._lines["marked"]:
            warn(
                f"unknown tokens: {UNKNOWN} stands for what the model could not write, "
                f"on {_named(marked)}"
            )
        if unplaced := self._lines["unplaced"]:
            warn(f"a glossary term or required phrase could not be placed on {_named(unplaced)}")


def _named(lines: list[int]) -> str:
    distinct = sorted(set(lines))
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct))}"
