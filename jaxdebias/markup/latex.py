"""The commands and mathematics of LaTeX."""

from collections.abc import Iterator

import regex

from jaxdebias.markup.brackets import closers
from jaxdebias.markup.spans import Kind, Marked, Place

_MATHEMATICS = regex.compile(
    r"\$\$[^$]++\$\$|\\\((?:[^\\]|\\[^()])++\\\)|\\\[(?:[^\\]|\\[^\[\]])++\\\]"
    # Pandoc's rule tells `$x$` from two prices: no space within the signs, and no word outside.
    r"|(?<![\w$])\$(?P<inline>[^\s$\"][^$\"\n]*+)(?<=\S)\$(?![\w{(])"
)
_PRICE_AND_WORDS = regex.compile(r"\d[\d.,]*+ \p{L}{2}[^\\=^_]*+")
_COMMAND = regex.compile(r"~?\\(?P<name>[A-Za-z]++)\*?|\{\\(?P<style>bf|it|em|sl|sc|\w+series) ")
_INLINE = regex.compile(r"emph|underline|text(?:bf|it|sc|sl|sf|rm|up|color)?|href|mbox|enquote")
_APART = regex.compile(
    r"(?:sub)*+(?:section|paragraph|title)|chapter|part|caption|footnote|\w+title"
)
"""The last argument of these commands, and of the inline ones, is prose."""
_KINDS: dict[str, Kind] = {"label": "anchor", "index": "anchor", "newline": "gap"}
_BREAKS = ("begin", "end", "item", "par", "noindent", "centering", "hline")


def mathematics(marked: Marked) -> Iterator[Place]:
    for found in _MATHEMATICS.finditer(marked.text):
        if not _PRICE_AND_WORDS.fullmatch(found["inline"] or ""):
            yield Place(*found.span())


def commands(marked: Marked) -> Iterator[Place]:
    """A command is carried with its arguments, unless it is known to take prose."""
    text = marked.text
    ends = closers(text, "{}") | closers(text, "[]") if "\\" in text else {}
    for found in _COMMAND.finditer(text):
        start, stop, name = found.start(), found.end(), found["name"] or ""
        last = start if found["style"] and start in ends else None
        while name and stop in ends:
            last, stop = stop, ends[stop] + 1
        is_apart = _APART.fullmatch(name)
        if (
            last is not None
            and text[last] == "{"
            and (is_apart or not name or _INLINE.fullmatch(name))
        ):
            opener_end = last + 1 if name else stop
            yield Place(start, opener_end, "break" if is_apart else "opens", "{")
            yield Place(ends[last], ends[last] + 1, "break" if is_apart else "closes", "{")
        elif name and (last is not None or not text[start - 1 : start].isalnum()):
            yield Place(start, stop, "break" if name in _BREAKS else _KINDS.get(name, "word"))
