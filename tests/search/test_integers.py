"""The fast mode's 8-bit products."""

import jax.numpy as jnp
import numpy as np
import pytest

from jaxdebias.model import integers
from tests.support import searches


@pytest.mark.parametrize("unsigned", [False, True])
def test_whole_numbers_that_span_a_byte_multiply_exactly(unsigned):
    rng = np.random.default_rng(0)
    weight, x = rng.integers(-127, 128, (24, 64)), rng.integers(-127, 128, (2, 3, 64))
    weight[:, 0], x[..., 1] = 127, -127
    x[0, 0] = 0
    matrix = integers.quantize(jnp.asarray(weight / 4))
    product = integers.project(matrix, jnp.asarray(x * 2.0), unsigned)
    np.testing.assert_allclose(product, x @ weight.T / 2, rtol=1e-6)


def test_a_search_in_integers_stays_close_and_leaves_the_model_alone():
    stepper = searches.fast_cache()

    def log_probs(model):
        (segment,) = searches.search(model, searches.SOURCES[:1], beam_size=50, max_length=2)
        return {h.tokens: h.log_prob for h in segment.hypotheses}

    exact, rough = log_probs(stepper), log_probs(stepper.for_fast_mode())
    assert rough != exact
    assert rough == pytest.approx(exact, rel=0.1, abs=0.05)
    assert log_probs(stepper) == exact
