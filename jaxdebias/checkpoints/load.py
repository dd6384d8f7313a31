"""The table of model families, and the steps that loading any of them takes."""

import dataclasses
import os
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import jax

from jaxdebias.checkpoints import bart, m2m100, marian, mbart, t5
from jaxdebias.checkpoints.files import Folder, locate
from jaxdebias.checkpoints.tensors import read_tensors
from jaxdebias.checkpoints.tokenizer import Tokenizer
from jaxdebias.checkpoints.weights import Blueprint, build_model
from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.model.config import ACTIVATIONS, DTYPES
from jaxdebias.model.transformer import Transformer

_FAMILIES: dict[str, tuple[Callable[[Folder], Blueprint], Callable[[Folder], Tokenizer]]] = {
    "t5": (t5.blueprint, t5.tokenizer),
    "mt5": (t5.blueprint, t5.tokenizer),
    "marian": (marian.blueprint, marian.tokenizer),
    "bart": (bart.blueprint, bart.tokenizer),
    "mbart": (mbart.blueprint, mbart.tokenizer),
    "m2m_100": (m2m100.blueprint, m2m100.tokenizer),
}


class Checkpoint(NamedTuple):
    name: str
    """The folder, or the hub name with its commit."""
    model: Transformer
    tokenizer: Tokenizer
    identity: Callable[[], str] = str
    """Tells this model from one that was later saved under the same name."""


def load_checkpoint(
    name: str | os.PathLike[str],
    *,
    revision: str | None = None,
    dtype: str = "float32",
    device: jax.Device | None = None,
) -> Checkpoint:
    if dtype not in DTYPES:
        raise unknown_name("dtype", dtype, DTYPES)
    folder = locate(name, revision)
    model_type = folder.setting("model_type", str, "none")
    if model_type not in _FAMILIES:
        raise JaxdebiasError(
            f"{name}: unsupported architecture {model_type!r}. Supported: {', '.join(_FAMILIES)}"
        )
    folder.download()
    read_blueprint, read_tokenizer = _FAMILIES[model_type]
    blueprint, tokenizer = read_blueprint(folder), read_tokenizer(folder)
    config = dataclasses.replace(blueprint.config, dtype=dtype)
    if config.activation not in ACTIVATIONS:
        raise unknown_name(f"activation in {name}:", config.activation, ACTIVATIONS)
    blueprint = blueprint._replace(config=config, banned=(*blueprint.banned, *_banned(folder)))
    model = build_model(blueprint, read_tensors(folder), device)
    return Checkpoint(folder.name, model, tokenizer, cache(folder.identity))


def _banned(folder: Folder) -> list[int]:
    """Single tokens that the model must never produce. Longer phrases are a publisher's taste."""
    phrases = folder.generation("bad_words_ids", list[list[int]], [])
    return [phrase[0] for phrase in phrases if len(phrase) == 1] + folder.generation(
        "suppress_tokens", list[int], []
    )
