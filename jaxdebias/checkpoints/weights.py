"""Fill a network's parameters with a checkpoint's tensors."""

import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import jax
import numpy as np
from flax import nnx

from jaxdebias.kernels.packing import Arena
from jaxdebias.models.config import NetworkConfig, TransformerConfig
from jaxdebias.models.layers import Weights
from jaxdebias.models.products import as_matrix
from jaxdebias.models.transformer import Transformer
from jaxdebias.runtime.devices import usable_cores

_Network = TypeVar("_Network", bound=nnx.Module)
Stored: TypeAlias = Callable[[str, tuple[int, ...]], np.ndarray]
"""Returns a parameter's value, given its path and its shape."""


def filled_model(
    config: TransformerConfig, stored: Stored, device: jax.Device | None
) -> Transformer:
    return fill(Transformer.outline(config), stored, device)


def fill(model: _Network, stored: Stored, device: jax.Device | None) -> _Network:
    """Give an abstract model its parameters, converting them on several cores.

    Each goes to its devices as soon as it is read, so the host holds only a few at a time.
    """
    config, arena = model.config, Arena()  # type: ignore[attr-defined]

    def fill_one(path: str, parameter: nnx.Param) -> None:
        expected = parameter.get_value()
        tensor = stored(path, expected.shape)
        if isinstance(parameter, Weights):
            value = as_matrix(tensor, config, arena)
        else:
            value = np.ascontiguousarray(tensor, expected.dtype)
        where = device if config.mesh is None else _sharding(config, path, value)
        parameter.set_value(jax.block_until_ready(jax.device_put(value, where, may_alias=True)))

    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        list(pool.map(fill_one, *zip(*named_parameters(model), strict=True)))
    return model


def _sharding(config: NetworkConfig, path: str, value: Any) -> Any:
    """Tensor parallelism (Shoeybi et al. 2019), from which XLA derives the communication.

    A sublayer's first matrix is split by its outputs, and its last by its inputs.
    """
    axes = (1, 0) if path.endswith((".output.weight", ".down.weight")) else (0, 1)
    return jax.tree.map(lambda a: config.sharding(a.shape, axes if a.ndim == 2 else ()), value)


def named_parameters(model: nnx.Module) -> Iterator[tuple[str, nnx.Param]]:
    for path, node in nnx.iter_graph(model):
        if isinstance(node, nnx.Param):
            yield ".".join(map(str, path)), node


def tensor_name(path: str, renames: Mapping[str, Any]) -> str:
    for pattern, replacement in renames.items():
        path = re.sub(pattern, replacement, path)
    return path
