"""A model set to one pair of languages, and the pieces of text that it is given."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import jax

from jaxdebias.errors import JaxdebiasError, check_count, warn
from jaxdebias.lists.records import AttentionMap
from jaxdebias.models.checkpoints.tokenizer import Framing, Tokenizer
from jaxdebias.models.interface import Facts, Model
from jaxdebias.scoring.method import Method
from jaxdebias.text.languages import language_of
from jaxdebias.text.lines import Line
from jaxdebias.text.sentences import shorten, split_sentences

_LONGEST_SENTENCE = 200
"""Tokens. Translation models have seen few longer sentences, and drop much of one."""


class Piece(NamedTuple):
    """A line, or one sentence of it. A blank line has no tokens, and never reaches the model."""

    line: int
    part: int | None
    text: str
    tokens: tuple[int, ...] = ()
    """With the framing."""
    span: range = range(0)
    """Where the text lies in `tokens`."""
    tag: str | None = None
    """The language tag with which its line began."""


@dataclasses.dataclass(frozen=True)
class Direction:
    models: Mapping[jax.Device, Model]
    """The same model on each device."""
    tokenizer: Tokenizer
    framing: Framing
    weight_sample: bytes

    @property
    def device(self) -> jax.Device:
        return next(iter(self.models))

    @cached_property
    def facts(self) -> Facts:
        return self.models[self.device].facts

    def cut(self, lines: Sequence[Line], *, split: bool) -> list[Piece]:
        """The lines' pieces, none of which has more tokens than the model has positions."""
        language = self._language if split else None
        opened = [self.framing.opening(line.number, line.text) for line in lines]
        sentences = [split_sentences(text, language) if language else [text] for _, text in opened]
        texts = [text for each in sentences for text in each]
        tokens = dict(zip(texts, self.tokenizer.source.encode_all(texts), strict=True))

        def encode(text: str) -> list[int]:
            return tokens.get(text) or self.tokenizer.source.encode(text)

        return [
            piece
            for line, (tag, text), each in zip(lines, opened, sentences, strict=True)
            for piece in self._frame(line.number, tag, each, encode, language is not None)
            or [Piece(line.number, None, text)]
        ]

    def whole(self, numbered: Iterable[tuple[int, str]]) -> list[Piece]:
        """One piece for each line."""
        return self.cut([Line(*line) for line in numbered], split=False)

    def _frame(
        self,
        line: int,
        tag: str | None,
        sentences: list[str],
        encode: Callable[[str], list[int]],
        may_shorten: bool,
    ) -> list[Piece]:
        before = self.framing.before if tag is None else (self.framing.tags[tag],)
        after, texts = self.framing.after, sentences
        room = self.facts.max_positions - len(before) - len(after)
        limit = max(1, min(_LONGEST_SENTENCE, room // 2))  # The output needs positions too.
        if may_shorten and any(len(encode(sentence)) > limit for sentence in sentences):
            texts = [p for s in sentences for p in shorten(s, lambda t: len(encode(t)) <= limit)]
            warn(f"line {line + 1} has a sentence of over {limit} tokens, translated in pieces")

        encoded = [(part, tokens) for part in texts if part and (tokens := encode(part))]
        if (longest := max((len(tokens) for _, tokens in encoded), default=0)) > room:
            raise JaxdebiasError(
                f"line {line + 1} has {longest:,} tokens, and this model's limit is {room:,}. "
                "Shorten it, or let `translate` split it, as it does when the languages are known"
            )
        return [
            Piece(
                line,
                number if len(encoded) > 1 else None,
                part,
                (*before, *tokens, *after),
                range(len(before), len(before) + len(tokens)),
                tag,
            )
            for number, (part, tokens) in enumerate(encoded)
        ]

    def target_tokens(self, text: str) -> list[int]:
        """What the search would have to produce, to give this text."""
        return [*self.framing.forced, *self.tokenizer.target.encode(text), self.tokenizer.eos[0]]

    def unknown_tokens(self, pieces: Iterable[Piece]) -> Iterator[int]:
        """The line of each."""
        unknown = self.tokenizer.source.specials.get("<unk>", -1)
        return (piece.line for piece in pieces for _ in range(piece.tokens.count(unknown)))

    def attention(self, layer: int | None, head: int | None) -> AttentionMap:
        layer, layers = -1 if layer is None else layer, self.facts.layers
        check_count("layer", layer, -layers, layers - 1)
        if head is not None:
            check_count("head", head, 0, self.facts.heads - 1)
        return AttentionMap(layer % layers, layers, head)

    def attention_for(self, method: Method) -> AttentionMap:
        chosen = {self.attention(*s.attention_map) for s in method.stages if s.attention_map}
        if len(chosen) > 1:
            raise JaxdebiasError(
                "a search records one attention map, so its stages must agree on layer and head. "
                "`jaxdebias score` computes another for saved lists"
            )
        return chosen.pop() if chosen else self.attention(None, None)

    def reporting(self, attention: AttentionMap) -> dict[jax.Device, Model]:
        return {
            d: m.with_attention(attention.layer, attention.head) for d, m in self.models.items()
        }

    @cached_property
    def _language(self) -> str | None:
        code = self.framing.source_lang
        return code and language_of(code)
