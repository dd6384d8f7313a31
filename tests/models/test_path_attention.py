import jax
import numpy as np
import pytest

from jaxdebias.models.path_attention import Nodes, Paths, along_paths, in_chunks, over_pool


def case(positions, steps):
    rng = np.random.default_rng(0)
    keys, values = rng.normal(size=(2, 2, 2 * steps, 3, 8)).astype(np.float32)
    queries = rng.normal(size=(2, 4, 3, 8)).astype(np.float32)
    # A node belongs to one step, and the rows choose between two of them at each.
    ancestors = (2 * np.arange(steps) + rng.integers(0, 2, (2, 4, steps))).astype(np.int32)
    past = np.arange(steps) <= np.array(positions)[:, None]
    bias = np.where(past[..., None], rng.normal(size=(2, steps, 3)), -1e30).astype(np.float32)
    at = np.arange(2)[:, None, None], ancestors
    weights = np.exp(np.einsum("srthd,srhd->srth", keys[at], queries) + bias[:, None])
    expected = np.einsum("srth,srthd->srhd", weights / weights.sum(2, keepdims=True), values[at])
    counts = np.repeat(past.sum(axis=1, dtype=np.int32)[:, None], 4, axis=1)
    return (
        Nodes(np.concatenate(keys), np.concatenate(values)),
        queries,
        Paths(ancestors, bias, counts),
        expected,
    )


@pytest.mark.parametrize("form", [over_pool, along_paths, in_chunks])
@pytest.mark.parametrize("positions", [(0, 12), (63, 31), (79, 64)])
def test_each_form_equals_numpy(form, positions):
    pool, queries, paths, expected = case(positions, steps=80)
    pool = pool._replace(keys=pool.keys.swapaxes(1, 2)) if form is in_chunks else pool
    if form is not in_chunks:
        pool = Nodes(*(part.reshape(2, -1, 3, 8).swapaxes(1, 2) for part in pool))
    np.testing.assert_allclose(jax.jit(form)(pool, queries, paths).mixed, expected, atol=1e-5)
