"""Targets of one source as a tree, so that a prefix which they share is computed once."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxdebias.runtime.shapes import shared_length


class PrefixTree(NamedTuple):
    """A trie of tokens, with its nodes in depth-first order."""

    token: Int[Array | np.ndarray, "*sentence node"]
    parent: Int[Array | np.ndarray, "*sentence node"]
    """Node 0 is the start token, and is its own parent."""
    depth: Int[Array | np.ndarray, "*sentence node"]
    end: Int[Array | np.ndarray, "*sentence node"]
    """The first node after this one's descendants, or 0 for padding."""

    @property
    def has_children(self) -> Bool[Array, "sentence node"]:
        return jnp.arange(1, self.end.shape[1] + 1)[None] < self.end

    @property
    def sees(self) -> Bool[Array, "sentence node ancestor"]:
        """The attention mask, in which each node sees itself and its ancestors."""
        node = jnp.arange(self.end.shape[1])
        return (node[None, None, :] <= node[None, :, None]) & (
            node[None, :, None] < self.end[:, None, :]
        )


def prefix_tree(
    start: int, targets: Sequence[Sequence[int]], size: int
) -> tuple[PrefixTree, list[list[int]]]:
    """The tree of sorted `targets`, padded to `size` nodes, and the nodes of each one's tokens."""
    tree = PrefixTree(*np.zeros((4, size), np.int32))
    tree.token[0], count, path, paths = start, 1, [0], []
    for earlier, target in zip([(), *targets], targets, strict=False):
        path = path[: 1 + shared_length(earlier, target)]
        for token in target[len(path) - 1 :]:
            tree.token[count], tree.parent[count], tree.depth[count] = token, path[-1], len(path)
            path.append(count)
            count += 1
        tree.end[path] = count
        paths.append(path[1:])
    return tree, paths
