"""The commands and mathematics of LaTeX."""

from collections.abc import Iterator

from jaxdebias.markup.brackets import closers
from jaxdebias.markup.spans import Kind, Marked, Place
from jaxdebias.text.patterns import lazy_regex

_MATHEMATICS = lazy_regex(
    r"\$\$[^$]++\$\$|\\\((?:[^\\]|\\[^()])++\\\)|\\\[(?:[^\\]|\\[^\[\]])++\\\]"
    # Pandoc's rule tells `$x$` from two prices: no space within the signs, and no word outside.
    r"|(?<![\w$])\$(?P<inline>[^\s$\"][^$\"\n]*+)(?<=\S)\$(?![\w{(])"
)
_PRICE_AND_WORDS = lazy_regex(r"\d[\d.,]*+ \p{L}{2}[^\\=^_]*+")
_COMMAND = lazy_regex(r"~?\\(?P<name>[A-Za-z]++)\*?|\{\\(?P<style>bf|it|em|sl|sc|\w+series) ")
_INLINE = lazy_regex(r"emph|underline|text(?:bf|it|sc|sl|sf|rm|up|color)?|href|mbox|enquote")
_APART = lazy_regex(r"(?:sub)*+(?:section|paragraph|title)|chapter|part|caption|footnote|\w+title")
"""The last argument of these commands, and of the inline ones, is prose."""
_KINDS: dict[str, Kind] = {"label": "anchor", "index": "anchor", "newline": "gap"}
_BREAKS = ("begin", "end", "item", "par", "noindent", "centering", "hline")


def mathematics(marked: Marked) -> Iterator[Place]:
    for found in _MATHEMATICS.finditer(marked.text):
        if not _PRICE_AND_WORDS.fullmatch(found["inline"] or ""):
            yield Place(*found.span())


def commands(marked: Marked) -> Iterator[Place]:
    """Find commands. Each is one span with its arguments, unless its last argument is prose."""
    text = marked.text
    ends = closers(text, "{}") | closers(text, "[]")
    for found in _COMMAND.finditer(text):
        start, stop, name = found.start(), found.end(), found["name"] or ""
        last = start if found["style"] and start in ends else None
        while name and stop in ends:
            last, stop = stop, ends[stop] + 1
        is_apart = _APART.fullmatch(name)
        takes_prose = is_apart or not name or _INLINE.fullmatch(name)
        if takes_prose and last is not None and text[last] == "{":
            opener_end = last + 1 if name else stop
            yield Place(start, opener_end, "break" if is_apart else "opens", "{")
            yield Place(ends[last], ends[last] + 1, "break" if is_apart else "closes", "{")
        elif name and (last is not None or not text[start - 1 : start].isalnum()):
            yield Place(start, stop, "break" if name in _BREAKS else _KINDS.get(name, "word"))
