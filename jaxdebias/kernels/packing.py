"""Lay a matrix out once as the kernels read it. XLA would do so again for every product."""

import dataclasses
import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from jaxdebias.kernels.quantization import Quantized, Scales
from jaxdebias.runtime.shapes import round_up

PANEL, BLOCK = 16, 64
"""How many outputs are interleaved in memory, and how many a kernel computes together."""
_HUGE_PAGE, _ALIGNMENT = 2**21, 64


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Packed:
    """A matrix in panels, padded with zeros to whole blocks.

    A word has 32 bits, and holds one float32, two bfloat16 or, with `scales`, four int8.
    """

    panels: Shaped[Array | np.ndarray | Any, "*batch panel word 16"]
    scales: Scales | None
    shape: tuple[int, int] = dataclasses.field(metadata={"static": True})

    @property
    def inputs_in_word(self) -> int:
        if self.scales:
            return 4
        return 1 if self.panels.dtype == jnp.float32 else 2

    def rows(self, rows: Int[Array, "*at"]) -> Float[Array, "*at width"]:
        dtype = {1: jnp.float32, 2: jnp.bfloat16, 4: jnp.int8}[self.inputs_in_word]
        values = jax.lax.bitcast_convert_type(self._words(rows), dtype).reshape(*rows.shape, -1)
        return (self.scales.restore(values, rows) if self.scales else values)[..., : self.shape[1]]

    def for_rows(self, rows: Int[Array, "sentence out"]) -> "Packed":
        """One matrix for each sentence, made of that sentence's `rows`."""
        shape = (rows.shape[1], self.shape[1])
        rows = jnp.pad(rows, ((0, 0), (0, -rows.shape[1] % BLOCK)))
        panels = self._words(rows.reshape(len(rows), -1, PANEL)).swapaxes(2, 3)
        return Packed(panels, self.scales and self.scales.for_rows(rows), shape)

    def unpacked(self) -> Quantized:
        """A host copy of the int8 matrix in row-major order, which keeps the padding."""
        assert self.scales is not None
        words = np.asarray(self.panels).swapaxes(1, 2)
        rows = Arena().take(words.nbytes).view(np.int32).reshape(words.shape)
        rows[:] = words
        return Quantized(rows.view(np.int8).reshape(len(words) * PANEL, -1), self.scales)

    def _words(self, rows: Int[Array, "*at"]) -> Shaped[Array, "*at word"]:
        return jnp.asarray(self.panels)[rows // PANEL, :, rows % PANEL]


class Arena:
    """Allocates from large buffers, which Linux backs with huge pages for faster access.

    Each allocation is aligned, so that JAX can put it on the CPU without a copy.
    """

    def __init__(self) -> None:
        self._free, self._lock = np.empty(0, np.uint8), threading.Lock()

    def take(self, size: int) -> Shaped[np.ndarray, " byte"]:
        with self._lock:
            if size > len(self._free):
                fresh = np.empty(max(size, 16 * _HUGE_PAGE) + _HUGE_PAGE, np.uint8)
                self._free = fresh[-fresh.ctypes.data % _HUGE_PAGE :]
            taken, self._free = self._free[:size], self._free[round_up(size, _ALIGNMENT) :]
        return taken


def pack(weight: Float[np.ndarray, "out width"] | Quantized, arena: Arena) -> Packed:
    """Pack a matrix into panels. int8 and bfloat16 are kept, and other floats become float32."""
    shape, scales = (weight.integers if isinstance(weight, Quantized) else weight).shape, None
    if isinstance(weight, Quantized):
        words = _to_blocks(weight.integers).view(np.int32)
        scales = Scales(*map(_to_blocks, weight.scales))
    elif weight.dtype == jnp.bfloat16:
        words = _to_blocks(weight).view(np.int32)
    else:
        words = _to_blocks(weight.astype(np.float32, copy=False), axes=1)
    panels = arena.take(words.nbytes).view(words.dtype).reshape(-1, words.shape[1], PANEL)
    panels[:] = words.reshape(-1, PANEL, words.shape[1]).swapaxes(1, 2)
    return Packed(panels, scales, (shape[0], shape[1]))


def _to_blocks(array: Array | np.ndarray, axes: int = 2) -> np.ndarray:
    """Pad at most the first `axes` axes to whole blocks."""
    padding = [(0, -size % BLOCK if axis < axes else 0) for axis, size in enumerate(array.shape)]
    return np.ascontiguousarray(np.pad(array, padding) if np.any(padding) else array)
