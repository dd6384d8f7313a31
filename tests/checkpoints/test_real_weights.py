"""Published checkpoints against `transformers`, and our search against CTranslate2's lists."""

import csv

import jax
import numpy as np
import pytest
import torch
import transformers

import jaxdebias as jd
from jaxdebias.checkpoints.load import load_checkpoint
from jaxdebias.models.transformer import Transformer
from tests.support.marks import slow

pytestmark = pytest.mark.filterwarnings("ignore:unknown tokens")

TEXTS = [
    "translate English to German: The ferry leaves at 9:40, but the café won't open before noon.",
    "translate English to French: Nobody expected the bridge to close for three whole weeks.",
]


def assert_parity(name, texts, steps):
    reference = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    reference_tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    checkpoint = load_checkpoint(name)
    translator, framing = (
        jd.Translator(checkpoint, jax.devices()[:1]),
        checkpoint.tokenizer.framing(None, None),
    )
    plain = {
        "num_beams": 1,
        "min_length": 0,
        "no_repeat_ngram_size": 0,
        "forced_eos_token_id": None,
    }
    for text in texts:
        source = reference_tokenizer(text, return_tensors="pt")["input_ids"]
        ours = [*framing.before, *checkpoint.tokenizer.source.encode(text), *framing.after]
        assert ours == source[0].tolist()

        output = reference.generate(source, max_new_tokens=steps, **plain)
        (found,) = translator.search(text, beam_size=1, max_length=steps)[0].hypotheses
        assert list(found.tokens) == output[0, 1:].tolist()
        assert found.text == reference_tokenizer.decode(output[0], skip_special_tokens=True).strip()

        with torch.no_grad():
            expected = reference(input_ids=source, decoder_input_ids=output).logits.numpy()
        arrays = (source.numpy(), np.ones(source.shape, bool), output.numpy())
        logits, _ = jax.jit(Transformer.__call__)(checkpoint.model.network, *arrays)
        print(name, "largest difference", np.abs(logits - expected).max())
        np.testing.assert_allclose(logits, expected, atol=1e-4, rtol=0)


def test_t5_small():
    assert_parity("google-t5/t5-small", TEXTS[:1], 48)


@slow
@pytest.mark.parametrize("name", ["google-t5/t5-base", "google/flan-t5-small"])
def test_larger_t5(name):
    assert_parity(name, TEXTS, 48)


@slow
def test_bart_summaries(data):
    with (data / "summaries" / "cnn-dailymail.csv").open(encoding="utf-8", newline="") as file:
        articles = sorted((row["article"].strip() for row in csv.DictReader(file)), key=len)
    assert_parity("facebook/bart-large-cnn", articles[:3], 32)


def shared_lists(data, beam):
    return jd.NBest.load(data / "nbest" / f"t5-small.newstest2014.en-fr.b{beam}.jsonl.gz")


@pytest.mark.parametrize("count", [12, pytest.param(200, marks=slow)])
def test_beam_4_finds_ctranslate2s_winners(t5_small, data, count):
    theirs = shared_lists(data, 4)[:count]
    ours = t5_small.search([segment.source for segment in theirs], beam_size=4)
    pairs = [(a.hypotheses[0], b.hypotheses[0]) for a, b in zip(ours, theirs, strict=True)]
    same = [(a, b) for a, b in pairs if a.tokens == b.tokens]
    print("same winners", len(same), "of", count)
    assert len(same) >= 0.98 * count
    assert max(abs(a.log_prob - b.log_prob) for a, b in same) < 1e-3
    assert [s.source_length for s in ours] == [s.source_length for s in theirs]


@slow
def test_beam_200_finds_ctranslate2s_lists(t5_small, data):
    theirs = shared_lists(data, 200)[:10]
    ours = t5_small.search([segment.source for segment in theirs], beam_size=200)
    common = [
        len({h.tokens for h in a.hypotheses} & {h.tokens for h in b.hypotheses})
        for a, b in zip(ours, theirs, strict=True)
    ]
    assert sum(common) >= 0.95 * 200 * len(theirs)
