"""Compiled programs that are cheap to call, and of which a process keeps only so many."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import jax
import numpy as np
from jax.tree_util import PyTreeDef

from jaxdebias.runtime import program_store
from jaxdebias.runtime.caches import programs_folder
from jaxdebias.runtime.progress import compiling

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

MOST_KEPT = 24
"""Executables of each function. That of a search holds up to 1,000 memory mappings, of the 65,530
that Linux allows a process. One that is needed again is loaded from disk, or else compiled anew."""
_ROOM_TO_COMPILE = 2**29
"""Bytes. XLA's compiler cannot recover if it runs out of address space."""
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
_DEBUGGING = ("jax_debug_nans", "jax_debug_infs")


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
    arrays: tuple[tuple[tuple[int, ...], Any], ...]
    static: tuple[tuple[str, Any], ...]
    cpu: jax.Device | None
    """The one CPU on which all the arrays lie, if there is one."""
    settings: tuple[Any, ...]


class _Executable:
    """A function of leaves, which is made by its first call while other threads wait."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.function: Callable[..., list[Any]] | None = None
        self.result: PyTreeDef | None = None


class Program(Generic[_Arguments, _Result]):
    """A jitted function whose positional arguments are traced, and whose keywords are static."""

    def __init__(self, function: Callable[_Arguments, _Result], donated: int | None = None) -> None:
        self._function, self._donated = function, donated
        self._executables: OrderedDict[_Call, _Executable] = OrderedDict()
        self._lock = threading.Lock()
        code = function.__code__
        keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        # This one is never run. It remembers its traces, so asking for shapes again is quick.
        self._inspected = jax.jit(
            function, static_argnames=keywords, donate_argnums=donated, keep_unused=True
        )
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: _Arguments.args, **static: _Arguments.kwargs) -> _Result:
        leaves, tree = jax.tree.flatten(arguments)
        options = jax.config.values
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves) or options["jax_disable_jit"]:
            return self._function(*jax.tree.unflatten(tree, leaves), **static)
        placed = [leaf for leaf in leaves if isinstance(leaf, jax.Array)]
        devices = placed[0].devices() | placed[-1].devices() if placed else set()
        are_arrays = len(placed) == len(leaves) or all(map(_is_array, leaves))
        is_plain = are_arrays and not any(map(options.get, _DEBUGGING))
        is_on_one_cpu = [device.platform for device in devices] == ["cpu"]
        cpu = next(iter(devices)) if is_plain and is_on_one_cpu else None
        arrays = tuple((np.shape(leaf), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)
        call = _Call(tree, arrays, (*static.items(),), cpu, tuple(map(options.get, _SETTINGS)))

        executable = self._recent(call)
        with _IN_ORDER if len(devices) > 1 else nullcontext():
            with executable.lock:
                if executable.function is None:
                    with compiling():
                        return self._call_first(executable, call, leaves)
            assert executable.result is not None
            return executable.result.unflatten(executable.function(*leaves))

    def lower(self, *arguments: Any, **static: Any) -> jax.stages.Lowered:
        """Lower it for arrays or their shapes, to inspect what it compiles to."""
        return self._inspected.lower(*arguments, **static)

    def eval_shape(self, *arguments: Any, **static: Any) -> _Result:
        """The shapes of its result."""
        return self._inspected.eval_shape(*arguments, **static)

    def _recent(self, call: _Call) -> _Executable:
        with self._lock:
            executable = self._executables.setdefault(call, _Executable())
            self._executables.move_to_end(call)
            while len(self._executables) > MOST_KEPT:
                self._executables.popitem(last=False)
        return executable

    def _call_first(self, executable: _Executable, call: _Call, leaves: list[Any]) -> _Result:
        results: list[PyTreeDef] = []
        function: Callable[..., Any] = self._function

        # JAX keeps what it has compiled for a function only as long as that function lives.
        def flat(*leaves: Any) -> list[Any]:
            np.empty(_ROOM_TO_COMPILE, np.uint8)  # A MemoryError now is better than a hang later.
            arrays, result = jax.tree.flatten(
                function(*call.tree.unflatten(leaves), **dict(call.static))
            )
            results.append(result)
            return arrays

        owners = [n for n, part in enumerate(call.tree.children()) for _ in range(part.num_leaves)]
        donated = [leaf for leaf, owner in enumerate(owners) if owner == self._donated]
        # Unused arguments are kept, so that the result lies on their device.
        jit = functools.partial(jax.jit, flat, donate_argnums=donated, keep_unused=True)
        flat.__name__, folder = function.__name__, programs_folder()
        compiled: Callable[..., list[Any]]
        if call.cpu and folder and program_store.is_all_ours(call.tree):
            flat.__name__ = f"{program_store.PREFIX}{function.__name__}"
            where = jax.sharding.SingleDeviceSharding(call.cpu)
            arrays = [jax.ShapeDtypeStruct(*array, sharding=where) for array in call.arrays]
            compiled, result = program_store.load_or_compile(
                folder,
                (function.__module__, function.__name__, call),
                call.cpu,
                lambda: (jit(out_shardings=where).lower(*arrays), results[0]),
            )
            output = compiled(*leaves)
        else:
            compiled = jit()
            output, result = compiled(*leaves), results[0]
        executable.function, executable.result = compiled, result
        return result.unflatten(output)


def _is_array(leaf: Any) -> bool:
    """One of JAX, or one of NumPy whose dtype JAX would not narrow."""
    return isinstance(leaf, jax.Array) or (isinstance(leaf, np.ndarray) and leaf.itemsize <= 4)


def program(
    *, donated: int | None = None
) -> Callable[[Callable[_Arguments, _Result]], Program[_Arguments, _Result]]:
    """Make a function a `Program`. `donated` is the place of an argument that it may overwrite."""
    return lambda function: Program(function, donated)
