"""Find the spans of a line that must come through a translation unchanged.

Three rules cover most of it. What encodes a character is that character, what brackets text is a
tag, and what is not an ordinary word is carried as it is.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import regex
from msgspec.structs import replace

from jaxdebias.markup import (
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
from jaxdebias.markup.prose import is_plain_prose
from jaxdebias.markup.spans import MARK, Marked, Place

_BEYOND_ASCII = "\x80"


@cache
def _finders(language: str | None) -> Sequence[tuple[Callable[[Marked], Iterable[Place]], str]]:
    """Each sees only a mark for what those before it found. All take linear time.

    Beside each are the signs of which a line must have one, or else none if it always runs.
    """
    return (
        (code.own_marks, MARK),
        (layout.code_blocks, "\n"),
        (layout.markers, ""),
        (code.enclosed, "`<{"),
        (code.addresses, ""),
        (elements.braced_tags, "{"),
        (characters.backslashed, "\\'"),
        (latex.mathematics, "\\$"),
        (elements.tags, "<["),
        (elements.untranslated, "<["),
        (elements.roles, "<"),
        (latex.commands, "\\"),
        (markdown.links, "["),
        (messages.braces, "{"),
        (characters.entities, "&"),
        (characters.isolates, _BEYOND_ASCII),
        (characters.invisible, f"&\\{_BEYOND_ASCII}"),
        (messages.directives, "%"),
        (emoji.emoji, f":;<\\{_BEYOND_ASCII}"),
        (markdown.emphasis, "*_~"),
        (accelerators.accelerator, "&_\\"),
        (layout.columns, ""),
        (layout.speakers, "-"),
        (layout.alternatives, "|"),
        (partial(words.unusual, language=language), ""),
        (words.wrapped, ""),
        (words.runs, ""),
    )


def mark_spans(
    text: str, patterns: Sequence[regex.Pattern[str]] = (), language: str | None = None
) -> Marked:
    """Fold each span of a line into a mark. `patterns` are the user's own.

    >>> [span.text for span in mark_spans("Run <b>now</b> with --force, {name}.").spans.values()]
    ['<b>', '</b>', '--force', '{name}']
    """
    marked = Marked(text)
    if is_plain_prose(text):
        return marked.with_spans(keep.matches(marked, patterns)) if patterns else marked
    signs = set(text if text.isascii() else text + _BEYOND_ASCII)
    for find, needed in _finders(language):
        if not (needed and signs.isdisjoint(needed)):
            marked = marked.with_spans(find(marked))
    marked = marked.with_spans(keep.matches(marked, patterns))
    directives = len(messages.UNNUMBERED.findall(text))
    return replace(marked, escapes=characters.escapes_of(marked), directives=directives)
