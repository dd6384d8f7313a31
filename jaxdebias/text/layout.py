"""The parts of a line that are layout and no language: indentation, tabs, markers, code fences."""

import re
from collections.abc import Iterable, Iterator

from jaxdebias.errors import warn
from jaxdebias.text.lines import Line

_MARKERS = re.compile(
    r"""(?:\s*(?:\#{1,6}|>+(?!\S*<<)|[-*+•◦▪–—]|\d{1,3}[.)]|\[[ xX]\])\s+)*""", re.VERBOSE
)
_GETTEXT = re.compile(r'(msg(?:id|id_plural|str|ctxt)(?:\[\d+\])? ")(.*)(")')
_GETTEXT_COMMENT = re.compile(r"#[:,|~] ")
_SUBTITLE_TIMES = re.compile(r"[\d:]+[,.]\d{3} --> [\d:]+[,.]\d{3}")
_FENCE = re.compile(r"(`{3,}|~{3,})[\w+#-]*")
_COLUMN_GAP = re.compile(r"( *[\t\r\n]\s*)")


def cells(line: Line) -> list[str]:
    """Layout and text in turn, beginning and ending with layout.

    >>> cells(Line(0, "- one\\ttwo", indent="  "))
    ['  - ', 'one', '\\t', 'two', '']
    """
    if line.is_code or _GETTEXT_COMMENT.match(line.text):
        return [line.indent + line.text + line.trailing]
    if entry := _GETTEXT.fullmatch(line.text):
        return [line.indent + entry[1], entry[2], entry[3] + line.trailing]
    text = line.text
    markers = "" if (found := _MARKERS.match(text)) is None else found[0]
    # A table's row in Markdown, or columns between tabs.
    gap = r"(\s*(?<!\\)\|\s*)" if text.startswith("|") and text.endswith("|") else _COLUMN_GAP
    return [line.indent + markers, *re.split(gap, text[len(markers) :]), line.trailing]


def with_structure(lines: Iterable[Line], *, quietly: bool = False) -> Iterator[Line]:
    """Mark fenced code, and say once what it means that a structured file is read by lines."""
    fence, opened, last, is_explained = "", 0, 0, quietly
    for line in lines:
        found, last = _FENCE.fullmatch(line.text), line.number
        yield line._replace(is_code=True) if fence or found else line
        if found and not fence:
            fence, opened = found[1], line.number
        elif found and line.text.startswith(fence):
            fence = ""
        if not is_explained and (advice := _advice(line.text)):
            warn(f"line {line.number + 1} looks like {advice}")
            is_explained = True
    if fence and last > opened and not quietly:
        warn(
            f"the code fence on line {opened + 1} is never closed, so all later lines were left "
            "as they are. Close it, or give --no-protect"
        )


def _advice(text: str) -> str | None:
    if _SUBTITLE_TIMES.match(text):
        return (
            "subtitles, which are read as plain lines. Cue numbers, times and tags stay, but a "
            "sentence that runs over several lines is translated in pieces"
        )
    if _GETTEXT.fullmatch(text):
        return (
            "a gettext catalogue, which is read as plain lines. Each msgid is translated in its "
            "place and no msgstr is filled in, so the output is no usable catalogue"
        )
    return None
