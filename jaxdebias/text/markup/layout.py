"""The layout within a line: markers at its start, and the gaps between its columns."""

from collections.abc import Iterator

import regex

from jaxdebias.text.blocks import GETTEXT_ENTRY, code_flags
from jaxdebias.text.spans import MARK, Marked, Place

_ADMONITIONS = "admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning"
_MARKERS = regex.compile(
    # Whole lines: a comment of gettext, a link's definition, a directive or a label of rST.
    r"^[ \t]*+(?:#[:,|~] |\[[^\[\]^\n]++\]: ++\S*[/.#]\w|\.\. _"
    rf"|\.\. (?!(?:{_ADMONITIONS}|rubric|topic)::)[^:\n]++(?::\w++)?::).*+"
    # Headings, quotations, lists, and the admonitions and fields of rST.
    r"|^(?:[ \t]*+(?:#{1,6}|>++|[-*+•◦▪–—]|\d{1,3}[.)]|\[[ xX]\]|\[\^[\w-]++\]:"
    r"|\.\.(?: \w++::)?|:\w[\w .*-]*+:)(?:[ \t]++|$))++"
    r"|^-(?=\p{Lu}\p{Ll}*+\b[^=\n]*[.!?]$)"  # A speaker's dash in a subtitle.
    r"|(?<=[\w ])::$",
    regex.MULTILINE,
)
_GAP = regex.compile(r"\s++(?:[|•·]\s++)?|\|")
_AFTER_COLUMN = regex.compile(rf"[.!?:;{MARK}]|(?<!\w)-\S{{1,40}}", regex.REVERSE)


def code_blocks(marked: Marked) -> Iterator[Place]:
    """The lines of code in a text that has several lines."""
    lines, start = marked.text.split("\n"), 0
    for line, is_code in zip(lines, code_flags(lines), strict=True) if len(lines) > 1 else ():
        if is_code:
            yield Place(start, start + len(line), "break")
        start += len(line) + 1


def markers(marked: Marked) -> Iterator[Place]:
    if entry := GETTEXT_ENTRY.fullmatch(marked.text):
        yield from (Place(*entry.span(group), "break") for group in (1, 2))
    else:
        yield from (Place(*found.span(), "break") for found in _MARKERS.finditer(marked.text))


def columns(marked: Marked) -> Iterator[Place]:
    """Tabs, line ends, bars and runs of spaces part texts that are translated one by one.

    Two spaces within a sentence may be a slip. They are kept, but do not cut it.
    """
    text = marked.text
    is_table_row, is_aligned = text.startswith("|") and text.endswith("|"), text.count("  ") > 1
    for found in _GAP.finditer(text):
        if found[0] == "  " and not is_aligned:
            ends_column = _AFTER_COLUMN.match(text, 0, found.start())
            yield Place(*found.span(), "break" if ends_column else "gap")
        elif len(found[0]) > 1 or found[0] in "\t\r\n" or (found[0] == "|" and is_table_row):
            yield Place(*found.span(), "break")
