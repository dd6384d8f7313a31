"""A text in which each span that the model must not translate is replaced by one character."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct, field

MARK = "\ufffc"
"""Unicode's object replacement character. It holds the place of a span."""

Kind: TypeAlias = Literal[
    "word",  # It stands for a word of the sentence, as `{name}` does.
    "number",  # It stands for a number, as `%d` does.
    "symbol",  # A sign that the tokenizer lacks.
    "entry",  # The source side of a glossary entry.
    "phrase",  # The words that a required phrase is to translate.
    "opens",  # A tag that begins some text.
    "closes",  # A tag that ends it.
    "anchor",  # A tag on its own, such as a comment.
    "gap",  # It stands for a space, as `<br>` does.
    "break",  # Layout that no sentence runs across, such as a tab.
    "character",  # It encodes one character, as `&amp;` does.
]
TAGS = ("opens", "closes", "anchor", "gap")
"""These kinds are hidden from the model, and put back by alignment."""


class Span(NamedTuple):
    text: str
    """The span as the user wrote it."""
    kind: Kind
    name: str = ""
    """The name that the two tags of a pair share, or the sort of an encoded character."""
    reading: str | None = None
    """What the model may read instead: a character, a simpler spelling, or a target."""


class Place(NamedTuple):
    """A span that has been found, at `text[start:stop]`."""

    start: int
    stop: int
    kind: Kind = "word"
    name: str = ""
    reading: str | None = None


class Marked(Struct, frozen=True, dict=True):
    """A `text` with a `MARK` in the place of each span. `str` gives the original back.

    >>> marked = Marked("Hello {name}!").with_spans([Place(6, 12)])
    >>> len(marked.text), marked.spans[6].text, str(marked)
    (8, '{name}', 'Hello {name}!')
    """

    text: str
    spans: Mapping[int, Span] = field(default_factory=dict)
    """The spans by their position in `text`, in order."""
    escapes: Mapping[str, str] = field(default_factory=dict)
    """How the line writes certain characters, such as `&amp;` for `&`."""
    directives: int = 0
    """How many of the whole line's directives take their arguments in order, as `%s` does."""

    def __str__(self) -> str:
        return self.original(0, len(self.text))

    def original(self, start: int, stop: int) -> str:
        parts = []
        for position, span in self._within(start, stop):
            parts += [self.text[start:position], span.text]
            start = position + 1
        return "".join(parts) + self.text[start:stop]

    @cached_property
    def readable(self) -> str:
        """`text`, with each encoded character in the place of its mark."""
        return self.showing(
            {at: span.reading or "" for at, span in self.spans.items() if span.kind == "character"}
        )

    def showing(self, characters: Mapping[int, str]) -> str:
        """`text`, with other characters at some positions."""
        if not characters:
            return self.text
        shown = list(self.text)
        for at, character in characters.items():
            shown[at] = character
        return "".join(shown)

    def kind_at(self, position: int) -> Kind | None:
        return span.kind if (span := self.spans.get(position)) else None

    def cut(self, start: int, stop: int) -> "Marked":
        spans = {position - start: span for position, span in self._within(start, stop)}
        return Marked(self.text[start:stop], spans, self.escapes, self.directives)

    def with_spans(self, places: Iterable[Place]) -> "Marked":
        """Replace each place by a mark. Any older spans within it become part of the new span.

        If places overlap, the one that begins first wins, and then the longer.
        """
        ordered = sorted(places, key=lambda place: (place.start, -place.stop))
        if not ordered:
            return self
        parts, spans, done, shift = [], dict[int, Span](), 0, 0
        for start, stop, kind, name, reading in ordered:
            if start >= done and stop > start:
                spans.update((at - shift, span) for at, span in self._within(done, start))
                spans[start - shift] = Span(self.original(start, stop), kind, name, reading)
                parts += [self.text[done:start], MARK]
                done, shift = stop, shift + stop - start - 1
        spans.update((at - shift, span) for at, span in self._within(done, len(self.text)))
        return Marked("".join(parts) + self.text[done:], spans, self.escapes, self.directives)

    def tag_partners(self) -> dict[int, int]:
        """A map from each tag's position to its partner's, for the tags that pair up and nest."""
        partners, stack, waiting = dict[int, int](), list[int](), dict[str, int]()
        for position, span in self.spans.items():
            if span.kind == "opens":
                stack.append(position)
                waiting[span.name] = waiting.get(span.name, 0) + 1
            while span.kind == "closes" and waiting.get(span.name):
                name = self.spans[opener := stack.pop()].name
                waiting[name] -= 1
                if name == span.name:
                    partners |= {opener: position, position: opener}
                    break
        return partners

    def _within(self, start: int, stop: int) -> Iterator[tuple[int, Span]]:
        while self.spans and (start := self.text.find(MARK, start, stop)) >= 0:
            if start in self.spans:
                yield start, self.spans[start]
            start += 1
