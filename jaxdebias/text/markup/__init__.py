"""Find the spans of a line that must come through a translation unchanged.

Three rules cover most of it. What encodes a character is that character, what brackets text is a
tag, and what is not an ordinary word is carried as it is.
"""

import dataclasses
from collections.abc import Sequence

import regex

from jaxdebias.text.markup import (
    accelerators,
    characters,
    code,
    elements,
    emoji,
    keep,
    latex,
    layout,
    markdown,
    messages,
    words,
)
from jaxdebias.text.spans import Marked

_FINDERS = (
    code.own_marks,
    layout.code_blocks,
    layout.markers,
    code.enclosed,
    code.addresses,
    characters.backslashed,
    latex.mathematics,
    elements.tags,
    elements.untranslated,
    elements.roles,
    latex.commands,
    markdown.links,
    messages.braces,
    characters.entities,
    characters.invisible,
    messages.directives,
    emoji.emoji,
    markdown.emphasis,
    accelerators.accelerator,
    layout.columns,
    words.unusual,
    words.wrapped,
    words.runs,
)
"""Each sees only a mark for what those before it found. All take linear time."""

_PLAIN_PROSE = regex.compile(r"(?:\p{Lu}*+\p{Ll}*+(?<=\p{L})(?:['’-]|[,.;!?]?+ |[.!?]?+$))++")
"""Words and common punctuation, in which no finder would find anything."""


def mark_spans(text: str, patterns: Sequence[regex.Pattern[str]] = ()) -> Marked:
    """Fold each span of a line into a mark. `patterns` are the user's own.

    >>> [span.text for span in mark_spans("Run <b>now</b> with --force, {name}.").spans.values()]
    ['<b>', '</b>', '--force', '{name}']
    """
    marked = Marked(text)
    for find in () if _PLAIN_PROSE.fullmatch(text) else _FINDERS:
        marked = marked.with_spans(find(marked))
    marked = marked.with_spans(keep.matches(marked, patterns))
    return dataclasses.replace(marked, escapes=characters.escapes_of(marked))
