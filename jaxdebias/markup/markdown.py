"""The links and emphasis of Markdown."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import regex

from jaxdebias.markup.brackets import closers
from jaxdebias.markup.spans import Marked, Place
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import is_spaced_letter

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_DESTINATION = lazy_regex(r"""\((?:[^\s()]|\([^\s()]*+\))*+(?: "[^"]*+")?\)|\[[\w -]*+\]""")
_NOTE = lazy_regex(r"\[\^[\w-]++\]|(?<=[\w.,;])(?:\[\d++\])++(?![(\[A-Za-z*])")
_WIKI_LINK = lazy_regex(r"\[\[[^\[\]]++\]\]")
_DUNDER = lazy_regex(r"(?<!\w)__[a-z\d]++(?:_[a-z\d]++)*+__(?!\w)")
_WINDOW = 10_000
"""The parser reads this many characters at a time, since it is not linear on all input."""


def links(marked: Marked) -> Iterator[Place]:
    """Find links, whose brackets are tags, and images and footnotes, which are anchors."""
    text = marked.text
    for start, end in closers(text, "[]").items():
        is_subscript = is_spaced_letter(text[start - 1 : start]) and text[end + 1 : end + 2] == "["
        if not is_subscript and (destination := _DESTINATION.match(text, end + 1)):
            if text[start - 1 : start] == "!":
                yield Place(start - 1, destination.end(), "anchor")
            elif destination[0][0] == "(" or any(map(str.isalpha, text[start : start + 4])):
                yield Place(start, start + 1, "opens", "[")
                yield Place(end, destination.end(), "closes", "[")
    yield from (Place(*found.span()) for found in _WIKI_LINK.finditer(text))
    yield from (Place(*found.span(), "anchor") for found in _NOTE.finditer(text))


def emphasis(marked: Marked) -> Iterator[Place]:
    """Find emphasis as CommonMark does, except that `2*3*4` and `__name__` have none."""
    if not regex.search(r"[*_~]", marked.text):
        return
    text = _DUNDER.sub(lambda found: "x" * len(found[0]), marked.text)
    for offset in range(0, len(text), _WINDOW):
        position, openers = offset, []
        for token in _parser().inline.parse(text[offset : offset + _WINDOW], _parser(), {}, []):
            stop = position + len(token.markup or token.content)
            if token.nesting > 0:
                openers.append(Place(position, stop, "opens", token.markup))
            elif token.nesting < 0:
                opener = openers.pop()
                if not is_spaced_letter(text[opener.start - 1 : opener.start]):
                    yield from (opener, Place(position, stop, "closes", token.markup))
            position = stop


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["emphasis", "strikethrough"])
