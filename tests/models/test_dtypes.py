"""int8 in each of its three forms, and float32 with and without the kernels."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.checkpoints import load
from jaxdebias.kernels import selection
from jaxdebias.kernels.quantization import quantize
from tests.support.checkpoints import CORPUS, FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
FORMS = {
    "kernels": {"kernels": bool(selection.in_use())},
    "xla": {},
    "accelerator": {"accelerator": True},
    "t4": {"accelerator": True, "has_bfloat16": False},
}


@pytest.fixture
def loaded(saved, monkeypatch):
    def translator(family, dtype, form):
        monkeypatch.setattr(load, "arithmetic_for", lambda *_: {"dtype": dtype, **FORMS[form]})
        source, target, *_ = FAMILIES[family]
        return jd.Translator.from_pretrained(
            saved(family).folder, source_lang=source, target_lang=target
        )

    return translator


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_scores_every_family_nearly_as_float32_does(loaded, family):
    (exact,) = loaded(family, "float32", "kernels").score(CORPUS[0], CORPUS[1])
    (rough,) = loaded(family, "int8", "kernels").score(CORPUS[0], CORPUS[1])
    assert 0 < np.abs(rough.token_log_probs - exact.token_log_probs).mean() < 0.1


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("family", "dtype", "tolerance"),
    # The wider checkpoints magnify rounding more than the narrow ones.
    [("marian", "float32", 1e-4), ("marian-separate", "int8", 0.5)],
)
def test_a_search_reports_what_float32_xla_scores(loaded, form, family, dtype, tolerance):
    (segment,) = loaded(family, dtype, form).search(CORPUS[0], beam_size=3, max_length=6)
    targets = [h.tokens for h in segment.hypotheses]
    scored = loaded(family, "float32", "xla").score([CORPUS[0]] * 3, targets)
    assert [h.log_prob for h in segment.hypotheses] == pytest.approx(
        [each.log_prob for each in scored], abs=tolerance
    )


def test_rounding_ignores_a_common_offset_and_a_few_large_columns():
    weight = np.random.default_rng(0).standard_normal((100, 64), np.float32)
    weight[:, :2] *= 1000
    integers, scales = quantize(weight + 50)
    restored = scales.restore(*jax.device_put((integers, np.arange(100))))
    np.testing.assert_allclose(restored[:, 2:], weight[:, 2:] + 50, atol=0.04)


def test_real_weights_in_int8_are_small_and_translate_alike(t5_small):
    rough = jd.Translator.from_pretrained("google-t5/t5-small", source_lang="en", dtype="int8")

    def size(translator):
        return sum(leaf.nbytes for leaf in jax.tree.leaves(translator._checkpoint.model))

    assert size(rough) < 0.3 * size(t5_small)
    text, options = "The train leaves at noon.", {"beam_size": 4, "target_lang": "fr"}
    exact, found = (each.search(text, **options)[0].hypotheses[0] for each in (t5_small, rough))
    assert (found.text, found.log_prob) == (exact.text, pytest.approx(exact.log_prob, abs=0.2))


def test_auto_and_the_signature(saved):
    signature = jd.Translator.from_pretrained(saved("bart").folder, dtype="auto").signature()
    kernels = selection.in_use()
    assert f"dtype:{'int8' if kernels else 'float32'}|" in signature
    assert f"|kernels:{kernels or 'none'}|" in signature


@pytest.mark.parametrize(
    ("capability", "family", "dtype"),
    [
        ("9.0", "t5", "bfloat16"),
        ("10.0", "t5", "bfloat16"),
        ("7.5", "t5", "float32"),
        ("7.0", "marian", "float16"),
    ],
)
def test_auto_suits_the_card_and_the_model(saved, monkeypatch, capability, family, dtype):
    card, choose = (
        SimpleNamespace(platform="gpu", compute_capability=capability),
        load.arithmetic_for,
    )
    monkeypatch.setattr(load, "arithmetic_for", lambda name, _, fits: choose(name, card, fits))
    assert load.load_checkpoint(saved(family).folder, dtype="auto").model.facts.dtype == dtype


def test_float16_scores_nearly_as_float32_does(loaded):
    (exact,) = loaded("marian", "float32", "kernels").score(CORPUS[0], CORPUS[1])
    (rough,) = loaded("marian", "float16", "accelerator").score(CORPUS[0], CORPUS[1])
    assert 0 < np.abs(rough.token_log_probs - exact.token_log_probs).mean() < 0.01


def test_float32_on_an_accelerator_gets_one_notice(loaded):
    load._mention_tensor_cores.cache_clear()
    with pytest.warns(jd.JaxdebiasWarning, match="tensor cores") as notices:
        _ = [loaded("marian", "float32", "accelerator") for _ in range(2)]
    assert len(notices) == 1
