"""Code within a line: code spans, templates, comments and addresses."""

import re
from collections.abc import Iterator

from jaxdebias.markup.spans import MARK, Marked, Place
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import UNSPACED

_CLOSERS = {"<!--": "-->", "<![CDATA[": "]]>", "<%": "%>", "<?": "?>", "{%": "%}", "{#": "#}"}
_ANCHORS = ("<!--", "{%", "{#")
"""Openers of spans that stand for no word of the sentence."""
_OPENER = lazy_regex(
    r"(?<![`\\])`{1,8}+(?!`)|<!--|<!\[CDATA\[|<%(?=[=#@\s-])|<\?(?=[=\w])|\{[%#](?=[\s-])"
)
_GNU_QUOTE = lazy_regex(r"`[^`'\s][^`'\n]*+'(?![\w`])(?=[^`]*+(?:$|(?<=[\s(\[])`\S))")
"""Older programs quote `like this', which is no code span."""
_ADDRESS = lazy_regex(
    r"(?<![A-Za-z\d])(?:[a-z][a-z\d+]{1,15}://|www\.|mailto:)"
    rf"(?:[^\s<>\"'`\\|()\[\]{{}}{MARK}{UNSPACED}\u3000-\u303f\uff00-\uff65]"
    r"|\([^\s()]*+\)|\{[^\s{}]*+\})++"
    r"|(?<![\w\\])(?:[A-Za-z]:|\.{1,2}|%\w++%|\\(?=\\\w))\\[^\s<>\"'`|]*+",
)
"""A URL, or a Windows path, whose backslashes must not be read as escapes."""


def own_marks(marked: Marked) -> Iterator[Place]:
    """Protect each `MARK` that the user's text itself holds."""
    return (Place(*found.span()) for found in re.finditer(MARK, marked.text))


def enclosed(marked: Marked) -> Iterator[Place]:
    """Find the spans from an opener to its closer, such as a comment or a code span."""
    text, position, never_closed = marked.text, 0, set()
    while found := _OPENER.search(text, position):
        opener, position = found[0], found.end()
        if quote := opener == "`" and _GNU_QUOTE.match(text, found.start()):
            yield Place(*found.span(), "opens", "`")
            yield Place(quote.end() - 1, quote.end(), "closes", "`")
        elif opener not in never_closed:
            closer = re.escape(_CLOSERS[opener]) if opener in _CLOSERS else f"(?<!`){opener}(?!`)"
            if end := re.compile(closer).search(text, position):
                position = end.end()
                yield Place(found.start(), position, "anchor" if opener in _ANCHORS else "word")
            else:
                never_closed.add(opener)


def addresses(marked: Marked) -> Iterator[Place]:
    for found in _ADDRESS.finditer(marked.text):
        yield Place(found.start(), found.start() + len(found[0].rstrip(".,;:!?*_”’»")))
