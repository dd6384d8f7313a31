"""The table of model families, and the steps that loading any of them takes."""

import dataclasses
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import jax

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.models.checkpoints import bart, m2m100, marian, mbart, t5
from jaxdebias.models.checkpoints.files import Folder, locate
from jaxdebias.models.checkpoints.tensors import read_tensors
from jaxdebias.models.checkpoints.tokenizer import Tokenizer
from jaxdebias.models.checkpoints.weights import Blueprint, build_model, weight_sample
from jaxdebias.models.config import ACTIVATIONS, DTYPES
from jaxdebias.models.kernels import selection
from jaxdebias.models.transformer import Transformer
from jaxdebias.runtime.devices import choose_devices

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
    weight_sample: bytes = b""


def load_checkpoint(
    name: str | os.PathLike[str],
    *,
    revision: str | None = None,
    dtype: str = "float32",
    device: jax.Device | None = None,
) -> Checkpoint:
    device = device or choose_devices(None)[0]
    arithmetic = arithmetic_for(dtype, device)
    folder = locate(name, revision)
    model_type = folder.setting("model_type", str, "none")
    if model_type not in _FAMILIES:
        raise JaxdebiasError(
            f"{name}: unsupported architecture {model_type!r}. Supported: {', '.join(_FAMILIES)}"
        )
    read_blueprint, read_tokenizer = _FAMILIES[model_type]
    blueprint = read_blueprint(folder)
    config = dataclasses.replace(blueprint.config, **arithmetic)
    if config.activation not in ACTIVATIONS:
        raise unknown_name(f"activation in {name}:", config.activation, ACTIVATIONS)
    blueprint = blueprint._replace(config=config, banned=(*blueprint.banned, *_banned(folder)))
    tensors = read_tensors(folder)
    with ThreadPoolExecutor(1) as pool:  # Each of the two takes a tenth of a short run.
        model = pool.submit(build_model, blueprint, tensors, device)
        tokenizer = read_tokenizer(folder)
    identity, sample = cache(folder.identity), weight_sample(blueprint, tensors)
    return Checkpoint(folder.name, model.result(), tokenizer, identity, sample)


def arithmetic_for(dtype: str, device: jax.Device) -> dict[str, Any]:
    """The fields of `TransformerConfig` that say how this device computes in this number type."""
    if dtype not in (*DTYPES, "auto"):
        raise unknown_name("dtype", dtype, (*DTYPES, "auto"))
    accelerator = device.platform != "cpu"
    kernels = not accelerator and dtype != "bfloat16" and selection.in_use() is not None
    if dtype == "auto":
        dtype = "bfloat16" if accelerator else "int8" if kernels else "float32"
    return {"dtype": dtype, "accelerator": accelerator, "kernels": kernels}


def _banned(folder: Folder) -> list[int]:
    """Single tokens that the model must never produce. Longer phrases are a publisher's taste."""
    phrases = folder.generation("bad_words_ids", list[list[int]], [])
    return [phrase[0] for phrase in phrases if len(phrase) == 1] + folder.generation(
        "suppress_tokens", list[int], []
    )
