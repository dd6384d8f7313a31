"""Read PyTorch's and Lightning's checkpoints without `torch`, and without running their code.

The pickle may name only the few constructors of a state dict, and each is replaced by one that
merely records its arguments.
"""

import io
import math
import mmap
import pickle
import pickletools
import struct
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np

from jaxdebias.errors import JaxdebiasError

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": jnp.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}
_Contents: TypeAlias = tuple[dict[str, Any], dict[str, np.ndarray]]
"""The unpickled object, and the storages of which its tensors are views."""


class _View(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unread(dict):
    """Replaces any other object of a training run, and keeps only its dictionary items."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__()

    def __setstate__(self, state: Any) -> None:
        pass

    def extend(self, items: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path, *, skips_others: bool = False) -> None:
        start = file.tell()
        # The memo is an array, so a damaged index into it would take gigabytes.
        for count, (code, argument, _) in enumerate(pickletools.genops(file)):
            if code.name.endswith("PUT") and (argument or 0) > count:
                raise ValueError("it is not a PyTorch file: its pickle has an impossible index")
        size = file.tell() - file.seek(start)
        super().__init__(io.BytesIO(file.read(size)))
        self.path, self._skips_others = path, skips_others
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        # Every answer is new or immutable, since a pickle can set attributes on what it is given.
        match module, name:
            case "collections", "OrderedDict":
                return type("StateDict", (dict,), {})
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _View(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _STORAGE_TYPES:
                return name
        if self._skips_others:
            return type("Unread", (_Unread,), {})
        raise JaxdebiasError(f"{self.path} refers to {module}.{name}, which is not part of weights")

    def persistent_load(self, pid: Any) -> str:
        _, storage_type, key, *_ = pid
        self.dtypes[key] = np.dtype(_STORAGE_TYPES[storage_type])
        return key


def read_state_dict(path: Path) -> dict[str, np.ndarray]:
    """The tensors as views of the mapped file, so that none takes memory until it is used."""
    return _tensors(*_read(path))


def read_lightning(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The tensors and the hyperparameters of a PyTorch Lightning checkpoint."""
    contents, storages = _read(path, skips_others=True)
    return _tensors(contents["state_dict"], storages), dict(contents.get("hyper_parameters", {}))


def _read(path: Path, skips_others: bool = False) -> _Contents:
    with path.open("rb") as file:
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if mapped[:2] == b"PK":
            return _read_zip(file, mapped, path, skips_others)
        return _read_legacy(file, mapped, path)


def _tensors(views: dict[str, Any], storages: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        name: _resolve(view, storages[view.storage])
        for name, view in views.items()
        if isinstance(view, _View)
    }


def _read_zip(file: IO[bytes], mapped: memoryview, path: Path, skips_others: bool) -> _Contents:
    def content(entry: zipfile.ZipInfo) -> bytes | memoryview:
        if entry.compress_type != zipfile.ZIP_STORED:  # PyTorch itself never compresses.
            return archive.read(entry)
        # A header of 30 bytes ends with the sizes of two fields, which the data follows.
        fields = struct.unpack_from("<HH", mapped, entry.header_offset + 26)
        return mapped[entry.header_offset + 30 + sum(fields) :][: entry.file_size]

    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].partition("/")[0]
        unpickler = _Unpickler(archive.open(f"{root}/data.pkl"), path, skips_others=skips_others)
        views = unpickler.load()
        return views, {
            key: np.frombuffer(content(archive.getinfo(f"{root}/data/{key}")), dtype)
            for key, dtype in unpickler.dtypes.items()
        }


def _read_legacy(file: IO[bytes], mapped: memoryview, path: Path) -> _Contents:
    """Read the form before PyTorch 1.6: five pickles, then each storage's size and values."""
    if _Unpickler(file, path).load() != _LEGACY_MAGIC:
        raise ValueError("it is not a PyTorch file")
    for _protocol_and_system in range(2):
        _Unpickler(file, path).load()
    unpickler = _Unpickler(file, path)
    views, storages = unpickler.load(), {}
    for key in _Unpickler(file, path).load():
        size = int.from_bytes(file.read(8), "little") * unpickler.dtypes[key].itemsize
        if file.tell() + size > len(mapped):
            raise ValueError("it ends in the middle of a tensor")
        storages[key] = np.frombuffer(mapped[file.tell() :][:size], unpickler.dtypes[key])
        file.seek(size, io.SEEK_CUR)
    return views, storages


def _resolve(view: _View, storage: np.ndarray) -> np.ndarray:
    if math.prod(view.shape) > storage.size:
        raise ValueError("a tensor is larger than its storage")
    # Unlike `as_strided`, this constructor checks that the view stays inside its buffer.
    return np.ndarray(
        view.shape,
        storage.dtype,
        buffer=storage.view(np.uint8).data,
        offset=view.offset * storage.itemsize,
        strides=[stride * storage.itemsize for stride in view.strides],
    )
