"""Read the arrays of a Marian model file: an `.npz`, or a `.bin` in float32 or 8 bits."""

import io
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import reading, unzipped

CONFIG = "special:model.yml"
"""The name of the array that holds the model's settings, as YAML."""

_VERSION = 1
_HEADER = np.dtype([(field, "<u8") for field in ("name_size", "type", "rank", "data_size")])
_PLAIN_TYPES = {0x101: np.int8, 0x402: np.float16, 0x404: np.float32}
_INTGEMM8 = 0x4101
"""Bergamot's type: int8 values, and then one float32 by which they are divided."""


def read_arrays(path: Path) -> dict[str, Callable[[], np.ndarray]]:
    """A loader for each array, by its name. 8-bit matrices are loaded as floats."""
    with reading(path):
        content = unzipped(path)
        if path.name.removesuffix(".gz").endswith(".bin"):
            arrays = _read_binary(content, path)
        else:
            arrays = {name: array.view for name, array in np.load(io.BytesIO(content)).items()}
    # Bergamot stores a fixed scale for each product's inputs. Our kernels compute one for each row.
    return {name: load for name, load in arrays.items() if not name.endswith("_QuantMultA")}


def _read_binary(content: bytes, path: Path) -> dict[str, Callable[[], np.ndarray]]:
    position = 0

    def take(dtype: np.typing.DTypeLike, count: int) -> np.ndarray:
        nonlocal position
        start, position = position, position + np.dtype(dtype).itemsize * count
        if position > len(content):
            raise ValueError(f"it has {len(content):,} bytes, and needs at least {position:,}")
        return np.frombuffer(content, dtype, count, start)

    version, count = take("<u8", 2).tolist()
    if version != _VERSION:
        raise ValueError("it does not begin as Marian's binary models do")
    headers = take(_HEADER, count).tolist()
    names = [take("u1", size)[:-1].tobytes().decode() for size, _, _, _ in headers]
    shapes = [take("<i4", rank).tolist() for _, _, rank, _ in headers]
    take("u1", take("<u8", 1).item())  # Padding.
    arrays: dict[str, Callable[[], np.ndarray]] = {}
    for name, shape, (_, kind, _, size) in zip(names, shapes, headers, strict=True):
        data, elements = take("u1", size), math.prod(shape)
        if kind in _PLAIN_TYPES:
            arrays[name] = np.frombuffer(data, _PLAIN_TYPES[kind], elements).reshape(shape).view
        elif kind == _INTGEMM8:
            integers = np.frombuffer(data, np.int8, elements)
            divisor = np.frombuffer(data, "<f4", 1, elements)
            # Every matrix but a table of embeddings is stored transposed.
            matrix = integers.reshape(shape) if "Wemb" in name else integers.reshape(shape[::-1]).T
            arrays[name] = partial(np.divide, matrix, divisor)
        else:
            raise JaxdebiasError(
                f"{path}: {name} has Marian's type {kind:#x}, which is packed for one kind of "
                "processor. Give the .npz from which it was made, or a .bin in float32 or intgemm8"
            )
    return arrays


def npz_of(arrays: dict[str, np.ndarray]) -> bytes:
    """The arrays as an `.npz` file, in C order, which is the only one that Marian reads."""
    file, by_row = io.BytesIO(), {name: np.ascontiguousarray(a) for name, a in arrays.items()}
    np.savez(file, **by_row)  # type: ignore[arg-type]
    return file.getvalue()
