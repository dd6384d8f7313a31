"""Make a memory's entry serve a text that differs from its source only in placeholders and tags."""

from collections import Counter
from typing import NamedTuple

import regex

from jaxdebias.markup import mark_spans
from jaxdebias.markup.messages import UNNUMBERED

_QUOTED = regex.compile(r"""(['"`‘“]?)(.+?)(['"’”]?)""", regex.DOTALL)
_ROLES = {"word": "\0", "number": "\0", "opens": "\1", "closes": "\2", "anchor": "\0", "gap": "\3"}
"""A span may take the place of another that has the same role."""
_WITHOUT_PAIRS = str.maketrans("", "", "\1\2")


class Template(NamedTuple):
    """A text, taken apart into its wording and its spans."""

    wording: str
    """It has the role of each span in that span's place."""
    spans: list[str]
    partners: dict[int, int]
    """For each tag that opens a pair, the place in `spans` of the one that closes it."""

    @classmethod
    def of(cls, text: str) -> "Template":
        marked, roles, spans = mark_spans(text), dict[int, str](), dict[int, str]()
        for at, span in marked.spans.items():
            # Another number can change the words around it, so it belongs to the wording.
            if span.kind not in _ROLES or span.text[0].isdigit():
                roles[at] = span.text
            else:
                left, spans[at], _ = in_quotes(span.text)
                roles[at] = f'"{_ROLES[span.kind]}"' if left else _ROLES[span.kind]
        places = {at: place for place, at in enumerate(spans)}
        pairs = {places[a]: places[b] for a, b in marked.tag_partners().items() if a < b}
        return cls(" ".join(marked.showing(roles).split()), list(spans.values()), pairs)

    @property
    def prose(self) -> str:
        return regex.sub("[\0-\3]", " ", self.wording)


def adapted(new: Template, source: str, target: str) -> str | None:
    """An entry's target with the spans of a new text, or None if the two differ in more than those.

    >>> adapted(Template.of("<i>%(n)d</i> new files"), "<b>%d</b> new files", "<b>%d</b> nouveaux")
    '<i>%(n)d</i> nouveaux'
    """
    old = Template.of(source)
    if (old.wording, old.partners) == (new.wording, new.partners):
        replacements = new.spans
    elif not new.partners and old.wording.translate(_WITHOUT_PAIRS) == new.wording:
        tags, rest = {*old.partners, *old.partners.values()}, iter(new.spans)
        replacements = ["" if place in tags else next(rest, "") for place in range(len(old.spans))]
    else:
        return None
    if replacements == old.spans:
        return target
    changed = {span for span, other in zip(old.spans, replacements, strict=True) if span != other}
    longest_first = sorted(set(old.spans), key=len, reverse=True)
    pieces = regex.split(f"({'|'.join(map(regex.escape, longest_first))})", target)
    lacking = Counter(old.spans) - Counter(pieces[1::2])
    if changed & set(lacking) or (places := _places(pieces[1::2], old)) is None:
        return None
    # A program fills unnumbered directives in order, so the target may not have moved them.
    unnumbered = [place for place in places if UNNUMBERED.search(replacements[place])]
    if unnumbered != sorted(unnumbered) or (unnumbered and lacking):
        return None
    pieces[1::2] = [replacements[place] for place in places]
    return "".join(pieces)


def _places(found: list[str], source: Template) -> list[int] | None:
    """Which of the source's spans each one in the target is. Equal ones come in the same order."""
    free, due, places = list(range(len(source.spans))), list[int](), list[int]()
    for text in found:
        if due and source.spans[due[-1]] == text:
            place = due.pop()
        else:
            alike = (each for each in free if source.spans[each] == text)
            if (place := next(alike, -1)) < 0:
                return None
            free.remove(place)
        if place in source.partners:
            due.append(source.partners[place])
            free = [each for each in free if each != due[-1]]
        places.append(place)
    return places


def in_quotes(text: str) -> tuple[str, str, str]:
    """The opening mark, the rest and the closing mark. Backticks on both sides are code."""
    found = _QUOTED.fullmatch(text)
    return (found[1], found[2], found[3]) if found and found[1] and found[3] else ("", text, "")
