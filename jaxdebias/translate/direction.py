"""A model set to one pair of languages, and the pieces of text that it is given."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import jax

from jaxdebias.errors import JaxdebiasError, check_count, warn
from jaxdebias.lists.records import AttentionMap
from jaxdebias.models.checkpoints.tokenizer import Framing, Tokenizer
from jaxdebias.models.interface import Facts, Model
from jaxdebias.scoring.method import Method
from jaxdebias.text.languages import plain_tag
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

    def cut(self, line: int, text: str, *, split: bool) -> list[Piece]:
        """The pieces of one line, none of which has more tokens than the model has positions."""
        before, text = self.framing.opening(line, text)
        after, encode, texts = self.framing.after, cache(self.tokenizer.source.encode), [text]
        room = self.facts.max_positions - len(before) - len(after)
        if split and self._language is not None:
            sentences = split_sentences(text, self._language)
            limit = max(1, min(_LONGEST_SENTENCE, room // 2))  # The output needs positions too.
            texts = [p for s in sentences for p in shorten(s, lambda t: len(encode(t)) <= limit)]
            if len(texts) > len(sentences):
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
            )
            for number, (part, tokens) in enumerate(encoded)
        ] or [Piece(line, None, text)]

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
        return code and plain_tag(code).partition("-")[0]
