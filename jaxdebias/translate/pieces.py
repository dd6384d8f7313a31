"""Cut lines into the pieces that a model is given, and tokenise those."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.text.lines import Line
from jaxdebias.text.masking import Masked, Masker
from jaxdebias.text.segmentation import Sentence, segment
from jaxdebias.text.sentences import shorten, split_sentences
from jaxdebias.text.spans import Marked
from jaxdebias.tokenization.tokenizer import Framing
from jaxdebias.tokenization.vocabulary import Vocabulary

_LONGEST_SENTENCE = 200
"""Tokens. Translation models have seen few longer sentences, and drop much of one."""


class Piece(NamedTuple):
    """A line, or one sentence of it. One with no tokens never reaches the model."""

    line: int
    part: int | None
    text: str
    """As the user wrote it."""
    tokens: tuple[int, ...] = ()
    """With the framing."""
    span: range = range(0)
    """Where the text lies in `tokens`."""
    tag: str | None = None
    """The language tag with which its line began."""
    masked: Masked = Masked("")
    before: str | None = None
    after: str | None = None
    """Like `before`, text around it that is not translated. Only a line's last piece has this."""


class _Draft(NamedTuple):
    """A line that is cut, but not yet tokenised."""

    line: Line
    tag: str | None
    sentences: list[Sentence]
    masked: list[Masked]
    after: str


@dataclasses.dataclass(frozen=True)
class Cutter:
    vocabulary: Vocabulary
    framing: Framing
    positions: int
    language: str | None
    """With none, lines are not split into sentences."""
    masker: Masker

    def cut(self, lines: Sequence[Line]) -> list[Piece]:
        """The lines' pieces, none of which has more tokens than the model has positions."""
        drafts = list(map(self._draft, lines))
        tokens = iter(self.vocabulary.encode_all([m.text for d in drafts for m in d.masked]))
        return [
            p for draft in drafts for p in self._pieces(draft, [next(tokens) for _ in draft.masked])
        ]

    def _draft(self, line: Line) -> _Draft:
        tag, text = self.framing.opening(line.number, line.text)
        line = line._replace(text=text) if tag else line
        # Nothing says in which sentence a required phrase belongs.
        language = None if line.required else self.language
        if self.masker.protects:
            sentences, after = segment(line, self.masker.source, language)
        else:
            texts = split_sentences(text, language) if language else [text]
            sentences, after = [Sentence(Marked(text, [])) for text in texts if text], ""
        return _Draft(line, tag, sentences, self._masked(line, sentences), after)

    def _masked(self, line: Line, sentences: Sequence[Sentence]) -> list[Masked]:
        masked = [self.masker.mask(sentence.marked) for sentence in sentences[1:]]
        for first in sentences[:1]:
            prefix = line.prefix and line.prefix.removeprefix((first.before or "").strip()).strip()
            masked.insert(0, self.masker.mask(first.marked, prefix, line.required))
        return masked

    def _pieces(self, draft: _Draft, encoded: list[list[int]]) -> list[Piece]:
        line, tag, sentences, masked, rest = draft
        start = self.framing.before if tag is None else (self.framing.tags[tag],)
        room = self.positions - len(start) - len(self.framing.after)
        limit = max(1, min(_LONGEST_SENTENCE, room // 2))  # The output needs positions too.
        if self.language and max(map(len, encoded), default=0) > limit:
            warn(
                f"line {line.number + 1} has a sentence of over {limit} tokens, "
                "translated in pieces"
            )
            sentences = [
                part for sentence in sentences for part in self._shortened(sentence, limit)
            ]
            masked = self._masked(line, sentences)
            encoded = self.vocabulary.encode_all([each.text for each in masked])
        if (longest := max(map(len, encoded), default=0)) > room:
            raise JaxdebiasError(
                f"line {line.number + 1} has {longest:,} tokens, and this model's limit is "
                f"{room:,}. Shorten it, or let `translate` split it, as it does when the languages "
                "are known"
            )

        pieces: list[Piece] = []
        for sentence, mask, tokens in zip(sentences, masked, encoded, strict=True):
            text, number = str(sentence.marked), len(pieces) if len(sentences) > 1 else None
            framed, span = (
                (*start, *tokens, *self.framing.after),
                range(len(start), len(start) + len(tokens)),
            )
            if tokens and self.framing.frame:
                framed, span = self.framing.frame(mask.text)
            if tokens:
                pieces.append(
                    Piece(line.number, number, text, framed, span, tag, mask, sentence.before)
                )
            elif self.masker.protects:  # It is all spans, and the model has no stand-in for them.
                pieces.append(
                    Piece(
                        line.number,
                        number,
                        text,
                        before=(sentence.before or " " * bool(pieces)) + text,
                    )
                )
        pieces = pieces or [Piece(line.number, None, line.text)]
        return [*pieces[:-1], pieces[-1]._replace(after=rest)] if rest else pieces

    def _shortened(self, sentence: Sentence, limit: int) -> Iterator[Sentence]:
        def fits(text: str) -> bool:
            masked = self.masker.mask(sentence.marked._replace(text=text))
            return len(self.vocabulary.encode(masked.text)) <= limit

        for place, text in enumerate(shorten(sentence.marked.text, fits)):
            yield Sentence(sentence.marked._replace(text=text), None if place else sentence.before)
