"""Load the kernels, and choose the best instruction set that gives right answers here."""

import ctypes
import functools
import os
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxdebias.errors import JaxdebiasError, unknown_name, warn
from jaxdebias.kernels import calls
from jaxdebias.kernels.packing import Arena, Packed, pack
from jaxdebias.kernels.quantization import Quantized, quantize
from jaxdebias.runtime.compilation import program
from jaxdebias.runtime.workers import SPARE_CORES

INSTRUCTION_SETS = ("amx", "avx512", "avx512bw", "avx2", "i8mm", "dotprod", "neon")
"""Fastest first, for x86-64 and for Arm. `avx512` needs VNNI. All give the same bits."""
_LIBRARY = Path(__file__).with_name("libkernels.so")


def in_use() -> str | None:
    """The instruction set of the kernels, or None if XLA must do their work.

    The variable `JAXDEBIAS_KERNELS` may name an instruction set, or be `none`.
    """
    return _choose().name


@functools.cache
def mention_absence() -> None:
    """Say why there are no kernels, unless the user has turned them off."""
    if obstacle := _choose().obstacle:
        warn(
            f"the CPU kernels {obstacle}. XLA does their work instead, so `auto` is float32 and "
            "decoding is slower. JAXDEBIAS_KERNELS=none hides this notice"
        )


class _Choice(NamedTuple):
    name: str | None
    obstacle: str | None = None
    """Why there are no kernels, as the end of a sentence."""


@functools.cache
def _choose() -> _Choice:
    wanted = os.environ.get("JAXDEBIAS_KERNELS")
    if wanted and wanted not in (*INSTRUCTION_SETS, "none"):
        raise unknown_name("JAXDEBIAS_KERNELS", wanted, (*INSTRUCTION_SETS, "none"))
    if wanted == "none":
        return _Choice(None)
    try:
        _library()
    except (OSError, jax.errors.JaxRuntimeError) as error:
        cause = f"do not load ({error})" if _LIBRARY.exists() else "were not built"
        remedy = "on x86-64 or Arm, install jaxdebias again with GCC or Clang at hand"
        return _Choice(None, f"{cause}: {remedy}")
    for name in filter(select, [wanted] if wanted else INSTRUCTION_SETS):
        if _answers_are_right():
            return _Choice(name)
        warn(f"the {name} kernels give wrong answers on this machine, so they are not used")
    if wanted:
        raise JaxdebiasError(f"JAXDEBIAS_KERNELS asks for {wanted}, which cannot run here")
    return _Choice(None, "have no instruction set that works on this processor")


def select(name: str) -> bool:
    """Switch to an instruction set, if it can run here. Packed weights serve all of them."""
    return _library().jaxdebias_select(name.encode(), ctypes.byref(SPARE_CORES))


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(_LIBRARY))
    library.jaxdebias_select.restype = ctypes.c_bool
    jax.devices("cpu")  # Once the backend is up, a handler that XLA refuses fails here.
    products = ("project", "project_listed", "leading_outputs")
    for call in (*products, "normalize", "attend", "lay_out", "remember"):
        name = f"jaxdebias_{call}"
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(getattr(library, name)), platform="cpu")
    return library


def _answers_are_right() -> bool:
    """Compare products, attention, the norm and shortlists with NumPy, on one small case."""
    values = np.sin(np.arange(2 * 64 * 128, dtype=np.float32) ** 2).reshape(2, 64, 128)
    weight, x, keys = values[0], values[1, :19], values[1, :16, :16].astype(np.float16)
    scores = np.exp(x[:, :16] @ keys.T)
    expected = [x @ weight.T] * 2 + [scores / scores.sum(axis=1, keepdims=True) @ keys] * 2
    expected.append(x / np.sqrt(np.square(x).mean(axis=1, keepdims=True)))
    expected += [expected[0][:, ::-1], expected[0].max(axis=1)]
    tolerances = 1e-4, 0.3, 1e-5, 1e-5, 1e-5, 0.3, 0.6
    arena, cpu = Arena(), jax.local_devices(backend="cpu")[0]
    rounded = quantize(weight)
    case = pack(weight, arena), pack(rounded, arena), rounded, x[None], keys
    found = jax.device_get(_small_case(*jax.device_put(case, cpu)))
    return all(
        np.allclose(ours.reshape(right.shape), right, rtol=0, atol=tolerance)
        for ours, right, tolerance in zip(found, expected, tolerances, strict=True)
    )


@program()
def _small_case(
    floats: Packed, integers: Packed, by_token: Quantized, x: Array, keys: Array
) -> list[Array]:
    queries, bias = x[:, :, None, :16], jnp.zeros((1, 1, 1, 16), np.float32)
    counts, paths = jnp.full((1, 19), 16), jnp.tile(jnp.arange(16), (1, 19, 1))
    live, exact = counts > 0, calls.project(floats, x)
    backwards = jnp.arange(63, -1, -1, np.int32)[None, None]
    leaders = calls.leading_outputs(integers, x, live, jnp.zeros(64, np.float32), 8)
    return [
        exact,
        calls.project(integers, x),
        calls.attend(queries, keys.T[None, None], keys[None, None], bias, counts)[0],
        calls.attend(queries, keys[:, None], keys[:, None], bias, counts, paths)[0],
        calls.normalize(x, jnp.ones(128, np.float32), None, 0.0),
        calls.project_listed(by_token, x, live, None, backwards)[0],
        jnp.take_along_axis(exact, leaders, axis=2).max(axis=2),
    ]
