"""Forced scores of whole lists, which share their prefixes, and results by the word."""

import math
import random

import pytest
import torch

from jaxdebias.translate.forced import forward as forced_pass


@pytest.mark.parametrize("largest_tree", [256, 24])
def test_a_list_scores_as_transformers_scores_each_pair(tiny, saved, monkeypatch, largest_tree):
    monkeypatch.setattr(forced_pass, "LARGEST_TREE", largest_tree)
    rng, theirs = random.Random(0), saved("t5")
    sources = rng.choices(["The house is small.", "OK"], k=16)
    targets = [" ".join(rng.choices(["the", "house"], k=rng.randrange(4))) for _ in sources]
    expected = []
    for source, target in zip(sources, targets, strict=True):
        text = f"translate English to French: {source}"
        batch = theirs.tokenizer(text, text_target=target, return_tensors="pt")
        with torch.no_grad():
            expected.append(-theirs.model(**batch).loss.item() * batch["labels"].numel())
    assert tiny.scorer()(sources, targets) == pytest.approx(expected, abs=1e-3)
    assert tiny.scorer(reverse=True)(targets, sources) == pytest.approx(expected, abs=1e-3)


def test_words_have_alignments_and_confidences(t5_small):
    (scored,) = t5_small.score(["The black cat sleeps."], ["Le chat noir sommeille."])
    assert scored.source_words == ["The", "black", "cat", "sleeps", "."]
    assert scored.target_words == ["Le", "chat", "noir", "sommeille", "."]
    assert {(2, 1), (1, 2), (3, 3)} <= set(scored.word_alignment)
    without_eos = math.exp(scored.token_log_probs[:-1].sum())
    assert math.prod(scored.word_confidences) == pytest.approx(without_eos, rel=1e-3)
