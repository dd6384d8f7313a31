"""The links and emphasis of Markdown."""

from collections.abc import Iterator

import regex
from markdown_it import MarkdownIt

from jaxdebias.markup.brackets import closers
from jaxdebias.markup.spans import Marked, Place
from jaxdebias.text.words import is_spaced_letter

_DESTINATION = regex.compile(r"""\((?:[^\s()]|\([^\s()]*+\))*+(?: "[^"]*+")?\)|\[[\w -]*+\]""")
_NOTE = regex.compile(r"\[\^[\w-]++\]|(?<=[\w.,;])(?:\[\d++\])++(?![(\[A-Za-z*])")
_WIKI_LINK = regex.compile(r"\[\[[^\[\]]++\]\]")
_DUNDER = regex.compile(r"(?<!\w)__[a-z\d]++(?:_[a-z\d]++)*+__(?!\w)")
_PARSER = MarkdownIt("zero").enable(["emphasis", "strikethrough"])
_WINDOW = 10_000
"""The parser reads this many characters at a time, since it is not linear on all input."""


def links(marked: Marked) -> Iterator[Place]:
    """A link's brackets are a pair of tags. An image or a footnote's mark is an anchor."""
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
    """As CommonMark reads it, except that `2*3*4` and `__name__` hold none."""
    if not regex.search(r"[*_~]", marked.text):
        return
    text = _DUNDER.sub(lambda found: "x" * len(found[0]), marked.text)
    for offset in range(0, len(text), _WINDOW):
        position, openers = offset, []
        for token in _PARSER.inline.parse(text[offset : offset + _WINDOW], _PARSER, {}, []):
            stop = position + len(token.markup or token.content)
            if token.nesting > 0:
                openers.append(Place(position, stop, "opens", token.markup))
            elif token.nesting < 0:
                opener = openers.pop()
                if not is_spaced_letter(text[opener.start - 1 : opener.start]):
                    yield from (opener, Place(position, stop, "closes", token.markup))
            position = stop
