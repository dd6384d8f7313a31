"""Position encodings that are computed and not learnt."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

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


class Rotary(NamedTuple):
    """Rotary positions (Su et al. 2021), perhaps stretched beyond the length of training."""

    base: float
    stretch: float = 1.0
    wavelengths: tuple[float, float] | None = None
    """Llama 3 stretches no wave below the first of these, and fully only those above the second."""

    def turns(
        self, positions: Int[Array, "sentence row"], depth: int
    ) -> Float[Array, "2 sentence row 1 half"]:
        """The cosine and the sine of each pair's angle."""
        frequencies, kept = self.base ** -(np.arange(0, depth, 2) / depth), np.zeros(depth // 2)
        if self.wavelengths:
            kept = np.interp(frequencies, 2 * np.pi / np.array(self.wavelengths[::-1]), (0, 1))
        frequencies *= kept + (1 - kept) / self.stretch
        angles = positions[..., None, None] * frequencies.astype(np.float32)[None, None, None]
        return jnp.stack([jnp.cos(angles), jnp.sin(angles)])


def rotate(
    heads: Float[Array, "sentence row head depth"], turns: Float[Array, "2 sentence row 1 half"]
) -> Float[Array, "sentence row head depth"]:
    """Apply rotary positions. Value `i` of a head is paired with value `i + depth / 2`."""
    (first, second), (cosine, sine) = jnp.split(heads, 2, axis=3), turns
    return jnp.concatenate([first * cosine - second * sine, second * cosine + first * sine], axis=3)
