"""Run a network over whole texts, in batches, on all devices."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import jax
import numpy as np

from jaxdebias.runtime.compilation import Flattened
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.runtime.workers import run_workers
from jaxdebias.search.planning import capacity_of

Row: TypeAlias = tuple[int, ...]
"""The tokens of one input, with its special tokens."""

_TOKENS_ON_CPU, _TOKENS_ON_ACCELERATOR = 512, 16_384
"""The tokens in one batch, padding included."""
_FEWEST_TEXTS = 8
"""An accelerator's batches have this many texts, or 4, 16 or 64 times as many."""


class Batched:
    """A network with a copy on each device."""

    def __init__(self, network: Any, devices: Sequence[jax.Device], positions: int) -> None:
        self._networks = {device: Flattened(jax.device_put(network, device)) for device in devices}
        self._positions = positions
        self._on_cpu = devices[0].platform == "cpu"

    def __call__(self, apply: Callable[..., Any], rows: Iterable[Row]) -> dict[Row, np.ndarray]:
        """Map each distinct row to its slice of `apply(network, tokens, mask)`.

        On a CPU, the shape of a row's batch follows from its own length, so other rows never change
        its result. The kernels skip the padding. An accelerator cannot, so its last batch shrinks.
        """

        def run(batch: tuple[list[Row], tuple[int, int]], device: jax.Device) -> Iterator[tuple]:
            arrays = jax.device_put((pad_rows(*batch, np.int32), row_mask(*batch)))
            results = jax.device_get(apply(self._networks[device], *arrays))
            yield from zip(batch[0], results, strict=False)

        workers = capacity_of(list(self._networks)).workers
        return dict(run_workers(run, list(self._batches(rows)), workers))

    def _batches(self, rows: Iterable[Row]) -> Iterator[tuple[list[Row], tuple[int, int]]]:
        by_width = defaultdict(list)
        for row in sorted(set(rows)):
            by_width[min(bucket(len(row), 32), self._positions)].append(row)
        for width, group in by_width.items():
            most = max(1, (_TOKENS_ON_CPU if self._on_cpu else _TOKENS_ON_ACCELERATOR) // width)
            for at in range(0, len(group), most):
                batch = group[at : at + most]
                enough = bucket(len(batch), _FEWEST_TEXTS, factor=4)
                yield batch, (most if self._on_cpu else min(enough, most), width)
