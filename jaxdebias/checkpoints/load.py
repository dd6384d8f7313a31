"""The table of model families, and the steps that loading any of them takes."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, Protocol

import jax
import numpy as np
from jax.sharding import Mesh

from jaxdebias.checkpoints.families import bart, decoders, m2m100, marian, mbart, t5
from jaxdebias.checkpoints.native_marian import family as native_marian
from jaxdebias.checkpoints.native_marian.folder import MarianFolder
from jaxdebias.checkpoints.tensors import Tensors, read_tensors
from jaxdebias.errors import JaxdebiasError, check_count, unknown_name, warn
from jaxdebias.hub import Folder, locate
from jaxdebias.kernels import selection
from jaxdebias.models.config import DTYPES
from jaxdebias.models.fast_output import fast_output_of
from jaxdebias.models.interface import Checkpoint, Model
from jaxdebias.models.sharding import AXIS
from jaxdebias.runtime.devices import choose_devices
from jaxdebias.tokenization.tokenizer import Tokenizer


class Plan(Protocol):
    """How a checkpoint's tensors make a model. Each architecture has its own."""

    def build(self, tensors: Tensors, arithmetic: dict[str, Any], device: jax.Device) -> Model: ...

    def weight_sample(self, tensors: Tensors) -> bytes: ...


class Family(Protocol):
    """A module that reads one `model_type`."""

    def blueprint(self, folder: Folder) -> Plan: ...

    def tokenizer(self, folder: Folder) -> Tokenizer: ...


_FAMILIES: dict[str, Family] = {
    "t5": t5,
    "mt5": t5,
    "marian": marian,
    "bart": bart,
    "mbart": mbart,
    "m2m_100": m2m100,
    **dict.fromkeys(decoders.DEFAULTS, decoders),
}
_FIT_FLOAT16 = (marian, native_marian, bart, mbart, m2m100)
"""These were trained in float16, in which the activations of T5 and of Gemma overflow."""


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
    arithmetic = arithmetic_for(dtype, device, family in _FIT_FLOAT16)
    if len(split_over) > 1:  # XLA cannot split the calls to our kernels.
        arithmetic |= {"mesh": Mesh(np.array(split_over), AXIS), "kernels": False}
    if arithmetic.get("accelerator") and dtype == "float32":
        _mention_tensor_cores()
    if prompt is not None and family is not decoders:
        raise JaxdebiasError(f"a prompt is for a decoder-only model, and {name} is not one")
    blueprint = family.blueprint(folder)
    tensors = folder.tensors if isinstance(folder, MarianFolder) else read_tensors(folder)
    with ThreadPoolExecutor(1) as pool:  # Each of the two takes a tenth of a short run.
        model = pool.submit(blueprint.build, tensors, arithmetic, device)
        tokenizer = (
            family.tokenizer(folder) if prompt is None else decoders.tokenizer(folder, prompt)
        )
    built, identity = model.result(), cache(folder.identity)
    tensors.check_all_read()
    for token in (*tokenizer.eos, folder.generation("decoder_start_token_id", int, 0)):
        check_count(f"{name}: the EOS or start token", token, 0, built.facts.vocab_size - 1)
    sample, files = blueprint.weight_sample(tensors), folder.files()
    fingerprint = tensors.fingerprint()
    fast = cache(partial(fast_output_of, built, fingerprint, tokenizer))
    return Checkpoint(folder.name, built, tokenizer, identity, sample, files, fingerprint, fast)


def locate_model(name: str | os.PathLike[str], revision: str | None) -> Folder:
    """Marian's own files, or else a model as `transformers` saves it."""
    return (None if revision else MarianFolder.find(name)) or locate(name, revision)


def family_of(folder: Folder) -> Family:
    if isinstance(folder, MarianFolder):
        return native_marian
    model_type = folder.setting("model_type", str, "none")
    if model_type not in _FAMILIES:
        raise JaxdebiasError(
            f"{folder.name}: unsupported architecture {model_type!r}. "
            f"Supported: {', '.join(_FAMILIES)}"
        )
    return _FAMILIES[model_type]


def arithmetic_for(dtype: str, device: jax.Device, fits_float16: bool = False) -> dict[str, Any]:
    """The fields of `NetworkConfig` that say how this device computes in this dtype."""
    if dtype not in (*DTYPES, "auto"):
        raise unknown_name("dtype", dtype, (*DTYPES, "auto"))
    accelerator = device.platform != "cpu"
    kernels = not accelerator and selection.in_use() is not None
    if dtype == "auto":
        dtype = _fastest_dtype(device, fits_float16)
    arithmetic = {"dtype": dtype, "accelerator": accelerator, "kernels": kernels}
    return arithmetic | {"has_bfloat16": _has_bfloat16(device)}


def _has_bfloat16(device: jax.Device) -> bool:
    """NVIDIA's cards before Ampere, such as the T4 and V100, have no units for it."""
    return not re.fullmatch(r"[0-7]\.\d", str(getattr(device, "compute_capability", "")))


def _fastest_dtype(device: jax.Device, fits_float16: bool) -> str:
    if device.platform == "cpu":
        if not selection.in_use():
            selection.mention_absence()
        return "int8" if selection.in_use() else "float32"
    if not _has_bfloat16(device):
        return "float16" if fits_float16 else "float32"
    return "bfloat16"


@cache
def _mention_tensor_cores() -> None:
    warn(
        "float32 is exact, but leaves this accelerator's tensor cores idle. For speed, give "
        "dtype='auto', or --dtype auto"
    )
