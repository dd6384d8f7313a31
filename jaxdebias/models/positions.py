"""Position signals that are computed and not stored."""

import numpy as np
from jaxtyping import Float, Int

from jaxdebias.models.config import RelativePositions


def relative_buckets(positions: RelativePositions, *, causal: bool) -> Int[np.ndarray, " offset"]:
    """T5's bucket for each key-minus-query offset from `-max_distance` to `max_distance`.

    It is worked out on the host, since a device's logarithm may round across a bin's edge.
    """
    offsets = np.arange(-positions.max_distance, positions.max_distance + 1)
    count = positions.buckets if causal else positions.buckets // 2
    distance = np.maximum(-offsets, 0) if causal else np.abs(offsets)
    exact = count // 2
    growth = np.log(np.maximum(distance, exact) / exact) / np.log(positions.max_distance / exact)
    binned = np.minimum(exact + (growth * (count - exact) + 1e-9).astype(int), count - 1)
    buckets = np.where(distance < exact, distance, binned)
    return buckets if causal else buckets + count * (offsets > 0)


def sinusoids(
    positions: range, width: int, *, denominator: float
) -> Float[np.ndarray, "position width"]:
    """A block of sines, then a block of cosines, at frequencies `10000 ** (-i / denominator)`."""
    angles = np.outer(positions, 10000.0 ** (-np.arange(width // 2) / denominator))
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)
