"""HSR as a JAX function."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxdebias as jd


@pytest.fixture(params=["made up", "real"])
def lists(request):
    """One list is padded, and in another all lengths are equal."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, 30, (3, 12)).astype(float)
    log_probs = -0.4 * lengths + rng.normal(size=lengths.shape)
    if request.param == "real":
        path = request.getfixturevalue("data") / "nbest/t5-small.newstest2013.en-fr.b200.jsonl.gz"
        facts = [
            [(h.log_prob, h.length) for h in s.hypotheses[:96:8]] for s in jd.NBest.load(path)[:3]
        ]
        log_probs, lengths = np.moveaxis(facts, 2, 0)
    mask = np.ones(lengths.shape, bool)
    mask[0, 8:], log_probs[0, 8:], lengths[1] = False, -np.inf, 7
    return log_probs, lengths, mask


@pytest.mark.parametrize("regressor", ["linear", "mlp", "mlp-paper"])
def test_gradients_equal_finite_differences(lists, regressor):
    log_probs, lengths, mask = lists
    weights, direction = np.random.default_rng(1).normal(size=(2, *mask.shape))

    @jax.jit
    def loss(log_probs, lengths):
        scores = jd.hsr(log_probs, lengths, mask, regressor=regressor, alpha=0.9)
        return (jnp.where(mask, scores, 0) * weights).sum()

    with jax.enable_x64(True):
        by_log_prob, by_length = jax.jit(jax.grad(loss, (0, 1)))(log_probs, lengths)
        up, down = (loss(log_probs + step * direction, lengths) for step in (1e-7, -1e-7))
        assert float((by_log_prob * direction).sum()) == pytest.approx(
            float(up - down) / 2e-7, rel=1e-3
        )
    assert np.isfinite(by_length).all()
    assert not np.asarray(by_log_prob)[~mask].any()


def test_a_regressor_with_no_gradient_says_so():
    with pytest.raises(jd.JaxdebiasError, match=r"svr.*gradient"):
        jax.grad(lambda y: jd.hsr(y, jnp.arange(4), regressor="svr").sum())(jnp.ones(4))


def test_one_list_at_a_time_under_vmap(lists):
    mapped = jax.vmap(lambda *one: jd.hsr(*one, regressor="linear"))(*lists)
    np.testing.assert_allclose(mapped, jd.hsr(*lists, regressor="linear"), atol=1e-5)
