import jax
import jax.numpy as jnp

from jaxdebias.runtime.workers import run_workers


def test_workers_keep_the_callers_settings():
    def settings(job, device):
        options = jax.config.values
        yield (
            jnp.zeros(()).dtype,
            options["jax_default_matmul_precision"],
            options["jax_disable_jit"],
        )

    def in_workers():
        return set(run_workers(settings, range(3), jax.devices()[:1] * 2))

    with jax.enable_x64(True), jax.default_matmul_precision("bfloat16"), jax.disable_jit():
        assert in_workers() == {(jnp.dtype("f8"), "bfloat16", True)}
    assert in_workers() == {(jnp.dtype("f4"), None, False)}
