import jax.numpy as jnp
import pytest

import jaxdebias as jd

LOGITS = jnp.array([-9.0, 0.0, -1.0, -2.0])


def model(returning=lambda logits, state: (logits, state, None)):
    return jd.PlainModel(
        LOGITS,
        lambda logits, tokens, mask: mask,
        lambda logits, memory, steps: jnp.zeros(2),
        lambda logits, memory, state, token, position: returning(logits, state),
    )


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
