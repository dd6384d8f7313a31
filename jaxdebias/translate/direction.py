"""A model set to one pair of languages."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping

import jax

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.records import AttentionMap
from jaxdebias.models.checkpoints.tokenizer import Framing, Tokenizer
from jaxdebias.models.encoder_decoder import AttentionChoice, Stepper
from jaxdebias.models.transformer import Transformer
from jaxdebias.scoring.coverage import CoverageFormula
from jaxdebias.scoring.method import Method
from jaxdebias.translate.pieces import Piece, cut_line


@dataclasses.dataclass(frozen=True)
class Direction:
    models: Mapping[jax.Device, Transformer]
    """The same model on each device."""
    tokenizer: Tokenizer
    framing: Framing
    weight_sample: bytes

    @property
    def device(self) -> jax.Device:
        return next(iter(self.models))

    @property
    def model(self) -> Transformer:
        return self.models[self.device]

    def cut(self, line: int, text: str, *, split: bool) -> list[Piece]:
        vocabulary, positions = self.tokenizer.source, self.model.config.max_positions
        return cut_line(line, text, vocabulary, self.framing, split=split, positions=positions)

    def target_tokens(self, text: str) -> list[int]:
        """What the search would have to produce, to give this text."""
        return [*self.framing.forced, *self.tokenizer.target.encode(text), self.tokenizer.eos[0]]

    def unknown_tokens(self, pieces: Iterable[Piece]) -> Iterator[int]:
        """The line of each."""
        unknown = self.tokenizer.source.specials.get("<unk>")
        return (piece.line for piece in pieces for token in piece.tokens if token == unknown)

    def attention(self, layer: int | None, head: int | None) -> AttentionMap:
        stack = self.model.config.decoder
        layer = -1 if layer is None else layer
        check_count("layer", layer, -stack.layers, stack.layers - 1)
        if head is not None:
            check_count("head", head, 0, stack.heads - 1)
        return AttentionMap(layer % stack.layers, stack.layers, head)

    def attention_for(self, method: Method) -> AttentionMap:
        chosen = {
            self.attention(stage.layer, stage.head)
            for stage in method.stages
            if isinstance(stage, CoverageFormula) and (stage.layer, stage.head) != (None, None)
        }
        if len(chosen) > 1:
            raise JaxdebiasError(
                "a search records one attention map, so its stages must agree on layer and head. "
                "`jaxdebias score` computes another for saved lists"
            )
        return chosen.pop() if chosen else self.attention(None, None)

    def steppers(self, attention: AttentionMap) -> dict[jax.Device, Stepper]:
        choice = AttentionChoice(attention.layer, attention.head)
        return {device: Stepper(model, choice) for device, model in self.models.items()}
