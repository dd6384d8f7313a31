"""Run by `test_sharding.py`, since JAX fixes its number of devices when it starts."""

import itertools

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import jaxdebias as jd

if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 4)
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 30, (8, 12))
    arrays = (rng.normal(-0.5 * lengths).astype(np.float32), lengths, rng.random((8, 12)) < 0.9)
    cases = [("sentence", "linear"), ("sentence", "mlp"), ("sentence", "knn"), ("corpus", "linear")]

    for kind, (scope, regressor) in itertools.product([AxisType.Auto, AxisType.Explicit], cases):
        mesh = jax.make_mesh((4,), ("sentence",), (kind,), devices=jax.devices("cpu"))
        sharding = NamedSharding(mesh, PartitionSpec("sentence"))
        scores = jd.hsr(*jax.device_put(arrays, sharding), scope=scope, regressor=regressor)
        np.testing.assert_allclose(
            scores, jd.hsr(*arrays, scope=scope, regressor=regressor), atol=1e-3
        )
        assert scores.sharding.is_equivalent_to(sharding, 2), (kind, scope, regressor)
