"""Compare the placeholders, tags, code and addresses of two texts."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from jaxdebias.checks.faults import Fault
from jaxdebias.markup import code, elements, messages
from jaxdebias.markup.spans import Marked, Span

MAY_HAVE_PLACEHOLDERS = re.compile(r"[<{`]|%(?![\s.,;)]|$)|://")
_FINDERS = (code.enclosed, code.addresses, elements.tags, messages.braces, messages.directives)
_POSITION = re.compile(r"(?<=^%)\d+\$|(?<=^\{)\d+(?=[:!}])")
"""A translation may number its directives, so as to reorder them."""
_BARE_TAG = re.compile(r"<[^\W\d]{4,}+ ?/>")
"""Such as a transcript's `<laugh/>`, whose name may be translated."""
_QUOTED_DIRECTIVE = re.compile(r"`(%[\w$.]{1,9}+|\{\w*+\})`")
_NAMED = re.compile(r"[$%]?[{(]+\s*\w")


class Placeholder(NamedTuple):
    start: int
    stop: int
    key: str
    """What a translation must keep of it."""


def placeholders_of(text: str) -> list[Placeholder]:
    """
    >>> [each.key for each in placeholders_of('<a title="Help">%2$s</a> needs {path} or <file>')]
    ['opens <a', '%s', 'closes <a', '{path}']
    """
    if not MAY_HAVE_PLACEHOLDERS.search(text):
        return []
    marked = Marked(_QUOTED_DIRECTIVE.sub(r" \1 ", text))
    for find in _FINDERS:
        marked = marked.with_spans(find(marked))
    found, shift, partners = [], 0, marked.tag_partners()
    for at, span in marked.spans.items():
        if key := _key(span, is_paired=at in partners):
            found.append(Placeholder(at + shift, at + shift + len(span.text), key))
        shift += len(span.text) - 1
    return found


def changed_placeholders(
    source: str, theirs: list[Placeholder], translation: str, ours: list[Placeholder]
) -> Iterator[Fault]:
    """The translation's that the source lacks, and the source's in whose place there is none."""
    extra, missing = list(_surplus(ours, theirs, source)), list(_surplus(theirs, ours, translation))
    yield from (Fault.at("placeholder", translation, span) for span in extra)
    for span in missing[len(extra) :]:
        yield Fault.at("placeholder", source, span, in_source=True)


def _surplus(
    own: list[Placeholder], others: list[Placeholder], other_text: str
) -> Iterator[tuple[int, int]]:
    allowed, seen = Counter(each.key for each in others), Counter[str]()
    for start, stop, key in own:
        seen[key] += 1
        # A placeholder with a name may be used more or less often, as in a plural's branches.
        is_named = allowed[key] and _NAMED.match(key)
        if seen[key] > allowed[key] and not is_named:
            is_requoted = key.startswith("`") and key.strip("`") in other_text
            yield from () if is_requoted else [(start, stop)]


def _key(span: Span, *, is_paired: bool) -> str:
    """It is empty for what a translation may change, such as the branches of a plural."""
    if span.kind == "break" or span.name == "`" or span.text in ("%%", "#"):
        return ""
    if span.kind in ("opens", "closes"):
        # A lone `<file>` is a word in brackets. The text of an attribute may be translated.
        is_word = span.kind == "opens" and not is_paired and "=" not in span.text
        return "" if is_word else f"{span.kind} {span.name}"
    if _BARE_TAG.fullmatch(span.text):
        return ""
    if span.text.startswith("<") and "=" in span.text and " id=" not in span.text:
        return span.text.split()[0]
    return _POSITION.sub("", span.text)
