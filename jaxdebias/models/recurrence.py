"""The cells of an SSRU (Kim et al. 2019): `cell = forget * previous + (1 - forget) * candidate`.

It takes the place of self-attention in a decoder, so a row's whole past is one vector a layer.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

Cells: TypeAlias = Float[Array, "sentence row width"]
Recur: TypeAlias = Callable[[Cells, Cells], Cells]
"""Maps each row's `forget` and its `(1 - forget) * candidate` to its cell."""


def over_sequence(sees: Bool[Array, "sentence #row row"]) -> Recur:
    """For all rows of a sequence, of packed sequences or of a tree at once.

    A row continues the last earlier row that it sees.
    """
    row = jnp.arange(sees.shape[2])
    is_earlier = sees & (row[None, None, :] < row[None, :, None])
    return partial(_scan, jnp.where(is_earlier, row[None, None], -1).max(axis=2))


@jax.jit
def _scan(parents: Int[Array, "sentence row"], forget: Cells, added: Cells) -> Cells:
    """A parallel scan. Each round doubles the number of ancestors that a row has taken in."""
    sentence = jnp.arange(len(parents))[:, None]
    forget, parents = jnp.where(parents[..., None] < 0, 0, forget), jnp.maximum(parents, 0)
    for _ in range((parents.shape[1] - 1).bit_length()):
        added += forget * added[sentence, parents]
        forget, parents = forget * forget[sentence, parents], parents[sentence, parents]
    return added


def inherited(
    cells: Cells, parents: Int[Array, "sentence row"], positions: Int[Array, " sentence"]
) -> Cells:
    """In a search step: the cell of each row's parent, or zeros where a sentence begins."""
    previous = cells[jnp.arange(len(parents))[:, None], jnp.maximum(parents, 0)]
    return jnp.where(positions[:, None, None] > 0, previous, 0)
