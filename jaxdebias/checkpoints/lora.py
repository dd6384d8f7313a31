"""Merge a LoRA adapter, as PEFT saves one, into the tensors of its base model.

An adapted matrix is `W + scale * B @ A` (Hu et al. 2022). Each is merged as it is read, so the
result runs as fast as any model, in any dtype.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import ADAPTER_CONFIG, Folder

Loader: TypeAlias = Callable[[], np.ndarray]
"""Reads one tensor. Reading lazily means that an int8 model is never held whole in float32."""

_PART = re.compile(
    r"(.+)\.lora_(A|B|embedding_A|embedding_B|magnitude_vector)(\.default)?(\.weight)?"
)
_EMBEDDING = {"embedding_A", "embedding_B"}
_SAFE_STARTS = (True, False, "gaussian", "eva", "orthogonal")
"""The values of `init_lora_weights` that leave the base model as it is. PiSSA's does not."""
_UNSUPPORTED = (
    "alora_invocation_tokens",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "target_parameters",
    "use_bdlora",
    "use_qalora",
)
"""With any of these settings, an adapter cannot be merged by adding a product to each matrix."""


def is_lora(name: str) -> bool:
    return _PART.fullmatch(name) is not None


def merge(
    folder: Folder, tensors: dict[str, Loader], short_name: Callable[[str], str]
) -> dict[str, Loader]:
    """Replace each adapted matrix and its LoRA tensors by their sum.

    In `tensors`, the matrices have their `short_name`, and the LoRA tensors have PEFT's names.
    """
    _check_config(folder)
    merged = {name: load for name, load in tensors.items() if not is_lora(name)}
    modules: dict[str, dict[str, Loader]] = {}
    for name, load in tensors.items():
        if found := _PART.fullmatch(name):
            modules.setdefault(found[1], {})[found[2]] = load
    for module, parts in modules.items():
        name = short_name(f"{module}.weight")
        if name not in merged:
            raise JaxdebiasError(f"{folder.name} adapts {module}, which its base model lacks")
        if set(parts) not in ({"A", "B"}, {"A", "B", "magnitude_vector"}, _EMBEDDING):
            listed = ", ".join(f"lora_{part}" for part in sorted(parts))
            raise JaxdebiasError(f"{folder.name}: cannot adapt {module} by {listed}")
        merged[name] = partial(_adapted, folder, module, merged[name], parts)
    return merged


def _adapted(folder: Folder, module: str, base: Loader, parts: dict[str, Loader]) -> np.ndarray:
    weight, values = base(), {key: load().astype(np.float32) for key, load in parts.items()}
    if set(parts) == _EMBEDDING:  # A table has a row for each input, unlike a linear layer.
        up, down = values["embedding_A"].T, values["embedding_B"].T
    else:
        up, down = values["B"], values["A"]
    rank = len(down)
    if (up.shape, down.shape) != ((len(weight), rank), (rank, weight.shape[-1])):
        raise JaxdebiasError(
            f"{folder.name}: {module} has the shape {weight.shape}, and its adapter {up.shape} and "
            f"{down.shape}. Was the adapter made for another base model?"
        )
    weight = weight.astype(np.float32) + _scale(folder, module, rank) * (up @ down)
    if "magnitude_vector" in values:  # DoRA (Liu et al. 2024) also learns each row's norm.
        weight *= (values["magnitude_vector"] / np.linalg.norm(weight, axis=1))[:, None]
    return weight


def _scale(folder: Folder, module: str, rank: int) -> float:
    setting = partial(folder.setting, file=ADAPTER_CONFIG)
    path = module.removeprefix("base_model.model.")
    patterns = setting("alpha_pattern", dict[str, float], {}).items()
    own = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", path))
    alpha = next(own, setting("lora_alpha", float, 8))
    return alpha / (rank**0.5 if setting("use_rslora", bool, False) else rank)


def _check_config(folder: Folder) -> None:
    if not folder.has(ADAPTER_CONFIG):
        raise JaxdebiasError(f"{folder.name} holds LoRA tensors, but no {ADAPTER_CONFIG}")
    config = folder.json(ADAPTER_CONFIG)
    if (kind := config.get("peft_type", "LORA")) != "LORA":
        raise JaxdebiasError(f"{folder.name} is an adapter of the type {kind}, and only LORA loads")
    refused = [key for key in _UNSUPPORTED if config.get(key)]
    if config.get("init_lora_weights", True) not in _SAFE_STARTS:
        refused.append(f"init_lora_weights={config['init_lora_weights']}")
    if refused:
        raise JaxdebiasError(
            f"{folder.name} sets {refused[0]}, so it cannot be added to its base model's weights. "
            "Merge it with PEFT's merge_and_unload, and load the result"
        )
