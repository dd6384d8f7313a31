"""A disk cache of models in int8, since rounding the weights takes far longer than reading them.

An entry is a line of JSON, a pickle, and then the raw bytes of each array.
"""

import hashlib
import pickle
import secrets
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jax
import msgspec

from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.writing import open_output
from jaxdebias.kernels.packing import Arena
from jaxdebias.models.interface import Model
from jaxdebias.runtime.caches import cache_folder, is_private, programs_folder, trim
from jaxdebias.runtime.program_store import remembered

_SMALLEST_ENTRY, _LARGEST_ENTRY, _MOST_BYTES = 2**22, 2**30, 2**31
_SETTLING_SECONDS = 2
"""Some file systems have coarse clocks, so a newer file could change again and keep its times."""


class Converted(NamedTuple):
    """A model with its weights in their final form, and what was learnt from reading them."""

    model: Model
    weight_sample: bytes
    fingerprint: str
    warnings: list[str]


class _Header(msgspec.Struct):
    stamp: str
    sizes: list[int]
    checksums: list[int]


def cached(
    convert: Callable[[], Converted],
    files: Sequence[Path],
    arithmetic: dict[str, Any],
    device: jax.Device,
) -> Converted:
    """The result of `convert`, which must depend only on `files` and `arithmetic`."""
    if arithmetic["dtype"] != "int8" or "mesh" in arithmetic or programs_folder() is None:
        return convert()
    paths = [path.resolve() for path in files if path.exists()]
    statuses = [path.stat() for path in paths]
    if any(time.time() - status.st_ctime < _SETTLING_SECONDS for status in statuses):
        return convert()
    # The remembered token changes with our source code, the libraries and the processor.
    code = remembered("weight cache", secrets.token_hex)
    stamp = _digest(code, [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in statuses])
    entry = cache_folder() / "weights" / _digest(paths, arithmetic)
    with suppress(Exception):  # An entry that is missing, stale or damaged is made anew.
        return _read(entry, stamp, device)
    converted = convert()
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(converted.model))
    if _SMALLEST_ENTRY <= size <= _LARGEST_ENTRY:
        with suppress(OSError, JaxdebiasError):  # A full or read-only disk only costs time.
            _write(entry, stamp, converted)
            trim(entry.parent, _MOST_BYTES)
    return converted


def _read(entry: Path, stamp: str, device: jax.Device) -> Converted:
    """The file is read and not mapped, because the kernels are faster on huge pages."""
    with entry.open("rb") as file:
        header = msgspec.json.decode(file.readline(), type=_Header)
        if header.stamp != stamp or not (is_private(entry) and is_private(entry.parent)):
            raise ValueError("the entry is stale, or another user could have written its pickle")
        parts = [part.data for part in map(Arena().take, header.sizes)]
        for part, checksum in zip(parts, header.checksums, strict=True):
            if file.readinto(part) != len(part) or zlib.crc32(part) != checksum:
                raise ValueError("the entry is damaged")
    with suppress(OSError):
        entry.touch()
    leaves, structure, *rest = pickle.loads(parts[0], buffers=parts[1:])
    return Converted(structure.unflatten(jax.device_put(leaves, device, may_alias=True)), *rest)


def _write(entry: Path, stamp: str, converted: Converted) -> None:
    leaves, structure = jax.tree.flatten(converted.model)
    arrays: list[pickle.PickleBuffer] = []
    content = jax.device_get(leaves), structure, *converted[1:]
    parts: list[Any] = [pickle.dumps(content, protocol=5, buffer_callback=arrays.append)]
    parts += [array.raw() for array in arrays]
    header = _Header(stamp, list(map(len, parts)), list(map(zlib.crc32, parts)))
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open_output(entry) as file:
        for part in (msgspec.json.encode(header), b"\n", *parts):
            file.write(part)
    entry.chmod(0o600)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
