"""The inline elements of XLIFF and TMX, as codes."""

import re
from collections.abc import Callable, Iterator, Mapping

from jaxdebias.documents.codes import Code, Coded, Piece, merged
from jaxdebias.documents.xml import Element

_HOLD_TEXT = ("g", "pc", "hi", "mrk")
_OPEN, _CLOSE = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_LINE_BREAKS = ("lb", "xlf:lb", "x-br")
_REAL_MARKUP = re.compile(r"<.+>|\{.+\}|\[.+\]|[%$&]\S+", re.DOTALL)
"""Tools also write names such as INTERPOLATION, or a bare `{}`, where the markup should be."""
_INDENTED = re.compile(r"(?<![ \t])[ \t]*\n\s+")

_Tags = Callable[[Element], tuple[str, str, str]]
"""Gives an element's start tag, content and end tag, as the file writes them."""


def pieces_of(element: Element, tags: _Tags) -> list[Piece]:
    return _tidied(element, _walk(element, tags, None))


def entry_of(source: Element, target: Element, data: Mapping[str, str] | None) -> tuple[str, str]:
    """A pair of texts for a memory. Their codes are numbered alike.

    With the unit's original `data`, a code whose markup the file gives becomes that markup.
    """
    sides = [
        Coded(_tidied(each, _walk(each, None, data)), wraps=False) for each in (source, target)
    ]
    cores = [side.core for side in sides]
    edges = [[p for at, p in enumerate(s.pieces) if at not in s.core] for s in sides]
    left, right = ([p for p in edge if isinstance(p, Code)] for edge in edges)
    if left != right or not left or not all(cores):
        cores = [range(len(side.pieces)) for side in sides]
    numbers: dict[tuple[str, int], int] = {}
    first, second = (s.spelled(c, s.tags(c, numbers)) for s, c in zip(sides, cores, strict=True))
    return first, second


def _tidied(element: Element, pieces: Iterator[Piece]) -> list[Piece]:
    """In XLIFF, a line end with indentation after it is only layout, unless the file says not."""
    if element.name == "seg" or element.inherited("space") == "preserve":
        return merged(pieces)
    return [_INDENTED.sub(" ", p) if isinstance(p, str) else p for p in merged(pieces)]


def _walk(element: Element, tags: _Tags | None, data: Mapping[str, str] | None) -> Iterator[Piece]:
    for child in element.children:
        if isinstance(child, str):
            yield child
            continue
        if child.get("mtype") == "x-sdl-deleted" or child.get("tctype") == "del":
            continue
        opening, content, closing = tags(child) if tags else ("", "", "")
        name = next(filter(None, map(child.get, ("rid", "startRef", "i", "id", "x"))), "")
        is_protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        is_note = child.name in ("mrk", "sm", "em") and not is_protected
        native = ("", "") if data is None else _original(child, data)
        if is_note and (not tags or child.get("mtype").startswith(("x-sdl", "x-mq"))):
            yield from _walk(child, tags, data)
        elif child.name in _HOLD_TEXT and not (is_protected and tags):
            yield native[0] or Code(opening, "opens", f"<{name}")
            yield from _walk(child, tags, data)
            yield native[1] or Code(closing, "closes", f"<{name}")
        else:
            yield native[0] or Code(opening + content + closing, _kind(child), f"<{name}")  # type: ignore[arg-type]


def _kind(code: Element) -> str:
    if code.name in (*_OPEN, *_CLOSE):
        return "opens" if code.name in _OPEN else "closes"
    is_break = any(code.get(key) in _LINE_BREAKS for key in ("ctype", "subType", "type"))
    return "gap" if is_break else "word"


def _original(code: Element, data: Mapping[str, str]) -> tuple[str, str]:
    """The markup of the original document before a code's text and after it, where it is known."""
    opening = [data.get(code.get(key), "") for key in ("dataRef", "dataRefStart")]
    opening += [] if code.name in _HOLD_TEXT else [code.text, code.get("equiv-text")]
    opening += map(code.get, ("disp", "dispStart", "equiv"))
    closing = [data.get(code.get("dataRefEnd"), ""), code.get("dispEnd")]
    before, after = (next(filter(_REAL_MARKUP.fullmatch, each), "") for each in (opening, closing))
    return ("", "") if code.name in _HOLD_TEXT and not (before and after) else (before, after)
