"""Changes to a text, which are gathered first and then made together."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """Write `text` in the place of `[start:stop]`."""

    start: int
    stop: int
    text: str = ""

    def overlaps(self, start: int, stop: int) -> bool:
        return start < self.stop and self.start < stop


def apply(text: str, edits: Iterable[Edit], finish: Callable[[str], str] = str) -> str:
    """The text with the edits made, and with `finish` applied to the stretches between them.

    Every edit's text is written, even if edits overlap. Edits that begin together keep their order.

    >>> apply("one two", [Edit(4, 7, "2"), Edit(0, 0, "<b>"), Edit(3, 3, "</b>")], str.upper)
    '<b>ONE</b> 2'
    """
    parts, done = [], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        parts += [finish(text[done : edit.start]), edit.text]
        done = max(done, edit.stop)
    return "".join(parts) + finish(text[done:])


def deletion(text: str, start: int, stop: int) -> Edit:
    """An edit that deletes `text[start:stop]`, and a space beside it if that would be left over."""
    before, after = text[start - 1 : start], text[stop : stop + 1]
    if before.isspace() and not after.isalnum():
        return Edit(start - 1, stop)
    if after.isspace() and not before.isalnum():
        return Edit(start, stop + 1)
    return Edit(start, stop)
