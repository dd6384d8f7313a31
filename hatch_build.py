"""Compile the CPU kernels into the wheel. Where that fails, the wheel is pure Python.

`CXX` names the compiler, GCC or Clang. Its target decides which instruction sets are built.
"""

import importlib.util
import os
import platform
import re
import shlex
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = Path("jaxdebias/kernels")
LIBRARY = FOLDER / "libkernels.so"

_AVX2 = ["-mavx2", "-mfma", "-mf16c"]
_AVX512 = [*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
_X86 = {
    "avx2": _AVX2,
    "avx512bw": _AVX512,
    "avx512": [*_AVX512, "-mavx512vnni"],
    "amx": [*_AVX512, "-mavx512vnni", "-mamx-tile", "-mamx-int8"],
}
_ARM = {
    "neon": ["-march=armv8-a"],
    "dotprod": ["-march=armv8.2-a+dotprod"],
    "i8mm": ["-march=armv8.2-a+dotprod+i8mm"],
}
_INSTRUCTION_SETS = {"x86_64": _X86, "amd64": _X86, "aarch64": _ARM, "arm64": _ARM}
"""By architecture. The first of each must compile, and a compiler may be too old for the others."""
_FLAGS = ["-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra"]
# A product and a sum are fused only where the source says so, or instruction sets would differ.
_FLAGS += ["-ffp-contract=off"]


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        (root / LIBRARY).unlink(missing_ok=True)
        try:
            compile_library(root, self.app.display_warning)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", None) or error
            self.app.display_warning(f"The CPU kernels were not built: {cause}")
            return
        # The library is loaded by ctypes, so one wheel serves every Python.
        system = sysconfig.get_platform().replace("universal2", platform.machine())
        build_data.update(pure_python=False, tag=f"py3-none-{re.sub(r'[-.]', '_', system)}")
        build_data["artifacts"].append(f"/{LIBRARY}")


def compile_library(
    root: Path, warn: Callable[[str], None], library: Path = LIBRARY, flags: Sequence[str] = ()
) -> None:
    jaxlib = importlib.util.find_spec("jaxlib")
    if jaxlib is None or jaxlib.origin is None:
        raise FileNotFoundError("jaxlib, whose headers they need, is not installed")
    headers = ["-isystem", str(Path(jaxlib.origin).with_name("include"))]
    compile_with(
        root / FOLDER / "handlers.cc", root, warn, root / library, [*flags, *headers], "-shared"
    )


def compile_with(
    caller: Path,
    root: Path,
    warn: Callable[[str], None],
    output: Path,
    flags: Sequence[str],
    *linking: str,
) -> None:
    """Link the source file `caller` with the kernels of every instruction set."""
    compiler = [*shlex.split(os.environ.get("CXX", "c++")), *_FLAGS, *flags]

    def run(*arguments: str | Path) -> str:
        command = [*compiler, *arguments]
        ended = subprocess.run(
            command, cwd=root / FOLDER, check=True, capture_output=True, text=True
        )
        if ended.stderr:
            warn(ended.stderr)
        return ended.stdout

    if (architecture := run("-dumpmachine").partition("-")[0]) not in _INSTRUCTION_SETS:
        raise OSError(f"there are none for {architecture}")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:

        def start(name: str, *arguments: str | Path) -> Future[str]:
            return pool.submit(run, "-c", *arguments, "-I.", "-o", Path(folder, f"{name}.o"))

        calling = start("caller", caller)
        jobs = {
            name: start(name, "arithmetic.cc", f"-DINSTRUCTION_SET={name}", *own)
            for name, own in _INSTRUCTION_SETS[architecture].items()
        }
        for name in list(jobs)[1:]:
            if error := jobs[name].exception():
                warn(f"The {name} kernels were left out: {getattr(error, 'stderr', error)}")
                del jobs[name]
        built = " ".join(f"SET({name})" for name in jobs)
        for job in (
            calling,
            *jobs.values(),
            start("processor", "processor.cc", f"-DBUILT={built}"),
        ):
            job.result()
        objects = (Path(folder, f"{name}.o") for name in ("caller", "processor", *jobs))
        run(*linking, "-pthread", *objects, "-o", output)
