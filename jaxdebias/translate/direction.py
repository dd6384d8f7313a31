"""A model set to one pair of languages."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import jax

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.records import AttentionMap
from jaxdebias.models.interface import Facts, Model
from jaxdebias.scoring.method import Method
from jaxdebias.text.glossary import Glossary
from jaxdebias.text.languages import language_of
from jaxdebias.text.lines import Line
from jaxdebias.text.masking import Masker
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer
from jaxdebias.translate.match import Match
from jaxdebias.translate.pieces import Cutter, Piece


@dataclasses.dataclass(frozen=True)
class Direction:
    models: Mapping[jax.Device, Model]
    """The same model on each device."""
    tokenizer: Tokenizer
    framing: Framing
    weight_sample: bytes
    match: Callable[[], Match]
    """Loads the encoder on first use."""

    @property
    def device(self) -> jax.Device:
        return next(iter(self.models))

    @cached_property
    def facts(self) -> Facts:
        facts = self.models[self.device].facts
        return facts._replace(max_positions=facts.max_positions - len(self.framing.shared))

    def room_after(self, source: Sequence[int]) -> int:
        """The most tokens that an output can have."""
        return self.facts.max_positions - (len(source) - 1) * self.facts.decoder_only

    def cutter(
        self, *, split: bool, protect: bool = False, glossary: Glossary | None = None
    ) -> Cutter:
        language, sides = _language(self.framing.source_lang) if split else None, self.tokenizer
        masker = Masker(sides.source.alphabet, sides.target.alphabet, glossary, protect)
        return Cutter(sides.source, self.framing, self.facts.max_positions, language, masker)

    def whole(self, numbered: Iterable[tuple[int, str]]) -> list[Piece]:
        """One piece for each line, as it is."""
        return self.cutter(split=False).cut([Line(*line) for line in numbered])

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

    @property
    def alignment_maps(self) -> list[AttentionMap]:
        """The two layers at a third of the depth, whose attention aligns words best."""
        top = max(self.facts.layers // 3, 1)
        return [self.attention(layer, None) for layer in range(max(top - 2, 0), top)]

    @property
    def target_language(self) -> str | None:
        return _language(self.framing.target_lang)


def _language(code: str | None) -> str | None:
    return code and language_of(code)
