"""Compare the placeholders, tags, code and addresses of two texts."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

from jaxdebias.checks.faults import Fault
from jaxdebias.markup import code, elements, messages
from jaxdebias.markup.spans import Marked, Span

_MAY_BE_DIRECTIVE = re.compile(r"%(?![\s.,;)]|$)")
_FINDERS = (code.enclosed, code.addresses, elements.tags, messages.braces, messages.directives)
_POSITION = re.compile(r"(?<=^%)\d+\$|(?<=^\{)\d+(?=[:!}])")
"""A translation may number its directives, so as to reorder them."""
_BARE_TAG = re.compile(r"<[^\W\d]{4,}+ ?/>")
"""A tag such as a transcript's `<laugh/>`, whose name may be translated."""
_QUOTED_DIRECTIVE = re.compile(r"`(%[\w$.]{1,9}+|\{\w*+\})`")
_NAMED = re.compile(r"[$%]?[{(]+\s*\w")


Placeholders: TypeAlias = dict[tuple[int, int], str]
"""For the range of each placeholder, its key: the part of it that a translation must keep."""


def placeholders_of(text: str) -> Placeholders:
    """Find a text's placeholders, tags, code spans and addresses.

    >>> list(placeholders_of('<a title="Help">%2$s</a> needs {path} or <file>').values())
    ['opens <a', '%s', 'closes <a', '{path}']
    """
    has_markup = "<" in text or "{" in text or "`" in text or "://" in text
    if not (has_markup or ("%" in text and _MAY_BE_DIRECTIVE.search(text))):
        return {}
    marked = Marked(_QUOTED_DIRECTIVE.sub(r" \1 ", text))
    for find in _FINDERS:
        marked = marked.with_spans(find(marked))
    found, shift, partners = {}, 0, marked.tag_partners()
    for at, span in marked.spans.items():
        if key := _key(span, is_paired=at in partners):
            found[at + shift, at + shift + len(span.text)] = key
        shift += len(span.text) - 1
    return found


def changed_placeholders(
    source: str, theirs: Placeholders, translation: str, ours: Placeholders
) -> Iterator[Fault]:
    """Faults for added placeholders, and for missing ones that no added one accounts for."""
    extra, missing = list(_surplus(ours, theirs, source)), list(_surplus(theirs, ours, translation))
    yield from (Fault.at("placeholder", translation, span) for span in extra)
    for span in missing[len(extra) :]:
        yield Fault.at("placeholder", source, span, in_source=True)


def _surplus(own: Placeholders, others: Placeholders, other_text: str) -> Iterator[tuple[int, int]]:
    """The ranges of the placeholders that occur more often than in the other text."""
    allowed, seen = Counter(others.values()), Counter[str]()
    for span, key in own.items():
        seen[key] += 1
        # A placeholder with a name may be used more or less often, as in a plural's branches.
        is_named = allowed[key] and _NAMED.match(key)
        is_requoted = key.startswith("`") and key.strip("`") in other_text
        if seen[key] > allowed[key] and not is_named and not is_requoted:
            yield span


def _key(span: Span, *, is_paired: bool) -> str:
    """A span's key. It is empty for what a translation may change, such as a plural's syntax."""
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
