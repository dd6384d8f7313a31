"""The marked letter of a menu's label: after `&` in Qt and Windows, and after `_` in GTK."""

from collections.abc import Iterator, Sequence

import regex

from jaxdebias.markup.spans import Marked, Place
from jaxdebias.text.edits import Edit

_ACCELERATOR = regex.compile(
    r"(?<!\S)[(\"]?(?P<key>&\p{L})\p{L}*+(?![\w&=;])"
    r"|(?<!\S)\p{L}++(?P<doubtful>(?P<key>&\p{Ll}))\p{Ll}*+(?![\w&=;])"
    r"|(?P<doubtful>(?<!\S)(?:(?P<key>_\p{Lu})|\p{Lu}\p{Ll}*+(?P<key>_\p{Ll}))"
    r"|(?P<key>_(?<=^\p{Lu}\p{Ll}{1,20} _)\p{Ll}))\p{Ll}*+(?![\w(]|\.\w)"
)
"""`AT&T` and `max_size` have none. A doubtful one counts only in a short text with no full stop."""
_LONGEST_LABEL = 6


def accelerator(marked: Marked) -> Iterator[Place]:
    """Find the marked letter. A text that seems to have several has none."""
    text = marked.readable
    if len(found := list(_ACCELERATOR.finditer(text))) == 1:
        is_label = len(text.split()) <= _LONGEST_LABEL and not regex.search(r"\w[.!]$", text)
        if is_label or not found[0]["doubtful"]:
            yield Place(*found[0].span("key"), "character", "accelerator", found[0]["key"][1])


def key_of(sentence: Marked) -> str:
    """The sentence's accelerator with its sign, such as `&F`, even within a glossary's entry."""
    for span in sentence.spans.values():
        if span.name == "accelerator":
            return span.text
        if span.kind in ("entry", "phrase") and (found := _ACCELERATOR.search(span.text)):
            return found["key"]
    return ""


def marking(key: str, text: str, edits: Sequence[Edit]) -> Edit | None:
    """Mark a letter that no edit replaces: the key's own if it is there, or else the first."""

    def rank(at: int) -> tuple[bool, ...]:
        is_within_word = text[at - 1 : at].isalpha()
        return text[at].lower() != key[1].lower(), not text[at].isascii(), is_within_word

    cased = (found.start() for found in regex.finditer(r"[\p{Lu}\p{Ll}]", text))
    free = [at for at in cased if not any(edit.overlaps(at, at + 1) for edit in edits)]
    return Edit(at := min(free, key=rank), at, key[0]) if free else None


def appended(key: str, text: str) -> Edit:
    """In a script without letter case, the key follows the label in brackets."""
    end = len(text.rstrip(".…:："))
    return Edit(end, end, f"({key.upper()})")
