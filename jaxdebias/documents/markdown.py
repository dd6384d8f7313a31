"""The blocks of Markdown. A paragraph, a heading and a table's cell are each one text."""

import bisect
import re
from collections.abc import Iterator
from typing import Any

from markdown_it.token import Token

from jaxdebias.documents import LINE_END, Format, Source, Translate, html
from jaxdebias.documents.anchors import Anchors
from jaxdebias.documents.markdown_inline import PARSER, Inline, plain_text
from jaxdebias.text.edits import Edit

_LONGEST_PARAGRAPH = 50_000
"""In characters. Parsing inline markup takes more than linear time on some input."""
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?!\s*\n)(?:.*\n)*?(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
_OWN_LINE = re.compile(
    r"\[!\w+\].*|:::.*|(?:!!!|\?\?\?\+?) .*|\{(?:[%:]|\{[<%]).*\}|\[\[?_?TOC_?\]?\]"
)
"""GitHub's alerts, and the directives of site generators. They end a text, and are kept."""
_MARKER = re.compile(r"\[[ xX]\][ \t]+|: +|")
"""A task's box, or the colon of a definition."""
_UNCLOSED_FENCE = "the code fence is never closed, so the rest is kept"
_HEADING_ID = re.compile(r" \{[#:.][^{}]*\}$")


class _Blocks:
    def __init__(self, source: Source, translate: Translate) -> None:
        self._source, self._translate, self._env = source, translate, dict[str, Any]()
        self._lines, self._page = LINE_END.split(source.text), html.Page(source, translate)
        self._anchors = Anchors(source.text)

    def edits(self) -> Iterator[Edit]:
        text, tokens = "\n".join(self._lines), list[Token]()
        if front := _FRONT_MATTER.match(text):
            text = "\n" * front[0].count("\n") + text[front.end() :]
        PARSER.block.parse(text, PARSER, self._env, tokens)
        row = column = 0
        for at, token in enumerate(tokens):
            first, stop = token.map or (row, row + 1)
            if token.type == "tr_open":
                row, column = first, 0
            elif token.type == "html_block":
                yield from self._of_html(token.content.rstrip(), first)
            elif token.type == "fence" and not token.level:
                if stop > first + 1 and not self._lines[stop - 1].lstrip().startswith(token.markup):
                    self._source.warn(first + 1, _UNCLOSED_FENCE)
            elif token.type != "inline" or not self._page.is_prose:
                continue
            elif tokens[at - 1].tag in ("td", "th"):
                cell = token.content.replace("|", "\\|")
                if (start := self._lines[row].find(cell, column)) >= 0:
                    column, offset = start + len(cell), self._source.line_starts[row] + start
                    # A cell with no bar before it could open another block, as a paragraph could.
                    block = "cell" if "|" in self._lines[row][:start] else "paragraph"
                    new = self._inline(token.content, offset, block).replace("|", "\\|")
                    if new != cell and new.endswith("\\"):
                        new += " "  # Or it would escape the bar that ends the cell.
                    yield Edit(offset, offset + len(cell), new)
            else:
                yield from self._of_prose(token.content, first, tokens[at - 1].markup)

    def _of_prose(self, content: str, first: int, marker: str) -> Iterator[Edit]:
        """Translate the block that begins on line `first`. Only a heading has a `marker`."""
        lines, start = [line.lstrip(" \t") for line in content.split("\n")], 0
        apart = [at for at, line in enumerate(lines) if _OWN_LINE.fullmatch(line.rstrip())]
        for stop in [*apart, len(lines)]:
            old = "\n".join(lines[start:stop]).rstrip()
            old = _HEADING_ID.sub("", old) if marker else _MARKER.sub("", old, count=1)
            if old:
                begin, end = self._span(old, first + start)
                new = self._inline(old, begin, "heading" if marker.startswith("#") else "paragraph")
                anchor = self._anchors.of_next_heading(plain_text(old, self._env)) if marker else ""
                if new != old:
                    yield Edit(begin, end, self._indented(anchor + new, old, first + start))
            start = stop + 1

    def _of_html(self, content: str, first: int) -> Iterator[Edit]:
        old = content.lstrip()
        (tokens, stop), (begin, end) = html.tokenize(old), self._span(old, first)
        starts = [0, *(line_end.end() for line_end in re.finditer("\n", old))]

        def locate(offset: int) -> int:
            row = bisect.bisect_right(starts, offset) - 1
            return self._source.line_starts[first + row] + offset - starts[row]

        if (new := self._page.rewritten(tokens, locate) + old[stop:]) != old:
            yield Edit(begin, end, self._indented(new, old, first))

    def _inline(self, content: str, offset: int, block: str) -> str:
        if len(content) > _LONGEST_PARAGRAPH:
            cause = f"a paragraph is over the limit of {_LONGEST_PARAGRAPH:,} characters"
            raise self._source.error(self._source.line_at(offset), cause)
        return Inline(self._source, self._translate, self._env).rewritten(content, offset, block)

    def _span(self, content: str, first: int) -> tuple[int, int]:
        """Where a block's content lies in the file, between the markers of lists and quotations."""
        lines, starts = content.split("\n"), self._source.line_starts
        last, opening, closing = first + len(lines) - 1, lines[0].strip(), lines[-1].strip()
        return (
            starts[first] + self._lines[first].rfind(opening),
            starts[last] + self._lines[last].rfind(closing) + len(closing),
        )

    def _indented(self, new: str, old: str, first: int) -> str:
        """Give each later line of `new` the indentation and markers of the block's second line."""
        if "\n" not in old:
            return new.replace("\n", self._source.newline)
        second, line = old.split("\n")[1].rstrip(), self._lines[first + 1].rstrip()
        return new.replace("\n", self._source.newline + line[: max(len(line) - len(second), 0)])


MARKDOWN = Format(lambda source, translate: _Blocks(source, translate).edits())
