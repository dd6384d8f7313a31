"""Split one model over a mesh of devices, as Shoeybi et al. (2019) do.

Each device holds some heads and some hidden units of every layer, and part of the vocabulary.
XLA derives the communication from these layouts.
"""

from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

AXIS = "model"


def layout(mesh: Mesh, shape: tuple[int, ...], *axes: int) -> NamedSharding:
    """Split along the first of `axes` that the devices divide. With none, each gets a copy."""
    axis = next((axis for axis in axes if shape[axis] % mesh.size == 0), None)
    return NamedSharding(
        mesh, PartitionSpec(*(AXIS if n == axis else None for n in range(len(shape))))
    )


def layout_of_parameter(mesh: Mesh, path: str, value: Any) -> Any:
    """A sublayer's first product is split by its outputs, and its last by its inputs."""
    axes = (1, 0) if path.endswith((".output.weight", ".down.weight")) else (0, 1)
    return jax.tree.map(lambda a: layout(mesh, a.shape, *(axes if a.ndim == 2 else ())), value)


def split_by_head(tree: Any, mesh: Mesh | None) -> Any:
    """Keep keys and values, whose second axis is the head, where those heads are computed."""

    def constrained(array: Array) -> Array:
        assert mesh is not None
        return jax.lax.with_sharding_constraint(array, layout(mesh, array.shape, 1))

    return tree if mesh is None else jax.tree.map(constrained, tree)
