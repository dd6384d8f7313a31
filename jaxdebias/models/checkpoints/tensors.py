"""Read a checkpoint's tensors, in whichever form they were saved."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import safetensors

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder, reading
from jaxdebias.models.checkpoints.torch_pickle import read_state_dict

_Loaders: TypeAlias = dict[str, Callable[[], np.ndarray]]
"""A tensor is read when it is wanted, so that a model in 8 bits is never whole in 32."""


def _open_safetensors(path: Path) -> _Loaders:
    file = safetensors.safe_open(path, "numpy")
    return {name: partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118


def _open_pickle(path: Path) -> _Loaders:
    return {name: tensor.view for name, tensor in read_state_dict(path).items()}


_READERS = {"model.safetensors": _open_safetensors, "pytorch_model.bin": _open_pickle}


class Tensors(NamedTuple):
    origin: str
    by_name: _Loaders

    def first_name(self, *names: str) -> str:
        """The first name that is stored, since a tied tensor is saved under any one of its own."""
        for name in names:
            if name in self.by_name:
                return name
        raise JaxdebiasError(f"{self.origin} lacks the tensor {names[0]}")

    def get(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        tensor = self.by_name[self.first_name(name)]()
        if tensor.shape != shape:
            raise JaxdebiasError(
                f"{self.origin}: the tensor {name} has shape {tensor.shape}, "
                f"but config.json implies {shape}"
            )
        return tensor


def read_tensors(folder: Folder) -> Tensors:
    for name, read in _READERS.items():
        if folder.has(name):
            files = [name]
        elif folder.has(index := f"{name}.index.json"):
            files = sorted(set(folder.setting("weight_map", dict[str, str], file=index).values()))
        else:
            continue
        tensors: _Loaders = {}
        for path in map(folder.file, files):
            with reading(path):
                tensors |= read(path)
        # A model saved with its output head has this prefix, and one saved without has none.
        return Tensors(folder.name, {k.removeprefix("model."): v for k, v in tensors.items()})
    raise JaxdebiasError(f"{folder.name} has no weights: neither {' nor '.join(_READERS)}")
