import jax
import numpy as np
import pytest
from safetensors.numpy import load, load_file

import jaxdebias as jd
from jaxdebias.training.batches import pack
from jaxdebias.training.corpus import encode_corpus, read_text
from jaxdebias.training.disk import Disk
from jaxdebias.training.origins import Pretrained
from jaxdebias.training.settings import fine_tuning_settings
from jaxdebias.training.update import summed_loss
from tests.support.checkpoints import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SOURCES = ["The house is small.", "Good morning.", "Bus 47 leaves soon!"]
TARGETS = ["La maison est petite.", "Le jardin.", "très calme"]
SMALL = {"max_length": 96, "batch_tokens": 192, "dropout": 0}


def fine_tune(saved, family, output, **changes):
    source, target, *_ = FAMILIES[family]
    return jd.train(
        iter(SOURCES),
        iter(TARGETS),
        valid_sources=SOURCES,
        valid_targets=TARGETS,
        output=output,
        init=saved(family).folder,
        source_lang=source,
        target_lang=target,
        **SMALL | {"learning_rate": 0.01, "warmup_steps": 2, "max_steps": 4} | changes,
    )


def pytorch_loss(model, tokenizer, family):
    """Summed over all target tokens."""
    prefix, total = "translate English to French: " * (family == "t5"), 0
    for source, target in zip(SOURCES, TARGETS, strict=True):
        pair = tokenizer(prefix + source, text_target=target, return_tensors="pt")
        total += model(**pair).loss * pair["labels"].numel()
    return total


@pytest.mark.parametrize("family", ["t5", "flan-t5", "bart"])
def test_the_first_loss_and_gradients_equal_pytorchs(family, saved, tmp_path):
    import torch

    folder, model, tokenizer = saved(family)
    settings = fine_tuning_settings(None, SMALL, False)
    origin = Pretrained(folder, FAMILIES[family][:2]).origin(settings)
    with Disk(tmp_path) as disk:
        text = read_text("training", SOURCES, TARGETS, disk)
        corpus = encode_corpus("training", text, origin.tokenizer, origin.framing, 96, disk)
        (batch,) = pack(corpus, range(3), 2, 96)
    gradient = jax.jit(jax.value_and_grad(summed_loss), static_argnums=2)
    loss, gradients = gradient(origin.weights, batch, origin.architecture)
    ours = load(origin.files(gradients)["model.safetensors"])

    expected = pytorch_loss(model, tokenizer, family)
    assert float(loss) == pytest.approx(expected.item(), rel=1e-5)
    names, parameters = zip(*model.named_parameters(), strict=True)
    for name, theirs in zip(names, torch.autograd.grad(expected, parameters), strict=True):
        rows = slice(2 * ("embed_positions" in name), None)  # BART never uses the first two.
        np.testing.assert_allclose(
            ours[name][rows], theirs[rows], atol=2e-4, rtol=1e-3, err_msg=name
        )


@pytest.mark.parametrize("family", ["t5", "marian", "nllb"])
def test_we_transformers_and_ctranslate2_load_the_result(family, saved, tmp_path):
    import ctranslate2
    import transformers as hf

    folder = fine_tune(saved, family, tmp_path / "model").folder
    source, target, *_ = FAMILIES[family]
    before, after = (
        jd.Translator.from_pretrained(f, source_lang=source, target_lang=target).score(
            SOURCES, TARGETS
        )
        for f in (saved(family).folder, folder)
    )
    assert sum(s.log_prob for s in after) > sum(s.log_prob for s in before) + 5

    model, info = hf.AutoModelForSeq2SeqLM.from_pretrained(folder, output_loading_info=True)
    assert not any(info.values())
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    tuned, former = (
        pytorch_loss(m, tokenizer, family).item() for m in (model, saved(family).model)
    )
    assert tuned < former - 5
    if family == "t5":  # The others leave the pad token or the language tag out of our score.
        assert sum(s.log_prob for s in after) == pytest.approx(-tuned, abs=1e-3)
    converted = ctranslate2.converters.TransformersConverter(str(folder)).convert(
        str(tmp_path / "ct2")
    )
    assert ctranslate2.contains_model(converted)


def test_it_resumes_and_only_from_the_same_checkpoint(saved, tmp_path):
    fine_tune(saved, "flan-t5", tmp_path / "whole", validate_every=2, max_steps=4)
    for steps in (2, 4):
        resumed = fine_tune(saved, "flan-t5", tmp_path / "parts", validate_every=2, max_steps=steps)
    assert [validation.step for validation in resumed.history] == [2, 4]
    np.testing.assert_equal(
        *(load_file(tmp_path / n / "model.safetensors") for n in ("whole", "parts"))
    )
    with pytest.raises(jd.JaxdebiasError, match="another run: init was"):
        fine_tune(saved, "mt5", tmp_path / "parts", validate_every=2)


@pytest.mark.parametrize("change", [{"width": 16}, {"vocab_size": 80}, {"preset": "tiny"}], ids=str)
def test_the_checkpoint_sets_the_shape(change, saved, tmp_path):
    with pytest.raises(jd.JaxdebiasError, match="the checkpoint sets the model's shape"):
        fine_tune(saved, "t5", tmp_path, **change)


def test_a_corpus_is_not_held_in_memory(saved, tmp_path):
    import tracemalloc

    settings = fine_tuning_settings(None, SMALL, True)
    origin = Pretrained(saved("mt5").folder, (None, None)).origin(settings)
    peaks = []
    for count in (9_000, 27_000):
        tracemalloc.start()
        with Disk(tmp_path) as disk:
            text = read_text("training", *((f"Bus {n}" for n in range(count)) for _ in "st"), disk)
            assert encode_corpus("training", text, *origin[1:3], 96, disk).size == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    assert not list(tmp_path.iterdir())
