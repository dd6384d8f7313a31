"""Find the spans of a line that must come through a translation unchanged.

Three rules cover most cases. An entity or an escape is read as the character that it encodes.
Markup that encloses text is a tag. Anything else that is not an ordinary word is kept as it is.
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
    """The finders in the order in which they run, each with the characters that trigger it.

    A finder with no triggers always runs. It sees each span found before it as one mark, and takes
    linear time.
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
    """Replace each span of a line by a mark. The matches of the user's `patterns` are spans too.

    >>> [span.text for span in mark_spans("Run <b>now</b> with --force, {name}.").spans.values()]
    ['<b>', '</b>', '--force', '{name}']
    """
    marked = Marked(text)
    if is_plain_prose(text):
        return marked.with_spans(keep.matches(marked, patterns))
    signs = set(text if text.isascii() else text + _BEYOND_ASCII)
    for find, triggers in _finders(language):
        if not triggers or not signs.isdisjoint(triggers):
            marked = marked.with_spans(find(marked))
    marked = marked.with_spans(keep.matches(marked, patterns))
    directives = len(messages.UNNUMBERED.findall(text))
    return replace(marked, escapes=characters.escapes_of(marked), directives=directives)
