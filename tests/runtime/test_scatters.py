"""A TPU's products and the other devices' scatters, each against a loop."""

import jax
import numpy as np
import pytest

from jaxdebias.models import tree_cache
from jaxdebias.runtime import scatters


@pytest.mark.parametrize("way", [scatters._by_scatter, scatters._by_product])
@pytest.mark.parametrize(("dtype", "size"), [(bool, 5), (bool, 256), ("i2", 128), ("i4", 300)])
def test_values_go_to_their_places(way, dtype, size):
    rng = np.random.default_rng(0)
    places = np.array([rng.choice(size + 40, 30, replace=dtype is bool) for _ in range(6)], "i4")
    values = rng.integers(0, {bool: 2, "i2": 4096, "i4": 2**24}[dtype], places.shape).astype(dtype)
    values |= dtype is bool
    expected = np.zeros((6, size + 40), dtype)
    for row, place in np.ndindex(places.shape):
        expected[row, places[row, place]] = values[row, place]
    found = jax.jit(way, static_argnums=2)(values.reshape(2, 3, -1), places.reshape(2, 3, -1), size)
    np.testing.assert_array_equal(found.reshape(6, -1), expected[:, :size], strict=True)


@pytest.mark.parametrize("way", [scatters._set_in_place, scatters._set_by_mask])
@pytest.mark.parametrize("axis", [1, 2])
def test_each_slot_is_written_at_its_own_step(way, axis):
    rng, steps = np.random.default_rng(0), np.array([2, 0, 4], "i4")
    array, new = rng.random((3, 4, 4, 5), "f4"), rng.random((3, 4, 5), "f4")
    found = jax.jit(way, static_argnums=3)(array, steps, new, axis)
    for slot in range(2):  # The last one's step is past the end.
        np.moveaxis(array, axis, 1)[slot, steps[slot]] = new[slot]
    np.testing.assert_array_equal(found, array)


@pytest.mark.parametrize("way", [tree_cache._stored, tree_cache._stored_by_product])
def test_new_keys_go_to_their_nodes(way):
    rng, nodes = np.random.default_rng(0), np.array([[3, 0, 6], [1, 2, 5]], "i4")
    pool, new = rng.random((2, 4, 7, 8), "f4"), rng.random((2, 3, 4, 8), "f4")
    found = jax.jit(way)(pool, nodes, new)
    for sentence, row in np.ndindex(nodes.shape):
        pool[sentence, :, nodes[sentence, row]] = new[sentence, row]
    np.testing.assert_array_equal(found, pool)
