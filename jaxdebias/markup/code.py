"""Code within a line: code spans, templates, comments and addresses."""

from collections.abc import Iterator

import regex

from jaxdebias.markup.spans import MARK, Marked, Place
from jaxdebias.text.words import UNSPACED

_CLOSERS = {"<!--": "-->", "<![CDATA[": "]]>", "<%": "%>", "<?": "?>", "{%": "%}", "{#": "#}"}
_ANCHORS = ("<!--", "{%", "{#")
"""These stand for no word of the sentence."""
_OPENER = regex.compile(
    r"(?<![`\\])`{1,8}+(?!`)|<!--|<!\[CDATA\[|<%(?=[=#@\s-])|<\?(?=[=\w])|\{[%#](?=[\s-])"
)
_GNU_QUOTE = regex.compile(r"`[^`'\s][^`'\n]*+'(?![\w`])(?=[^`]*+(?:$|(?<=[\s(\[])`\S))")
"""Older programs quote `like this', which is no code span."""
_ADDRESS = regex.compile(
    r"(?<![A-Za-z\d])(?:[a-z][a-z\d+]{1,15}://|www\.|mailto:)"
    rf"(?:[^\s<>\"'`\\|()\[\]{{}}{MARK}{UNSPACED}\u3000-\u303f\uff00-\uff65]"
    r"|\([^\s()]*+\)|\{[^\s{}]*+\})++"
    r"|(?<![\w\\])(?:[A-Za-z]:|\.{1,2}|%\w++%|\\(?=\\\w))\\[^\s<>\"'`|]*+",
)
"""A URL, or a path of Windows, whose backslashes must not be read as escapes."""


def own_marks(marked: Marked) -> Iterator[Place]:
    """A text may itself hold the character that we use for marks."""
    return (Place(*found.span()) for found in regex.finditer(MARK, marked.text))


def enclosed(marked: Marked) -> Iterator[Place]:
    """All that lies between an opener and its closer, such as two backticks."""
    text, position, never_closed = marked.text, 0, set()
    while found := _OPENER.search(text, position):
        opener, position = found[0], found.end()
        if quote := opener == "`" and _GNU_QUOTE.match(text, found.start()):
            yield Place(*found.span(), "opens", "`")
            yield Place(quote.end() - 1, quote.end(), "closes", "`")
        elif opener not in never_closed:
            closer = (
                regex.escape(_CLOSERS[opener]) if opener in _CLOSERS else f"(?<!`){opener}(?!`)"
            )
            if end := regex.compile(closer).search(text, position):
                position = end.end()
                yield Place(found.start(), position, "anchor" if opener in _ANCHORS else "word")
            else:
                never_closed.add(opener)


def addresses(marked: Marked) -> Iterator[Place]:
    for found in _ADDRESS.finditer(marked.text):
        yield Place(found.start(), found.start() + len(found[0].rstrip(".,;:!?*_”’»")))
