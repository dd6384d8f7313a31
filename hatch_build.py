"""Compile the CPU kernels into the wheel. Where that fails, the wheel is pure Python."""

import importlib.util
import os
import shlex
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = Path("jaxdebias/models/kernels")
LIBRARY = FOLDER / "libkernels.so"

_AVX2 = ["-mavx2", "-mfma", "-mf16c"]
_AVX512 = [*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
_INSTRUCTION_SETS = {
    "avx2": _AVX2,
    "avx512bw": _AVX512,
    "avx512": [*_AVX512, "-mavx512vnni"],
    "amx": [*_AVX512, "-mavx512vnni", "-mamx-tile", "-mamx-int8"],
}
_FLAGS = ["-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra"]
# A product and a sum are fused only where the source says so, or instruction sets would differ.
_FLAGS += ["-ffp-contract=off"]


class KernelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        (root / LIBRARY).unlink(missing_ok=True)
        if sysconfig.get_platform() != "linux-x86_64":
            return
        try:
            compile_library(root, self.app.display_warning)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", None) or error
            self.app.display_warning(f"The CPU kernels were not built: {cause}")
            return
        # The library is loaded by ctypes, so one wheel serves every Python.
        build_data.update(pure_python=False, tag="py3-none-linux_x86_64")
        build_data["artifacts"].append(f"/{LIBRARY}")


def compile_library(
    root: Path, warn: Callable[[str], None], library: Path = LIBRARY, flags: Sequence[str] = ()
) -> None:
    jaxlib = importlib.util.find_spec("jaxlib")
    if jaxlib is None or jaxlib.origin is None:
        raise FileNotFoundError("jaxlib, whose headers they need, is not installed")
    compiler = [*shlex.split(os.environ.get("CXX", "c++")), *_FLAGS, *flags]

    def run(output: Path, *arguments: str | Path) -> Path:
        command = [*compiler, *arguments, "-o", output]
        ended = subprocess.run(
            command, cwd=root / FOLDER, check=True, capture_output=True, text=True
        )
        if ended.stderr:
            warn(ended.stderr)
        return output

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:

        def start(name: str, source: str, *own: str | Path) -> Future[Path]:
            return pool.submit(run, Path(folder, f"{name}.o"), "-c", source, *own)

        headers = Path(jaxlib.origin).with_name("include")
        objects = [start("handlers", "handlers.cc", "-isystem", headers)]
        sets = {
            name: start(name, "arithmetic.cc", f"-DINSTRUCTION_SET={name}", *own)
            for name, own in _INSTRUCTION_SETS.items()
        }
        for name, job in sets.items():
            if name != "avx2" and (error := job.exception()):  # A compiler may be too old for it.
                warn(f"The {name} kernels were left out: {getattr(error, 'stderr', error)}")
            else:
                objects.append(job)
        run(root / library, "-shared", "-pthread", *(job.result() for job in objects))
