"""Compiled programs that are cheap to call, and that a later process loads without tracing.

JAX's own cache saves compiling, but finds its entry only after tracing and lowering, which take
longer than a short translation. Ours is keyed by the arguments' structure and by our source files.
"""

import functools
import hashlib
import os
import pickle
import platform
import re
import sys
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable
from jax.tree_util import PyTreeDef

import jaxdebias
from jaxdebias.runtime.caches import options_that_miss_the_cache, programs_folder

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_PREFIX = "stored_"
_SETTINGS = (
    "jax_enable_x64",
    "jax_default_matmul_precision",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
    "jax_disable_most_optimizations",
)
"""JAX's options that change what a program computes."""
_IN_ORDER = threading.Lock()
"""Devices that compute together would wait for ever if two threads gave them work crosswise."""
_DEBUGGING = ("jax_disable_jit", "jax_debug_nans", "jax_debug_infs")


class _Structure:
    """Stands for a tree's structure, and is compared by identity, which is quick."""

    def __init__(self, tree: PyTreeDef) -> None:
        self.tree = tree

    def __repr__(self) -> str:
        return repr(self.tree)


_structure_of = functools.lru_cache(64)(_Structure)


@jax.tree_util.register_pytree_node_class
class Flattened:
    """A pytree that is taken apart once. A compiled function receives the original in its place.

    Flattening a Flax model takes milliseconds, which is as long as a step of the search.
    """

    def __init__(self, tree: Any) -> None:
        self._leaves, structure = jax.tree.flatten(tree)
        self._structure = _structure_of(structure)

    def tree_flatten(self) -> tuple[list[Any], _Structure]:
        return self._leaves, self._structure

    @classmethod
    def tree_unflatten(cls, structure: _Structure, leaves: Sequence[Any]) -> Any:
        return structure.tree.unflatten(leaves)


class _Call(NamedTuple):
    """All that decides which executable a call needs."""

    tree: PyTreeDef
    arrays: tuple[tuple[tuple[int, ...], np.dtype], ...]
    static: tuple[tuple[str, Any], ...]
    device: jax.Device
    settings: tuple[Any, ...]


class Program(Generic[_Arguments, _Result]):
    """A jitted function whose positional arguments are traced, and whose keywords are static."""

    def __init__(self, function: Callable[_Arguments, _Result], donated: int | None = None) -> None:
        code = function.__code__
        keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        self._function, self._donated = function, donated
        # Unused arguments are kept, so that the result lies on their device.
        self.jitted = jax.jit(
            function, static_argnames=keywords, donate_argnums=donated, keep_unused=True
        )
        self._executable = functools.lru_cache(256)(self._load_or_compile)
        self._locks = functools.lru_cache(256)(lambda call: threading.Lock())
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: _Arguments.args, **static: _Arguments.kwargs) -> _Result:
        leaves, tree = jax.tree.flatten(arguments)
        options = jax.config.values
        if (device := _one_cpu(leaves)) and not any(map(options.get, _DEBUGGING)):
            arrays = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
            settings = tuple(map(options.get, _SETTINGS))
            call = _Call(tree, arrays, (*static.items(),), device, settings)
            with self._locks(call):  # Or every worker would compile the same program.
                found = self._executable(call)
            if found:
                executable, result = found
                return result.unflatten(executable(*leaves))
        first = leaves[0]
        is_split = (
            not isinstance(first, jax.core.Tracer) and len(getattr(first, "devices", set)()) > 1
        )
        with _IN_ORDER if is_split else nullcontext():
            return self.jitted(*arguments, **static)

    def _load_or_compile(self, call: _Call) -> tuple[jax.stages.Compiled, PyTreeDef] | None:
        folder = programs_folder()
        if folder is None or not _is_all_ours(call.tree):  # We would not see a user's code change.
            return None
        # Executables are filed by their text, so that most of them outlive an upgrade.
        index = folder / f"jaxdebias-{_digest(self._function.__name__, _sources(), call)}.index"
        with suppress(Exception):  # An entry that is missing or damaged in any way is made anew.
            name, result = pickle.loads(index.read_bytes())
            return _load(folder / name, call.device), result
        lowered, result = self._lower(call)
        name = f"jaxdebias-{_digest(lowered.as_text(), call.device)}.program"
        try:
            executable = _load(folder / name, call.device)
        except Exception:
            executable = _compile_afresh(lowered, folder)
            _store(folder / name, serialize_executable.serialize(executable))
        _store(index, (name, result))
        return executable, result

    def _lower(self, call: _Call) -> tuple[jax.stages.Lowered, PyTreeDef]:
        """As a function of leaves, which is quick to call and needs no class to be stored."""
        results: list[PyTreeDef] = []
        function: Callable[..., Any] = self._function

        def flat(*leaves: Any) -> list[Any]:
            output = function(*call.tree.unflatten(leaves), **dict(call.static))
            arrays, result = jax.tree.flatten(output)
            results.append(result)
            return arrays

        flat.__name__ = f"{_PREFIX}{function.__name__}"
        owners = [n for n, part in enumerate(call.tree.children()) for _ in range(part.num_leaves)]
        donated = [leaf for leaf, owner in enumerate(owners) if owner == self._donated]
        where = jax.sharding.SingleDeviceSharding(call.device)
        arrays = (jax.ShapeDtypeStruct(*array, sharding=where) for array in call.arrays)
        jitted = jax.jit(flat, donate_argnums=donated, out_shardings=where, keep_unused=True)
        return jitted.lower(*arrays), results[0]


def program(
    *, donated: int | None = None
) -> Callable[[Callable[_Arguments, _Result]], Program[_Arguments, _Result]]:
    """Make a function a `Program`. `donated` is the place of an argument that it may overwrite."""
    return lambda function: Program(function, donated)


def _one_cpu(leaves: Sequence[Any]) -> jax.Device | None:
    """The device of these arrays, if it is a CPU. Stored programs have run on nothing else."""
    if not all(isinstance(x, jax.Array) and not isinstance(x, jax.core.Tracer) for x in leaves):
        return None
    device, *others = leaves[0].devices() | leaves[-1].devices()
    return device if device.platform == "cpu" and not others else None


def _is_all_ours(tree: PyTreeDef) -> bool:
    kind, details = tree.node_data() or (tuple, None)
    if isinstance(details, _Structure):
        return _is_all_ours(details.tree)
    known = kind.__module__.partition(".")[0] in ("jaxdebias", "flax", "builtins")
    return known and " at 0x" not in repr(details) and all(map(_is_all_ours, tree.children()))


def _load(path: Path, device: jax.Device) -> jax.stages.Compiled:
    code, arguments, results = pickle.loads(path.read_bytes())
    return serialize_executable.deserialize_and_load(
        code, arguments, results, backend="cpu", execution_devices=[device]
    )


def _compile_afresh(lowered: jax.stages.Lowered, folder: Path) -> jax.stages.Compiled:
    """XLA leaves out the machine code when it stores an executable that came from JAX's cache.

    So that cache is made to miss, and the copy that it stores is removed.
    """
    executable = lowered.compile(options_that_miss_the_cache())
    for copy in folder.glob(f"jit_{_PREFIX}*"):
        with suppress(OSError):
            copy.unlink()
    return executable


def _store(path: Path, value: object) -> None:
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    with suppress(OSError):  # A full disk costs time in the next run, and nothing else.
        try:
            draft.write_bytes(pickle.dumps(value))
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
    """Its version and flags, and the processor that it compiles for."""
    features: list[str] = []
    with suppress(OSError):
        features = re.findall(r"(?m)^(?:flags|Features).*", Path("/proc/cpuinfo").read_text())
    versions = jax.__version__, jaxlib.__version__, sys.version
    return str([versions, features[:1] or platform.node(), os.environ.get("XLA_FLAGS")])
