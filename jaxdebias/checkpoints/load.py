"""Load a checkpoint of any family, with its tokenizer."""

import importlib
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from types import ModuleType
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxdebias.checkpoints import weight_cache
from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.native_marian.folder import MarianFolder
from jaxdebias.checkpoints.tensors import Tensors, read_tensors
from jaxdebias.errors import JaxdebiasError, check_count, unknown_name, warn
from jaxdebias.hub import Folder, locate
from jaxdebias.kernels import selection
from jaxdebias.models.config import DTYPES, TransformerConfig
from jaxdebias.models.fast_output import fast_output_of
from jaxdebias.models.interface import Checkpoint
from jaxdebias.runtime.devices import choose_devices

_DECODERS = "llama mistral qwen2 qwen3 gemma2 gemma3_text gemma3 hunyuan_v1_dense"
_FAMILIES = {
    "t5": "t5",
    "mt5": "t5",
    "marian": "marian",
    "bart": "bart",
    "mbart": "mbart",
    "m2m_100": "m2m100",
    **dict.fromkeys(_DECODERS.split(), "decoders"),
}
"""The module in `families/` that reads each `model_type`. Importing all slows the start."""


def load_checkpoint(
    name: str | os.PathLike[str],
    *,
    revision: str | None = None,
    dtype: str = "float32",
    device: jax.Device | None = None,
    prompt: str | None = None,
    split_over: Sequence[jax.Device] = (),
) -> Checkpoint:
    device = device or choose_devices(None)[0]
    folder = locate_model(name, revision)
    family = family_of(folder)
    blueprint = family.blueprint(folder)
    arithmetic = arithmetic_for(dtype, device, blueprint.fits_float16)
    if len(split_over) > 1:  # XLA cannot split the calls to our kernels.
        arithmetic |= {"mesh": Mesh(np.array(split_over), "model"), "kernels": False}
    if arithmetic.get("accelerator") and dtype == "float32":
        _mention_tensor_cores()
    if prompt is not None and isinstance(blueprint.config, TransformerConfig):
        raise JaxdebiasError(f"a prompt is for a decoder-only model, and {name} is not one")

    tensors = tensors_of(folder)
    convert = partial(_convert, blueprint, tensors, arithmetic, device)
    paths = [*tensors.paths, *(path for _, path in folder.files())]
    with ThreadPoolExecutor(1) as pool:  # The weights load while the tokenizer is built.
        loading = pool.submit(weight_cache.cached, convert, paths, arithmetic, device)
        tokenizer = family.tokenizer(folder) if prompt is None else family.tokenizer(folder, prompt)
    model, sample, fingerprint, warnings = loading.result()
    for message in warnings:
        warn(message)
    for token in (*tokenizer.eos, folder.generation("decoder_start_token_id", int, 0)):
        check_count(f"{name}: the EOS or start token", token, 0, model.facts.vocab_size - 1)
    identity, files = cache(folder.identity), folder.files()
    fast = cache(partial(fast_output_of, model, fingerprint, tokenizer))
    return Checkpoint(folder.name, model, tokenizer, identity, sample, files, fingerprint, fast)


def _convert(
    blueprint: Blueprint, tensors: Tensors, arithmetic: dict[str, Any], device: jax.Device
) -> weight_cache.Converted:
    model = blueprint.build(tensors, arithmetic, device)
    tensors.check_all_read()
    sample = blueprint.weight_sample(tensors)
    return weight_cache.Converted(model, sample, tensors.fingerprint(), tensors.warnings)


def locate_model(name: str | os.PathLike[str], revision: str | None) -> Folder:
    """Find Marian's own files, or else a model as `transformers` saves it."""
    return (None if revision else MarianFolder.find(name)) or locate(name, revision)


def family_of(folder: Folder) -> ModuleType:
    """The module whose functions `blueprint` and `tokenizer` read this folder."""
    if isinstance(folder, MarianFolder):
        return importlib.import_module("jaxdebias.checkpoints.native_marian.family")
    model_type = folder.setting("model_type", str, "none")
    if model_type not in _FAMILIES:
        raise JaxdebiasError(
            f"{folder.name}: unsupported architecture {model_type!r}. "
            f"Supported: {', '.join(_FAMILIES)}"
        )
    return importlib.import_module(f"jaxdebias.checkpoints.families.{_FAMILIES[model_type]}")


def tensors_of(folder: Folder) -> Tensors:
    return folder.tensors if isinstance(folder, MarianFolder) else read_tensors(folder)


def arithmetic_for(dtype: str, device: jax.Device, fits_float16: bool = False) -> dict[str, Any]:
    """The fields of `NetworkConfig` that say how this device computes in this dtype."""
    if dtype not in (*DTYPES, "auto"):
        raise unknown_name("dtype", dtype, (*DTYPES, "auto"))
    accelerator = device.platform != "cpu"
    kernels = not accelerator and selection.in_use() is not None
    # NVIDIA's cards before Ampere, such as the T4 and V100, have no units for bfloat16.
    has_bfloat16 = not re.fullmatch(r"[0-7]\.\d", str(getattr(device, "compute_capability", "")))
    if dtype == "auto":
        if kernels:
            dtype = "int8"
        elif not accelerator:
            selection.mention_absence()
            dtype = "float32"
        elif has_bfloat16:
            dtype = "bfloat16"
        else:
            dtype = "float16" if fits_float16 else "float32"
    return {
        "dtype": dtype,
        "accelerator": accelerator,
        "kernels": kernels,
        "has_bfloat16": has_bfloat16,
    }


@cache
def _mention_tensor_cores() -> None:
    warn(
        "float32 is exact, but leaves this accelerator's tensor cores idle. For speed, give "
        "dtype='auto', or --dtype auto"
    )
