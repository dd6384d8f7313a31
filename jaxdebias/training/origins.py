"""Where a run's model comes from: new random weights, or a checkpoint to fine-tune."""

import dataclasses
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from jaxdebias.checkpoints import firefox
from jaxdebias.checkpoints.families import marian
from jaxdebias.checkpoints.load import family_of, locate_model
from jaxdebias.checkpoints.native_marian import family as native_marian
from jaxdebias.checkpoints.native_marian.folder import MarianFolder
from jaxdebias.checkpoints.tensors import Tensors, read_tensors
from jaxdebias.checkpoints.weights import Blueprint, named_parameters, tensor_name
from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder
from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.transformer import Transformer
from jaxdebias.tokenization.tokenizer import Framing, Tokenizer
from jaxdebias.training import export
from jaxdebias.training.corpus import Text, learn_vocabulary
from jaxdebias.training.parameters import Architecture, Weights, initial_weights
from jaxdebias.training.settings import Settings

_TABLE = ("embed_tokens.weight", "shared.weight", "lm_head.weight")
"""The ends of the names under which a table of tokens may be stored."""


class Origin(NamedTuple):
    """The model that a run starts from, with the config and tokenizer that loading it will give."""

    architecture: Architecture
    tokenizer: Tokenizer
    framing: Framing
    weights: Weights
    files: Callable[[Weights], dict[str, bytes]]
    """Gives the model's files with these weights, by name. The last marks the model as whole."""


def from_scratch(
    folder: Path, settings: Settings, text: Text, languages: tuple[str | None, str | None]
) -> Origin:
    """A Marian model with a vocabulary of its own, which `folder` keeps for a resumed run."""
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
        lambda weights: export.weight_file(weights) | description,
    )


def pretrained(
    name: str | os.PathLike[str], languages: tuple[str | None, str | None] = (None, None)
) -> "Pretrained | PretrainedMarian":
    if firefox.means_firefox(name):
        _, name = firefox.fetch(*languages)
    folder = locate_model(name, None)
    return PretrainedMarian(folder) if isinstance(folder, MarianFolder) else Pretrained(folder)


class PretrainedMarian:
    """A model in Marian's own files that is to be fine-tuned. It is saved as an `.npz`."""

    is_t5 = False

    def __init__(self, folder: MarianFolder) -> None:
        self.folder, self._plan = folder, native_marian.blueprint(folder)

    def origin(self, settings: Settings, languages: tuple[str | None, str | None]) -> Origin:
        tokenizer, plan = native_marian.tokenizer(self.folder), self._plan
        framing, tensors = tokenizer.framing(*languages), self.folder.tensors
        weights = _weights(plan.config, tensors, partial(plan.stored, tensors), settings)
        config = dataclasses.replace(plan.config, dtype=settings.dtype)
        architecture = Architecture(config, framing.start, fixed=("positions",))

        def files(weights: Weights) -> dict[str, bytes]:
            learned = _learned(architecture, weights).items()
            return self.folder.with_arrays(dict(plan.as_stored(*each) for each in learned))

        tokenizer = dataclasses.replace(tokenizer, shortlist=None)
        return Origin(architecture, tokenizer, framing, weights, files)


def _weights(
    config: TransformerConfig,
    tensors: Tensors,
    stored: Callable[[str, tuple[int, ...]], np.ndarray],
    settings: Settings,
) -> Weights:
    if settings.max_length > config.max_positions:
        raise JaxdebiasError(
            f"max_length is {settings.max_length}, and {tensors.origin} has only "
            f"{config.max_positions} positions. Set a lower one"
        )
    weights: Weights = {
        path: np.array(stored(path, parameter.get_value().shape), np.float32)
        for path, parameter in named_parameters(Transformer.outline(config))
    }
    tensors.check_all_read()
    return weights


def _learned(architecture: Architecture, weights: Weights) -> dict[str, np.ndarray]:
    return {p: np.asarray(w) for p, w in weights.items() if not p.endswith(architecture.fixed)}


class Pretrained:
    """A checkpoint of `transformers` that is to be fine-tuned."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self._family = folder, family_of(folder)
        blueprint = self._family.blueprint(folder)
        if not isinstance(blueprint, Blueprint):
            raise JaxdebiasError(
                f"{folder.name} is decoder-only, and only encoder-decoders can be fine-tuned"
            )
        self._blueprint = blueprint
        self.is_t5 = blueprint.config.relative_positions is not None

    def origin(self, settings: Settings, languages: tuple[str | None, str | None]) -> Origin:
        tokenizer, tensors = self._family.tokenizer(self.folder), read_tensors(self.folder)
        framing, blueprint = tokenizer.framing(*languages), self._blueprint._replace(banned=())
        if tensors.untied:
            raise JaxdebiasError(
                f"{self.folder.name} adapts a table of tokens, which its config.json cannot "
                "describe once it is merged. Fine-tune its base model instead"
            )
        config, tables = blueprint.resolve(tensors)
        weights = _weights(config, tensors, partial(blueprint.stored, tensors, tables), settings)
        learns_positions = self.folder.setting("model_type", str) in ("bart", "mbart")
        architecture = Architecture(
            dataclasses.replace(config, dtype=settings.dtype),
            framing.start,
            fixed=("output_bias", *(() if learns_positions else ["positions"])),
            # Marian starts from a zero vector, and CTranslate2 relies on that.
            fixes_start=self._family is marian,
        )

        def files(weights: Weights) -> dict[str, bytes]:
            changed = _learned(architecture, weights)
            return self._weight_file(tensors, tables, changed) | self.folder.small_files()

        return Origin(architecture, tokenizer, framing, weights, files)

    def _weight_file(
        self, tensors: Tensors, tables: dict[str, str], weights: dict[str, np.ndarray]
    ) -> dict[str, bytes]:
        """The checkpoint's own tensors, under their own names, with the new values."""
        old = {name: np.asarray(load(), np.float32) for name, load in tensors.by_name.items()}
        new = dict(old)
        for path, values in weights.items():
            if path in tables:  # A tied table may be stored under several names.
                same = (
                    n
                    for n in old
                    if n.endswith(_TABLE) and np.array_equal(old[n], old[tables[path]])
                )
                new |= dict.fromkeys(same, values)
            elif path.endswith(".positions"):
                name = path.replace(".positions", ".embed_positions.weight")
                new[name] = np.concatenate([old[name][: -len(values)], values])
            else:
                new[tensor_name(path, self._blueprint.renames)] = values
        outside = ("lm_head.weight", "final_logits_bias")
        arrays = {
            name if self.is_t5 or name in outside else f"model.{name}": np.ascontiguousarray(values)
            for name, values in new.items()
        }
        return {"model.safetensors": safetensors.numpy.save(arrays, metadata={"format": "pt"})}
