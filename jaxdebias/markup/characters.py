"""Encoded characters: entities, backslash escapes, and letters with invisible marks attached."""

import html
from collections.abc import Iterator
from html.entities import html5

import regex

from jaxdebias.markup.spans import MARK, Marked, Place
from jaxdebias.text.patterns import lazy_regex

_BACKSLASHED = lazy_regex(
    r"(?P<gap>(?:\\[nrt])++(?!\p{Ll})"
    r"|(?:\\N)++(?:(?![\p{Ll}{])|(?<=(?:\p{Ll}|[,.;!?\ufffc])\\N)(?!\w++[.\\]\w))"  # As in ASS.
    # Before a small letter, `\n` could also begin a command of LaTeX or a file's name.
    r"|(?<=[^\s\\$])(?:\\[nt])++(?=\p{Ll}{1,40}+(?![{\[]|\.\w|\\[^nt])))"
    r"|\\u(?P<code>(?![dD][89a-fA-F])[\da-fA-F]{4})"
    r"|\\(?P<sign>%(?!\.?[\w*])|[&$#_*\"'`{}|])"
    r"|(?<=\p{L})'(?P<sign>')(?=\p{L})"  # As Java's messages and SQL write an apostrophe.
    r"|\\\\"
)
_ENTITY = lazy_regex(r"&(?:(?P<name>[A-Za-z][\w.-]{0,40};)|#\d{1,7};|#[xX][\da-fA-F]{1,6};)")
_ISOLATE = lazy_regex(r"(?P<opens>[\u2066-\u2068\u202a\u202b\u202d\u202e])|[\u2069\u202c]")
_HINT = r"[\u00ad\u061c\u200e\u200f\u2060-\u2064\ufeff]"
_INVISIBLE = lazy_regex(
    rf"(?P<base>[\p{{Ll}}\p{{Lu}}])\p{{Cf}}++|(?P<base>[^{MARK}\p{{Cf}}]){_HINT}++"
    rf"|(?<!{_HINT}){_HINT}++(?P<base>[^{MARK}]){_HINT}*+"
)
"""A character with invisible marks. Caseless scripts such as Persian keep their joiners."""


def backslashed(marked: Marked) -> Iterator[Place]:
    for found in _BACKSLASHED.finditer(marked.text):
        if found["gap"]:
            yield Place(*found.span(), "gap" if found[0] in (r"\n", r"\r\n", r"\N") else "break")
        elif found["code"] or found["sign"]:
            yield _encoded(found, found["sign"] or chr(int(found["code"], 16)))
        else:
            yield Place(*found.span(), "gap")


def entities(marked: Marked) -> Iterator[Place]:
    """Find entities. One that HTML does not define, such as `&product;`, is a placeholder."""
    for found in _ENTITY.finditer(marked.text):
        character = html5.get(found["name"], "") if found["name"] else html.unescape(found[0])
        yield _encoded(found, character) if len(character) == 1 else Place(*found.span())


def isolates(marked: Marked) -> Iterator[Place]:
    """Find Unicode's bidirectional controls, which enclose text as a pair of tags does."""
    for found in _ISOLATE.finditer(marked.text):
        yield Place(*found.span(), "opens" if found["opens"] else "closes", "bidi")


def invisible(marked: Marked) -> Iterator[Place]:
    """Join each soft hyphen or similar mark to the character beside it, so words stay whole."""
    for found in _INVISIBLE.finditer(marked.readable):
        yield Place(*found.span(), "character", reading=found["base"])


def escapes_of(marked: Marked) -> dict[str, str]:
    """How a translation must write certain characters, to be escaped as its source is."""
    escapes: dict[str, str] = {}
    for text, _, name, character in marked.spans.values():
        if name == "icu":
            escapes.setdefault("'", "’")  # In an ICU message, `'` would quote the brace after it.
        elif name == "escape" and character and not (character.isascii() and character.isalnum()):
            escapes[character] = text
    if any(text.startswith("&") for text in escapes.values()):
        return {sign: html.escape(sign) for sign in "&<>" if sign not in marked.text} | escapes
    return escapes


def _encoded(found: regex.Match[str], character: str) -> Place:
    if character.isspace():
        return Place(*found.span(), "gap")
    return Place(*found.span(), "character", "escape", character)
