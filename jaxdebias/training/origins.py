"""The model that a run starts from: random weights, or a checkpoint to fine-tune."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxdebias.checkpoints import firefox
from jaxdebias.checkpoints.families import marian
from jaxdebias.checkpoints.load import family_of, locate_model, tensors_of
from jaxdebias.checkpoints.native_marian.folder import MarianFolder
from jaxdebias.checkpoints.weights import named_parameters
from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.hub import Folder
from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.transformer import Transformer
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer
from jaxdebias.training import export
from jaxdebias.training.corpus import Text, learn_vocabulary
from jaxdebias.training.parameters import Architecture, Weights, initial_weights
from jaxdebias.training.settings import Settings

_Languages: TypeAlias = tuple[str | None, str | None]


class Origin(NamedTuple):
    """The model that a run starts from, with the config and tokenizer that loading it will give."""

    architecture: Architecture
    tokenizer: Tokenizer
    framing: Framing
    weights: Weights
    files: Callable[[Weights], dict[str, bytes]]
    """Returns the model's files for some weights. The last file marks the model as complete."""


def from_scratch(folder: Path, settings: Settings, text: Text, languages: _Languages) -> Origin:
    """A Marian model with a new vocabulary, which `folder` keeps for a resumed run."""
    spm = folder / "source.spm"
    vocabulary = spm.read_bytes() if spm.exists() else learn_vocabulary(*text, settings.vocab_size)
    description = export.describe(vocabulary, settings, *languages)
    export.write_files(folder, description)
    tokenizer, config = marian.tokenizer(Folder(folder)), marian.blueprint(Folder(folder)).config
    config = dataclasses.replace(config, output_bias=True, dtype=settings.dtype)
    return Origin(
        Architecture(config, start=config.decoder.vocab_size - 1, adds_pad=True),
        tokenizer,
        tokenizer.framing(None, None),
        initial_weights(config, settings.seed),
        lambda weights: export.new_weights(weights) | description,
    )


class Pretrained:
    """A checkpoint that is to be fine-tuned. The result is saved in the same layout."""

    def __init__(self, name: str | os.PathLike[str], languages: _Languages) -> None:
        if firefox.means_firefox(name):
            _, name = firefox.fetch(*languages)
        self.folder, self._languages = locate_model(name, None), languages
        self._family = family_of(self.folder)
        # Banned tokens are for decoding. In training, their infinite bias would break the loss.
        self._blueprint = dataclasses.replace(self._family.blueprint(self.folder), banned=())
        if not isinstance(self._blueprint.config, TransformerConfig):
            raise JaxdebiasError(
                f"{self.folder.name} is decoder-only, and only encoder-decoders can be fine-tuned"
            )
        self.is_t5 = self._blueprint.config.relative_positions is not None

    def origin(self, settings: Settings) -> Origin:
        folder, tensors = self.folder, tensors_of(self.folder)
        tokenizer = dataclasses.replace(self._family.tokenizer(folder), shortlist=None)
        framing = tokenizer.framing(*self._languages)
        if tensors.untied:
            raise JaxdebiasError(
                f"{folder.name} adapts a table of tokens, which its config.json cannot "
                "describe once it is merged. Fine-tune its base model instead"
            )
        blueprint = self._blueprint.resolve(tensors)
        for message in tensors.warnings:
            warn(message)
        config = dataclasses.replace(blueprint.config, dtype=settings.dtype)
        if settings.max_length > config.max_positions:
            raise JaxdebiasError(
                f"max_length is {settings.max_length}, and {tensors.origin} has only "
                f"{config.max_positions} positions. Set a lower one"
            )
        weights: Weights = {
            path: np.array(blueprint.stored(tensors, path, parameter.get_value().shape), np.float32)
            for path, parameter in named_parameters(Transformer.outline(config))
        }
        tensors.check_all_read()
        fixed = self._fixed_weights()

        def files(weights: Weights) -> dict[str, bytes]:
            learned = {p: np.asarray(w) for p, w in weights.items() if not p.endswith(fixed)}
            if isinstance(folder, MarianFolder):
                return folder.with_arrays(dict(map(blueprint.as_stored, learned, learned.values())))
            return export.tuned_weights(blueprint, tensors, learned) | folder.small_files()

        # Marian starts from a zero vector, and CTranslate2 relies on that.
        fixes_start = self._family is marian
        architecture = Architecture(config, framing.start, fixed=fixed, fixes_start=fixes_start)
        return Origin(architecture, tokenizer, framing, weights, files)

    def _fixed_weights(self) -> tuple[str, ...]:
        """The weights that the checkpoint's own toolkit does not train either."""
        if isinstance(self.folder, MarianFolder):
            return ("positions",)
        learns_positions = self.folder.setting("model_type", str) in ("bart", "mbart")
        return ("output_bias",) if learns_positions else ("output_bias", "positions")
