"""Compiled CPU programs on disk, which a later process loads without tracing.

JAX's own cache saves compiling, but finds its entry only after tracing and lowering, which take
longer than a short translation. Ours is keyed by the arguments' structure and by our source files,
so it holds only programs that run no code but ours.
"""

import functools
import hashlib
import importlib.metadata
import io
import os
import pickle
import platform
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import jax
from jax.experimental import serialize_executable
from jax.tree_util import PyTreeDef

import jaxdebias
from jaxdebias.runtime.caches import is_private, options_that_miss_the_cache, programs_folder

PREFIX = "stored_"
"""Of the name of each function that is lowered to be stored."""
_Value = TypeVar("_Value")
_OUR_PACKAGES = ("jaxdebias", "flax", "builtins")
_LIBRARIES = ("jax", "jaxlib", "flax", "numpy")


def load_or_compile(
    folder: Path,
    key: object,
    device: jax.Device,
    lower: Callable[[], tuple[jax.stages.Lowered, PyTreeDef]],
) -> tuple[jax.stages.Compiled, PyTreeDef]:
    """The executable for `key`, and the structure of its result."""
    # Executables are filed by their text, so that most of them outlive an upgrade.
    index = folder / f"jaxdebias-{_digest(_sources(), key)}.index"
    with suppress(Exception):  # An entry that is missing or damaged in any way is made anew.
        name, result = _read(index)
        return _load(folder / name, device), result
    lowered, result = lower()
    name = f"jaxdebias-{_digest(lowered.as_text(), device)}.program"
    try:
        executable = _load(folder / name, device)
    except Exception:
        executable = _compile_afresh(lowered, folder)
        _write(folder / name, serialize_executable.serialize(executable))
    _write(index, (name, result))
    return executable, result


def remembered(key: object, compute: Callable[[], _Value]) -> _Value:
    """A value that our code works out once, kept beside the programs. An empty key keeps none."""
    if not key or (folder := programs_folder()) is None:
        return compute()
    path = folder / f"jaxdebias-{_digest(_sources(), key)}.value"
    with suppress(Exception):
        return _read(path)
    _write(path, value := compute())
    return value


def is_all_ours(tree: PyTreeDef) -> bool:
    """Whether no class or function in this structure is a user's, whose edits we would not see."""
    nodes, pending = [], [tree]
    while pending:
        nodes.append(pending[-1].node_data())
        pending += pending.pop().children()
    try:
        _OwnCodeOnly(io.BytesIO()).dump(nodes)
    except Exception:
        return False
    return True


class _OwnCodeOnly(pickle.Pickler):
    """Pickling visits every object, however deep it lies. This refuses the foreign ones."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, PyTreeDef) and is_all_ours(thing):
            return tuple, ()
        module = getattr(thing, "__module__", None) or type(thing).__module__
        if module.partition(".")[0] not in _OUR_PACKAGES:
            raise pickle.PicklingError(module)
        return NotImplemented


def _load(path: Path, device: jax.Device) -> jax.stages.Compiled:
    code, arguments, results = _read(path)
    return serialize_executable.deserialize_and_load(
        code, arguments, results, backend="cpu", execution_devices=[device]
    )


def _compile_afresh(lowered: jax.stages.Lowered, folder: Path) -> jax.stages.Compiled:
    """XLA leaves out the machine code when it stores an executable that came from JAX's cache.

    So that cache is made to miss, and the copy that it stores is removed.
    """
    executable = lowered.compile(options_that_miss_the_cache())
    for copy in folder.glob(f"jit_{PREFIX}*"):
        with suppress(OSError):
            copy.unlink()
    return executable


def _read(path: Path) -> Any:
    """An entry runs as code, so it must be this user's alone, and whole."""
    content = path.read_bytes()
    checksum, pickled = content[:32], content[32:]
    if not is_private(path) or hashlib.sha256(pickled).digest() != checksum:
        raise ValueError(f"{path} cannot be trusted")
    with suppress(OSError):
        path.touch()  # The entries that were used longest ago are the first to be removed.
    return pickle.loads(pickled)


def _write(path: Path, value: object) -> None:
    draft, pickled = path.with_suffix(f".{uuid.uuid4().hex}"), pickle.dumps(value)
    with suppress(OSError):  # A full disk costs time in the next run, and nothing else.
        try:
            draft.touch(mode=0o600)
            draft.write_bytes(hashlib.sha256(pickled).digest() + pickled)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(f"{_compiler()}{parts}".encode()).hexdigest()[:32]


@functools.cache
def _sources() -> str:
    files = sorted(Path(jaxdebias.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@functools.cache
def _compiler() -> str:
    """The libraries' versions, XLA's flags, and the processor that it compiles for."""
    features: list[str] = []
    with suppress(OSError):
        features = re.findall(r"(?m)^(?:flags|Features).*", Path("/proc/cpuinfo").read_text())
    versions = [*map(importlib.metadata.version, _LIBRARIES), sys.version]
    return str([versions, features[:1] or platform.node(), os.environ.get("XLA_FLAGS")])
