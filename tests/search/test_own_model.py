import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import pytest

import jaxdebias as jd
from tests.support import searches as s

LOGITS = jnp.array([-9.0, 0.0, -1.0, -2.0])


def model(returning=lambda logits, state: (logits, state, None)):
    return jd.PlainModel(
        LOGITS,
        lambda logits, tokens, mask: mask,
        lambda logits, memory, steps: jnp.zeros(2),
        lambda logits, memory, state, token, position: returning(logits, state),
    )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Forwarding:
    """Changes the step of a built-in model, and forwards all else to it."""

    inner: Any

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def step(self, *arguments):
        output = self.inner.step(*arguments)
        return output._replace(logits=output.logits.at[..., 3].add(100))


def test_the_step_of_a_wrapper_is_called_and_its_logits_are_normalised_anew():
    (segment,) = s.search(Forwarding(s.fast_cache()), s.SOURCES[:1], beam_size=1, max_length=4)
    best = segment.hypotheses[0]
    assert (best.tokens, best.log_prob) == ((3, 3, 3, 3), pytest.approx(0, abs=1e-4))


def test_detokenize_gets_no_eos():
    def spell(tokens):
        return "".join("_.ab"[token] for token in tokens)

    (segment,) = jd.beam_search(
        model(), [[2, 1]], start_id=0, eos_id=1, beam_size=3, stop="optimal", detokenize=spell
    )
    assert [(h.text, h.tokens) for h in segment.hypotheses[:2]] == [("", (1,)), ("a", (2, 1))]


@pytest.mark.parametrize(
    ("mistaken", "sources", "message"),
    [
        (model(), [2, 3, 1], "each source is a list of token ids, not 2"),
        (LOGITS, [[2, 1]], "Wrap it in `PlainModel`"),
        (model(lambda logits, state: (logits, state)), [[2, 1]], "must return .logits, state, "),
        (model(lambda logits, state: (state, logits, None)), [[2, 1]], "keep the state's shapes"),
    ],
)
def test_mistakes_are_named(mistaken, sources, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        jd.beam_search(mistaken, sources, start_id=0, eos_id=1)
