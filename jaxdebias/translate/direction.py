"""A model set to one pair of languages."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jax

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.records import AttentionMap
from jaxdebias.models.interface import Checkpoint, Facts, Model
from jaxdebias.scoring.method import Method
from jaxdebias.text.languages import language_of
from jaxdebias.tokenization.lexical_shortlist import LexicalShortlist
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer
from jaxdebias.translate.profile.profile import Profile

if TYPE_CHECKING:
    from jaxdebias.translate.profile.profiler import Profiler


@dataclasses.dataclass(frozen=True)
class Direction:
    checkpoint: Checkpoint
    models: Mapping[jax.Device, Model]
    """The model on each device, after it has read the opening that all its prompts share."""
    framing: Framing
    profiler: "Profiler"

    @cached_property
    def profile(self) -> Profile:
        """The first call for a new model probes it."""
        return self.profiler(self)

    @property
    def tokenizer(self) -> Tokenizer:
        return self.checkpoint.tokenizer

    @property
    def device(self) -> jax.Device:
        return next(iter(self.models))

    @cached_property
    def facts(self) -> Facts:
        facts = self.models[self.device].facts
        return facts._replace(max_positions=facts.max_positions - len(self.framing.shared))

    @property
    def source_language(self) -> str | None:
        return self.framing.source_lang and language_of(self.framing.source_lang)

    @property
    def target_language(self) -> str | None:
        return self.framing.target_lang and language_of(self.framing.target_lang)

    def room_after(self, source: Sequence[int]) -> int:
        """The most tokens that the model has room for in the output of this source."""
        positions = self.facts.max_positions
        return positions - (len(source) - 1) if self.facts.decoder_only else positions

    def ways_to_write(self, text: str) -> list[list[int]]:
        """What the search would have to produce to give this text, with each possible ending."""
        return [[*self.framing.forced, *way] for way in self.tokenizer.ways_to_write(text)]

    def attention(self, layer: int | None = None, head: int | None = None) -> AttentionMap:
        """One of the decoder's attention maps. By default, the mean of its last layer's heads."""
        layer, layers = -1 if layer is None else layer, self.facts.layers
        check_count("layer", layer, -layers, layers - 1)
        if head is not None:
            check_count("head", head, 0, self.facts.heads - 1)
        return AttentionMap(layer % layers, layers, head)

    def attention_for(self, method: Method) -> AttentionMap:
        """The map from which a method's stages read their coverage."""
        chosen = {self.attention(*s.attention_map) for s in method.stages if s.attention_map}
        if len(chosen) > 1:
            raise JaxdebiasError(
                "a search records one attention map, so its stages must agree on layer and head. "
                "`jaxdebias score` computes another for saved lists"
            )
        return chosen.pop() if chosen else self.attention()

    def reporting(self, attention: AttentionMap) -> dict[jax.Device, Model]:
        """The models, set to report this map and their alignment."""
        return {
            device: model.with_attention(attention.layer, attention.head).with_alignment(
                self.profile.alignment_heads
            )
            for device, model in self.models.items()
        }

    @property
    def lexicon(self) -> LexicalShortlist | None:
        """The checkpoint's shortlist, if it saves time: only our kernels can skip the sure rows."""
        return self.tokenizer.shortlist if self.facts.kernels else None

    def in_fast_mode(self, models: Mapping[jax.Device, Any]) -> dict[jax.Device, Model] | None:
        """These models as they run with a lexical shortlist or a preview, if they have either."""
        widens, previews = self.lexicon is not None, self.profile.preview
        layer = self.checkpoint.fast_output() if widens or previews else None
        if not (layer or widens):
            return None
        layer = layer._replace(preview=None) if layer and not previews else layer
        return {
            device: dataclasses.replace(
                model, fast_output=jax.device_put(layer, device), widens_shortlists=widens
            )
            for device, model in models.items()
        }
