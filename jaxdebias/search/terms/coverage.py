"""The coverage accumulator, which every search by a model with attention carries."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdebias.search.terms.term import SearchStep, SearchTerm

_Received = Float[Array, "sentence row source"]


class Coverage(SearchTerm):
    """Sums the attention that each source token receives. A stage's formula gives it a score."""

    name = "search:coverage"

    def start(self, step: SearchStep) -> _Received:
        return jnp.zeros((*step.log_prob.shape, step.source.shape[1]), jnp.float32)

    def before_token(self, state: _Received, step: SearchStep) -> tuple[_Received, float]:
        assert step.attention is not None
        return state + step.attention, 0.0


class AlignedCoverage(Coverage):
    """The same sum over the attention that aligns words best. It shows what was left out."""

    name = "search:aligned"

    def before_token(self, state: _Received, step: SearchStep) -> tuple[_Received, float]:
        assert step.alignment is not None
        return state + step.alignment, 0.0
