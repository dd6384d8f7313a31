"""Turn the inline elements of XLIFF and TMX into codes."""

import re
from collections.abc import Iterator, Mapping

from jaxdebias.documents import Source
from jaxdebias.documents.codes import Code, Coded, Kind, Piece, merged
from jaxdebias.documents.xml import Element

_CONTAINERS = ("g", "pc", "hi", "mrk")
"""The inline elements whose content is text to translate."""
_OPENERS, _CLOSERS = ("bpt", "bx", "sc", "sm"), ("ept", "ex", "ec", "em")
_LINE_BREAKS = ("lb", "xlf:lb", "x-br")
_REAL_MARKUP = re.compile(r"<.+>|\{.+\}|\[.+\]|[%$&]\S+", re.DOTALL)
"""Tools also write names such as INTERPOLATION, or a bare `{}`, where the markup should be."""
_INDENTED = re.compile(r"(?<![ \t])[ \t]*\n\s+")

_Data = Mapping[str, str] | None
"""A unit's original markup by its id, or None if every code is to become a numbered tag."""


def pieces_of(element: Element, source: Source | None, data: _Data = None) -> list[Piece]:
    """An element's text and codes. With the `source`, each code holds its XML, to write it back."""
    pieces = merged(_walk(element, source, data))
    if element.name == "seg" or element.inherited("space") == "preserve":
        return pieces
    # In XLIFF, a line end that is followed by indentation is only layout.
    return [_INDENTED.sub(" ", p) if isinstance(p, str) else p for p in pieces]


def entry_of(source: Element, target: Element, data: _Data) -> tuple[str, str]:
    """A pair of texts for a memory, with their codes numbered alike.

    Codes at the edges are left out if both texts have the same ones there.
    """
    sides = [Coded(pieces_of(each, None, data), wraps=False) for each in (source, target)]
    left, right = (
        [p for at, p in enumerate(side.pieces) if at not in side.core and isinstance(p, Code)]
        for side in sides
    )
    is_trimmed = left and left == right and all(side.core for side in sides)
    numbers: dict[tuple[str, int], int] = {}
    first, second = (
        side.tagged(side.core if is_trimmed else range(len(side.pieces)), numbers) for side in sides
    )
    return "".join(first.values()), "".join(second.values())


def _walk(element: Element, source: Source | None, data: _Data) -> Iterator[Piece]:
    for child in element.children:
        if isinstance(child, str):
            yield child
            continue
        if child.get("mtype") == "x-sdl-deleted" or child.get("tctype") == "del":
            continue
        opening, content, closing = child.markup(source)[2:] if source else ("", "", "")
        name = "<" + child.get("rid", "startRef", "i", "id", "x")
        is_protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        is_annotation = child.name in ("mrk", "sm", "em") and not is_protected
        before, after = ("", "") if data is None else _original_markup(child, data)
        if is_annotation and (not source or child.get("mtype").startswith(("x-sdl", "x-mq"))):
            yield from _walk(child, source, data)
        elif child.name in _CONTAINERS and not (is_protected and source):
            yield before or Code(opening, "opens", name)
            yield from _walk(child, source, data)
            yield after or Code(closing, "closes", name)
        else:
            yield before or Code(opening + content + closing, _kind(child), name)


def _kind(code: Element) -> Kind:
    if code.name in (*_OPENERS, *_CLOSERS):
        return "opens" if code.name in _OPENERS else "closes"
    is_break = any(code.get(key) in _LINE_BREAKS for key in ("ctype", "subType", "type"))
    return "gap" if is_break else "word"


def _original_markup(code: Element, data: Mapping[str, str]) -> tuple[str, str]:
    """The original document's markup before and after a code's text, or "" where it is unknown."""
    opening = [data.get(code.get(key), "") for key in ("dataRef", "dataRefStart")]
    opening += [] if code.name in _CONTAINERS else [code.text, code.get("equiv-text")]
    opening += map(code.get, ("disp", "dispStart", "equiv"))
    closing = [data.get(code.get("dataRefEnd"), ""), code.get("dispEnd")]
    before, after = (next(filter(_REAL_MARKUP.fullmatch, each), "") for each in (opening, closing))
    return ("", "") if code.name in _CONTAINERS and not (before and after) else (before, after)
