"""What software messages hold: format directives, placeholders and ICU choices."""

from collections.abc import Iterator

import regex

from jaxdebias.markup.brackets import closers
from jaxdebias.markup.spans import Marked, Place

_SIZE = r"(?:\d++|\*(?:\d++\$)?)"
_CONVERSION = rf"[-+#0']{{0,5}}+{_SIZE}?(?:\.{_SIZE}?)?(?:hh|ll|[hlLqjzZt])?(?P<type>[A-Za-z@])"
_DIRECTIVE = regex.compile(
    r"%%|%[A-Z_]{2,}+%|%<PRI\w++>"
    r"|%[-+#0]{0,5}+(?:[\d.*]{0,9}+\[\d++\]){1,3}+[\d.*]{0,9}+(?P<type>[A-Za-z])"  # As in Go.
    rf"|(?<!\d)%(?:\([\w.-]++\)|\d++\$)?{_CONVERSION}|(?<!\d)%\d(?![\d.,]?\d)|(?<![\d ]\s?)% d\b"
    rf"|%(?!-[a-z]){_CONVERSION}(?![a-z])"  # After a digit, a word makes it a percentage.
)
UNNUMBERED = regex.compile(rf"%%(*SKIP)(*FAIL)|%{_CONVERSION}|\{{(?:[:!][^{{}}]*+)?\}}")
"""Directives such as `%s` and `{}`, which take their arguments in order."""

_ONLY_IN_C = regex.compile(r"%[-+#\d.]*+(?:(?:hh|ll|[hljz])[diux]|@)")

_CHOICE = regex.compile(r"\{\s*+[\w.]++\s*+,\s*+(?P<type>plural|selectordinal|select)\s*+,")
_BRANCH = regex.compile(r"\s*+(?:offset:\s*+\d++\s*+)?=?[\w-]++\s*+\{")
_PROSE = r"(?:[\p{L}\p{M}\d,-]| (?! )(?<!  )|(?<=\p{L})['’](?=\p{L})|\{\w++\})*"
_WORDS_BEFORE = regex.compile(rf"(?r)(?<=^|[。！？:=\"> \t\n}}]){_PROSE}")
_WORDS_AFTER = regex.compile(rf"{_PROSE}(?:(?<! )[.!?…。]++(?!\w)|(?<! )(?![\w.(]))")
"""Only plain words and placeholders move, so that any syntax around the message stays as it is."""
_MOST_MOVED = 200
"""Characters, on each side."""


def directives(marked: Marked) -> Iterator[Place]:
    """Find the directives of `printf` and its relatives."""
    for found in _DIRECTIVE.finditer(marked.text):
        yield Place(*found.span(), "number" if found["type"] in ("d", "i", "u", "f") else "word")


def braces(marked: Marked) -> Iterator[Place]:
    """Braces hold a placeholder, or else an ICU choice, each of whose branches is prose."""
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
            yield Place(start - has_sigil, ends[start] + 1)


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


def numbered(directive: str, place: int, source: str) -> str | None:
    """The directive, tied to the argument at this place from 0, if its language can do that.

    Python's `%` cannot, so `%s` is numbered only in a source that is surely for C or Objective-C.

    >>> numbered("{:>5}", 1, "{} {:>5}"), numbered("%s", 0, "%s %zu"), numbered("%s", 0, "%s %d")
    ('{1:>5}', '%1$s', None)
    """
    if directive[0] == "{":
        return f"{{{place}{directive[1:]}"
    is_c = _ONLY_IN_C.search(source) and "*" not in directive and directive[-1] in "cdefgiopsuxX@"
    return f"%{place + 1}${directive[1:]}" if is_c else None


def with_directives_of(source: str, text: str) -> str:
    """The text, with the unnumbered directives that it shares with the source in that order.

    >>> with_directives_of("%d of %s", "%s: %d")
    '%d: %s'
    """
    wanted = [found[0] for found in UNNUMBERED.finditer(source)]
    if len(wanted) < 2 or sorted(wanted) != sorted(m[0] for m in UNNUMBERED.finditer(text)):
        return text
    in_order = iter(wanted)
    return UNNUMBERED.sub(lambda _: next(in_order), text)
