"""Cut lines into the parts that a model is given, and tokenise those."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.lists.records import Segment
from jaxdebias.markup.spans import Marked, Place
from jaxdebias.protection.masking import Masked, Masker
from jaxdebias.protection.segmentation import Segmenter, Sentence
from jaxdebias.text.lines import Line
from jaxdebias.text.sentences import shorten
from jaxdebias.text.words import count_words
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.glossary.entries import Glossary
from jaxdebias.translate.part import Part

_LONGEST_SENTENCE = 200
"""Tokens. Translation models have seen few longer sentences, and drop much of one."""
_ORDINARY_WORDS, _ORDINARY_CHARACTERS = 100, 700
_LONGEST_TOKEN = 40
"""Characters. A text with more than this for each token is too long, and need not be tokenised."""


class _Draft(NamedTuple):
    """A line that is cut, but not yet tokenised."""

    line: Line
    tag: str | None
    """The language tag with which it began."""
    sentences: list[Sentence]
    masked: list[Masked]
    after: str


class Preparer:
    """Gives the model each line as it is written. `ProtectingPreparer` hides its markup."""

    def __init__(
        self,
        direction: Direction,
        *,
        split: bool = False,
        glossary: Glossary | None = None,
        keep: Sequence[regex.Pattern[str]] = (),
    ) -> None:
        source, target = direction.tokenizer.source, direction.tokenizer.target
        self._vocabulary, self._framing = source, direction.framing
        self._positions = direction.facts.max_positions
        language = direction.source_language
        self._splits = split and language is not None
        entries = glossary.find if glossary else None
        self._segmenter = Segmenter(source.alphabet, language, entries, keep, splits=split)
        self._masker = Masker(
            source.alphabet,
            target.alphabet,
            language,
            lambda: direction.profile.placeholder_style == "number",
        )

    def structured(self, lines: Iterable[Line], *, quietly: bool = False) -> Iterable[Line]:
        """Mark what depends on the lines before, such as being inside a code fence."""
        return lines

    def cut(self, line: Line, segmenter: Segmenter) -> tuple[list[Sentence], str]:
        """The sentences of a line in the segmenter's language, and the text after the last."""
        return segmenter.verbatim(line.text), ""

    def __call__(self, lines: Iterable[Line]) -> list[Part]:
        """At least one part for each line. None has more tokens than the model has positions."""
        return [part for parts in self._parts_by_line(lines) for part in parts]

    def with_spans(self, part: Part, places: Sequence[Place]) -> Part:
        """The same part with more spans, or as it was if those would make it too long."""
        changed = self._masked_again(part, part.marked.with_spans(places), part.masked.acronyms)
        return part if changed is part else changed._replace(needs_alignment=True)

    def with_acronyms(self, part: Part, words: Sequence[str]) -> Part:
        """The same part in capitals, of which the model reads these words as they are written."""
        return self._masked_again(part, part.marked, words)

    def _parts_by_line(self, lines: Iterable[Line]) -> Iterator[list[Part]]:
        drafts = list(map(self._draft, lines))
        tokens = iter(self._vocabulary.encode_all([m.text for d in drafts for m in d.masked]))
        return (self._parts(draft, [next(tokens) for _ in draft.masked]) for draft in drafts)

    def _mask(
        self, marked: Marked, line: Line, prefix: str = "", acronyms: Sequence[str] = ()
    ) -> Masked:
        return self._masker.mask_spans(marked, prefix, line.plural)

    def _needs_alignment(self, masked: Masked) -> bool:
        return masked.needs_alignment

    def _unread(self, line: Line, segment: Segment, is_first: bool) -> list[Part]:
        """The parts for a sentence that has no tokens."""
        return []

    def _masked_again(self, part: Part, marked: Marked, acronyms: Sequence[str]) -> Part:
        masked = self._mask(marked, part.line, part.masked.prefix[1], acronyms)
        tokens, span = self._framed(masked, self._vocabulary.encode(masked.text), part.segment)
        changed = part._replace(tokens=tokens, span=span, marked=marked, masked=masked)
        return changed if len(tokens) <= self._positions else part

    def _draft(self, line: Line) -> _Draft:
        tag, text = self._framing.opening(line.number, line.text)
        line = line._replace(text=text) if tag else line
        sentences, after = self.cut(line, self._segmenter)
        return _Draft(line, tag, sentences, self._masked(line, sentences), after)

    def _masked(self, line: Line, sentences: Sequence[Sentence]) -> list[Masked]:
        """The line's target prefix goes to its first sentence."""
        if not sentences:
            return []
        first, *rest = sentences
        prefix = line.prefix and line.prefix.removeprefix((first.before or "").strip()).strip()
        return [self._mask(first.marked, line, prefix), *(self._mask(s.marked, line) for s in rest)]

    def _parts(self, draft: _Draft, encoded: list[list[int]]) -> list[Part]:
        line, tag, framing = draft.line, draft.tag, self._framing
        room = self._positions - len(self._opening(tag)) - len(framing.after)
        draft, encoded = self._fitted(draft, encoded, room)
        parts: list[Part] = []
        for sentence, masked, tokens in zip(draft.sentences, draft.masked, encoded, strict=True):
            empty = Segment(
                id=line.number,
                part=len(parts) if len(encoded) > 1 else None,
                source=str(sentence.marked),
                hypotheses=(),
                language_tag=tag,
                before=sentence.before,
            )
            if tokens:
                framed = self._framed(masked, tokens, empty)
                aligned = self._needs_alignment(masked)
                parts.append(Part(line, empty, *framed, sentence.marked, masked, (), aligned))
            else:
                parts += self._unread(line, empty, is_first=not parts)
        parts = parts or [Part(line, Segment(id=line.number, source=line.text, hypotheses=()))]
        if draft.after:
            parts[-1] = parts[-1]._replace(segment=replace(parts[-1].segment, after=draft.after))
        return parts

    def _opening(self, tag: str | None) -> Sequence[int]:
        return self._framing.before if tag is None else (self._framing.tags[tag],)

    def _framed(
        self, masked: Masked, tokens: Sequence[int], segment: Segment
    ) -> tuple[tuple[int, ...], range]:
        """The model's whole input, and where the text lies in it."""
        if self._framing.frame:
            return self._framing.frame(masked.text)
        start = self._opening(segment.language_tag)
        return (*start, *tokens, *self._framing.after), range(len(start), len(start) + len(tokens))

    def _fitted(
        self, draft: _Draft, encoded: list[list[int]], room: int
    ) -> tuple[_Draft, list[list[int]]]:
        """Shorten the sentences that are too long, if the line may be split."""
        number, sizes = draft.line.place, zip(draft.masked, map(len, encoded), strict=True)
        if self._splits and not all(fits_one_sentence(m.text, size, room) for m, size in sizes):
            limit = max(1, min(_LONGEST_SENTENCE, room // 2))
            warn(f"line {number} has a sentence of over {limit} tokens, translated in parts")
            sentences = [
                each for long in draft.sentences for each in self._shortened(long, draft.line, room)
            ]
            draft = draft._replace(sentences=sentences, masked=self._masked(draft.line, sentences))
            encoded = self._vocabulary.encode_all([each.text for each in draft.masked])
        if (longest := max(map(len, encoded), default=0)) > room:
            raise JaxdebiasError(
                f"line {number} has {longest:,} tokens, and this model's limit is {room:,}. "
                "Shorten it, or let `translate` split it, as it does when the languages are known"
            )
        return draft, encoded

    def _shortened(self, sentence: Sentence, line: Line, room: int) -> Iterator[Sentence]:
        marked = sentence.marked

        def fits(part: range) -> bool:
            if len(part) > _LONGEST_TOKEN * _LONGEST_SENTENCE:
                return False
            masked = self._mask(marked.cut(part.start, part.stop), line)
            return fits_one_sentence(masked.text, len(self._vocabulary.encode(masked.text)), room)

        for place, part in enumerate(shorten(marked.readable, range(len(marked.text)), fits)):
            yield Sentence(marked.cut(part.start, part.stop), None if place else sentence.before)


def fits_one_sentence(text: str, tokens: int, room: int) -> bool:
    """Whether it is short enough for one sentence. Half of the `room` is left for the output."""
    if tokens > max(room // 2, 1):
        return False
    # A tokenizer that hardly knows a script spells even an ordinary sentence with many tokens.
    return tokens <= _LONGEST_SENTENCE or (
        len(text) <= _ORDINARY_CHARACTERS and count_words(text) <= _ORDINARY_WORDS
    )


def whole_lines(direction: Direction, numbered: Iterable[tuple[int, str]]) -> list[Part]:
    """One part for each numbered text, which is neither split nor protected."""
    return Preparer(direction)(Line(*line) for line in numbered)
