"""The layout within a line: markers at its start, and the gaps between its columns."""

from collections.abc import Iterator

import regex

from jaxdebias.markup.blocks import code_flags
from jaxdebias.markup.spans import MARK, Marked, Place
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import words_of

_ADMONITIONS = "admonition|attention|caution|danger|error|hint|important|note|seealso|tip|warning"
_MARKERS = lazy_regex(
    # Whole lines: a link's definition, a directive or a label of rST.
    r"^[ \t]*+(?:\[[^\[\]^\n]++\]: ++\S*[/.#]\w|\.\. _"
    rf"|\.\. (?!(?:{_ADMONITIONS}|rubric|topic)::)[^:\n]++(?::\w++)?::).*+"
    # Headings, quotations, lists, the admonitions and fields of rST, and GitHub's alerts.
    r"|^(?:[ \t]*+(?:#{1,6}|>++|[-*+•◦▪–—]|\d{1,3}[.)]|\[[ xX]\]|\[\^[\w-]++\]:"
    r"|\.\.(?: \w++::)?|:\w[\w .*-]*+:|>?\[![\w-]++\][+-]?)(?:[ \t]++|$))++"
    r"|(?<=[\w ])::$",
    regex.MULTILINE,
)
_DASH = lazy_regex(
    r"-(?=[¿¡\"“(]?(?P<word>\p{L}[\p{L}\p{M}'’-]*+)"
    r"(?P<after>[,.!?…]++(?!\w)| (?![ <-])|\ufffc|$))"
)
"""A dash before a word. It may be a speaker's, or a command's flag."""
_BEFORE_SENTENCE = lazy_regex(r"(?r)(?:^|\n|[.!?…][\"”»)]?\0{0,3} ) ?\0{0,3}")
_BEGINS_TEXT = lazy_regex(
    rf"\p{{Lu}}\p{{Ll}}|\p{{Lo}}|(?:{MARK}|\d++|\[[\d,*]++\]|\p{{Lu}}) \p{{L}}"
)
_GAP = lazy_regex(r"\s++(?:[|•·]\s++)?|\|")
_AFTER_COLUMN = lazy_regex(rf"[.!?:;{MARK}]|(?<!\w)-\S{{1,40}}", regex.REVERSE)


def code_blocks(marked: Marked) -> Iterator[Place]:
    """Find the lines of code in a text of several lines."""
    lines, start = marked.text.split("\n"), 0
    for line, is_code in zip(lines, code_flags(lines), strict=True):
        if is_code:
            yield Place(start, start + len(line), "break")
        start += len(line) + 1


def markers(marked: Marked) -> Iterator[Place]:
    return (Place(*found.span(), "break") for found in _MARKERS.finditer(marked.text))


def columns(marked: Marked) -> Iterator[Place]:
    """Find the tabs, line ends, bars and runs of spaces that separate texts.

    Two spaces within a sentence may be a typo. They are kept, but do not cut it.
    """
    text = marked.text
    is_table_row = text.startswith("|") and text.endswith("|")
    is_aligned = "   " in text or (text.count("  ") > 1 and not text.endswith((".", "!", "?")))
    for found in _GAP.finditer(text):
        if found[0] == "  " and not is_aligned:
            ends_column = _AFTER_COLUMN.match(text, 0, found.start())
            yield Place(*found.span(), "break" if ends_column else "gap")
        elif len(found[0]) > 1 or found[0] in "\t\r\n" or (found[0] == "|" and is_table_row):
            yield Place(*found.span(), "break")


def speakers(marked: Marked) -> Iterator[Place]:
    """Find the dashes of a dialogue, as in `-Is it far? -No.`

    Several dashes before sentences make a dialogue. A single one counts if it cannot be a flag.
    """
    shown = {"opens": "\0", "closes": "\0", "anchor": "\0", "gap": "\n", "break": "\n"}
    view = marked.showing({at: shown[s.kind] for at, s in marked.spans.items() if s.kind in shown})
    candidates = _DASH.finditer(marked.readable)
    dashes = [each for each in candidates if _BEFORE_SENTENCE.match(view, 0, each.start())]
    for found in dashes:
        word, after = found["word"], found["after"]
        is_capitalised = word[0].isupper() and word[1:].islower()
        is_spoken = is_capitalised or not word.isascii() or after.startswith(("?", "!", "…"))
        is_sentence = view.rstrip("\0").endswith((".", "!", "?"))
        is_dialogue = len(dashes) > 1 and len(word) > 1
        if is_spoken or is_dialogue or (word in ("I", "OK") and is_sentence):
            yield Place(*found.span(), "break")


def alternatives(marked: Marked) -> Iterator[Place]:
    """Find the bars between whole texts, such as the plural forms in `One file|Several files`.

    Each text must begin as a sentence does, or share a word's stem with the text before it. So the
    bar in `Set it to on|off` does not count.
    """
    texts = marked.readable.split("|")
    if len(texts) > 1 and all(map(_is_alternative, texts, texts[1:])):
        yield from (Place(*bar.span(), "break") for bar in regex.finditer(r"\|", marked.text))


def _is_alternative(earlier: str, text: str) -> bool:
    before, after = ({w[:4].lower() for w in words_of(t) if len(w) > 2} for t in (earlier, text))
    return bool(before and after) and bool(_BEGINS_TEXT.match(text) or before & after)
