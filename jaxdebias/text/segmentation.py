"""Cut a line into the sentences that need translating, and the text between them that does not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxdebias.text.layout import cells
from jaxdebias.text.lines import Line
from jaxdebias.text.sentences import sentence_starts
from jaxdebias.text.spans import MARK, Marked, mark_spans
from jaxdebias.text.spelling import Alphabet

_LETTER = re.compile(r"[^\W\d_]")


class Sentence(NamedTuple):
    marked: Marked
    before: str | None = None
    """What stands between it and the sentence before. None is an ordinary gap."""


def segment(line: Line, alphabet: Alphabet, language: str | None) -> tuple[list[Sentence], str]:
    """The sentences, and what follows the last. With no `language`, each column is one."""
    sentences: list[Sentence] = []
    literal = ""
    for place, cell in enumerate(cells(line)):
        if place % 2 == 0:
            literal += cell
            continue
        marked = mark_spans(cell, alphabet)
        for text in _sentences(marked, language):
            left, core, right = _peel(Marked(text, marked.spans))
            literal += left
            if core:
                is_ordinary = literal == "" or (literal == " " and bool(sentences))
                sentences.append(
                    Sentence(Marked(core, marked.spans), None if is_ordinary else literal)
                )
                literal = ""
            literal += right
    return sentences, literal


def _sentences(marked: Marked, language: str | None) -> Iterator[str]:
    """They add up to the text. The splitter sees no tags, and a digit for any other span."""
    text = marked.text
    if language is None:
        yield text
        return
    if marked.spans:
        places = [i for i, c in enumerate(text) if not (MARK.match(c) and marked.span(c).is_tag)]
        seen = MARK.sub("0", "".join(text[place] for place in places))
        starts = [places[start] for start in sentence_starts(seen, language)]
    else:
        starts = sentence_starts(text, language)
    for index, start in enumerate(starts):  # A tag that opens belongs to the sentence after it.
        while (
            marked.spans
            and MARK.match(text[start - 1])
            and marked.span(text[start - 1]).kind == "opens"
        ):
            starts[index] = start = start - 1
    yield from (
        text[start:stop] for start, stop in zip([0, *starts], [*starts, len(text)], strict=True)
    )


def _peel(marked: Marked) -> tuple[str, str, str]:
    """Split off the spaces, symbols and tags at the edges, which need no model to be placed."""
    text = marked.text
    has_words = _LETTER.search(text) or any(
        marked.span(mark).spelling for mark in MARK.findall(text)
    )
    if not has_words:
        return str(marked), "", ""
    if not marked.spans:
        return text.partition(text.strip())
    start, stop = 0, len(text)
    while True:
        core = text[start:stop].strip()
        start = text.index(core, start)
        stop = start + len(core)
        partners = _partners(marked, start, stop)
        if partners.get(start) == stop - 1:
            start, stop = start + 1, stop - 1
        elif _is_loose(marked, start, partners):
            start += 1
        elif _is_loose(marked, stop - 1, partners):
            stop -= 1
        else:
            break
    return str(marked._replace(text=text[:start])), core, str(marked._replace(text=text[stop:]))


def _is_loose(marked: Marked, place: int, partners: dict[int, int]) -> bool:
    if not MARK.match(mark := marked.text[place]) or place in partners:
        return False
    return marked.span(mark).is_tag or marked.span(mark).kind == "symbol"


def _partners(marked: Marked, start: int, stop: int) -> dict[int, int]:
    """The places of the tags that pair up within a range, each by the other's."""
    waiting: dict[str, list[int]] = {}
    partners: dict[int, int] = {}
    for found in MARK.finditer(marked.text, start, stop):
        span = marked.span(found[0])
        if span.kind == "opens":
            waiting.setdefault(span.name, []).append(found.start())
        elif span.kind == "closes" and waiting.get(span.name):
            opener = waiting[span.name].pop()
            partners |= {opener: found.start(), found.start(): opener}
    return partners
