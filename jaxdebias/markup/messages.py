"""The markup of software messages: format directives, placeholders and ICU choices."""

from collections.abc import Iterator

import regex

from jaxdebias.markup.brackets import closers
from jaxdebias.markup.spans import Marked, Place
from jaxdebias.text.patterns import lazy_regex

_SIZE = r"(?:\d++|\*(?:\d++\$)?)"
_CONVERSION = rf"[-+#0']{{0,5}}+{_SIZE}?(?:\.{_SIZE}?)?(?:hh|ll|[hlLqjzZt])?(?P<type>[A-Za-z@])"
_DIRECTIVE = lazy_regex(
    r"%%|%[A-Z_]{2,}+%|%<PRI\w++>"
    r"|%[-+#0]{0,5}+(?:[\d.*]{0,9}+\[\d++\]){1,3}+[\d.*]{0,9}+(?P<type>[A-Za-z])"  # As in Go.
    rf"|(?<!\d)%(?:\([\w.-]++\)|\d++\$)?{_CONVERSION}|(?<!\d)%\d(?![\d.,]?\d)|(?<![\d ]\s?)% d\b"
    rf"|%(?!-[a-z]){_CONVERSION}(?![a-z])"  # After a digit, a word makes it a percentage.
)
UNNUMBERED = lazy_regex(rf"%%(*SKIP)(*FAIL)|%{_CONVERSION}|\{{(?:[:!][^{{}}]*+)?\}}")
"""Directives such as `%s` and `{}`, which take their arguments in order."""

_CHOICE = lazy_regex(r"\{\s*+[\w.]++\s*+,\s*+(?P<type>plural|selectordinal|select)\s*+,")
_BRANCH = lazy_regex(r"\s*+(?:offset:\s*+\d++\s*+)?=?[\w-]++\s*+\{")
_PROSE = r"(?:[\p{L}\p{M}\d,-]| (?! )(?<!  )|(?<=\p{L})['’](?=\p{L})|\{\w++\})*"
_WORDS_BEFORE = lazy_regex(rf"(?r)(?<=^|[。！？:=\"> \t\n}}]){_PROSE}")
_WORDS_AFTER = lazy_regex(rf"{_PROSE}(?:(?<! )[.!?…。]++(?!\w)|(?<! )(?![\w.(]))")
"""Only plain words and placeholders move, so that any syntax around the message stays as it is."""
_MOST_MOVED = 200
"""The most characters that move into a choice's branches from each side."""


def directives(marked: Marked) -> Iterator[Place]:
    """Find the directives of `printf` and its relatives."""
    for found in _DIRECTIVE.finditer(marked.text):
        yield Place(*found.span(), "number" if found["type"] in ("d", "i", "u", "f") else "word")


def braces(marked: Marked) -> Iterator[Place]:
    """Find placeholders in braces, and the syntax around the branches of each ICU choice."""
    text, branches, plural_end = marked.text, set[int](), 0
    ends = closers(text, "{}")
    for start in sorted(ends):
        if start in branches:
            continue
        if (head := _CHOICE.match(text, start)) and (own := _branches(text, head, ends)):
            branches.update(own)
            edges = [start, *(edge for at in own for edge in (at + 1, ends[at])), ends[start] + 1]
            for first, stop in zip(edges[::2], edges[1::2], strict=True):
                yield Place(first, stop, "break", "icu")
            if head["type"] != "select" and start >= plural_end:
                plural_end = ends[start]
                signs = regex.finditer("#", text, pos=start, endpos=plural_end)
                yield from (Place(*sign.span(), "number") for sign in signs)
        else:
            has_sigil = text[start - 1 : start] in ("$", "%", "#")
            yield Place(start - 1 if has_sigil else start, ends[start] + 1)


def _branches(text: str, head: regex.Match[str], ends: dict[int, int]) -> list[int]:
    """Where each branch of a choice opens. There are none if the choice is malformed."""
    opened, position = [], head.end()
    while (branch := _BRANCH.match(text, position)) and branch.end() - 1 in ends:
        opened.append(branch.end() - 1)
        position = ends[opened[-1]] + 1
    return opened if regex.compile(r"\s*+\}").match(text, position) else []


def with_whole_branches(text: str, depth: int = 3) -> str:
    """Move the words beside each ICU choice into its branches, which become whole sentences.

    >>> with_whole_branches("Hi. See {n, plural, one {# car} other {# cars}} now.")
    'Hi. {n, plural, one {See # car now.} other {See # cars now.}}'
    """
    if not depth or "`" in text:
        return text
    ends, parts, done = closers(text, "{}"), [], 0
    for head in _CHOICE.finditer(text):
        start = head.start()
        if start < done or start not in ends or not (own := _branches(text, head, ends)):
            continue
        stop = ends[start] + 1
        before = _WORDS_BEFORE.match(text, max(done, start - _MOST_MOVED), start)
        after = _WORDS_AFTER.match(text, stop, stop + _MOST_MOVED)
        left, right = (found[0] if found else "" for found in (before, after))
        left = left.lstrip(" ,-")
        if not any(map(str.isalpha, left + right)):
            left = right = ""
        parts.append(text[done : start - len(left)])
        for at in own:
            whole = with_whole_branches(left + text[at + 1 : ends[at]] + right, depth - 1)
            parts += [text[start : at + 1], whole]
            start = ends[at]
        parts.append(text[start:stop])
        done = stop + len(right)
    return "".join(parts) + text[done:]


def has_directive(span: str) -> bool:
    """Whether a span holds a directive. The `%20` of a URL is none."""
    return "://" not in span and bool(_DIRECTIVE.search(span))


def without_directives(text: str) -> str:
    return _DIRECTIVE.sub("", text)
