"""A menu label's accelerator: the letter after `&` in Qt and Windows, or after `_` in GTK."""

from collections.abc import Iterator, Sequence

import regex

from jaxdebias.markup.spans import Marked, Place
from jaxdebias.text.edits import Edit
from jaxdebias.text.patterns import lazy_regex

_ACCELERATOR = lazy_regex(
    r"(?<!\S)[(\"]?(?P<key>&\p{L})\p{L}*+(?![\w&=;])"
    r"|(?<!\S)\p{L}++(?P<doubtful>(?P<key>&\p{Ll}))\p{Ll}*+(?![\w&=;])"
    r"|(?P<doubtful>(?<!\S)(?:(?P<key>_\p{Lu})|\p{Lu}\p{Ll}*+(?P<key>_\p{Ll}))"
    r"|(?P<key>_(?<=^\p{Lu}\p{Ll}{1,20} _)\p{Ll}))\p{Ll}*+(?![\w(]|\.\w)"
)
"""`AT&T` and `max_size` do not match. A `doubtful` match counts only in a short label."""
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


def marking(key: str, text: str, edits: Sequence[Edit] = ()) -> Edit | None:
    """An edit that marks the key's letter, or else the first letter, outside the other `edits`."""

    def rank(at: int) -> tuple[bool, ...]:
        is_within_word = text[at - 1 : at].isalpha()
        return text[at].lower() != key[1].lower(), not text[at].isascii(), is_within_word

    cased = (found.start() for found in regex.finditer(r"[\p{Lu}\p{Ll}]", text))
    free = [at for at in cased if not any(edit.overlaps(at, at + 1) for edit in edits)]
    best = min(free, key=rank, default=None)
    return None if best is None else Edit(best, best, key[0])


def appended(key: str, text: str) -> Edit:
    """An edit that appends the key in brackets, as is usual in scripts without letter case."""
    end = len(text.rstrip(".…:："))
    return Edit(end, end, f"({key.upper()})")
