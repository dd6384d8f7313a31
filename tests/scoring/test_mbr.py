import random
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sacrebleu import sentence_chrf

import jaxdebias as jd
from jaxdebias.scoring.candidates import Candidates


def lists(*rows):
    log_probs = [[-1.0 - place / 2 for place in range(len(row))] for row in rows]
    return jd.NBest.from_lists(rows, log_probs, [[3] * len(row) for row in rows])


def scores(nbest, method):
    return {h.text: h.score for h in nbest.rescore(method)[0].hypotheses}


def softmax(values):
    return np.exp(values) / np.exp(values).sum()


def pair_by_pair(text, references, weights, beta):
    def counts(text, order):
        text = "".join(text.split())
        return Counter(text[i : i + order] for i in range(len(text) - order + 1))

    total = 0
    for order in range(1, 7):
        own, others = counts(text, order), [counts(r, order) for r in references]
        matches = weights @ [(own & other).total() for other in others]
        size = weights @ [other.total() for other in others]
        total += (1 + beta**2) * matches / (own.total() + beta**2 * size) if matches else 0
    return total / 6


@pytest.mark.parametrize("seed", range(10))
def test_equals_a_count_over_all_pairs(seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("aab é猫🙂", k=rng.randrange(60))) for _ in range(8)]
    texts = list(dict.fromkeys([*texts, ""]))
    weights = softmax(np.array([-place / 2 for place in range(len(texts))]) / 0.7)
    beta = (0.5, 1, 2)[seed % 3]
    expected = {text: pair_by_pair(text, texts, weights, beta) for text in texts}
    found = scores(lists(texts), f"mbr:temperature=0.7,beta={beta}")
    assert found == pytest.approx(expected, abs=1e-5)


def test_with_one_reference_it_is_close_to_sacrebleus_chrf():
    texts = ["The cat sat on the mat.", "A cat sat on a mat.", "The dog is barking loudly."]
    expected = {text: sentence_chrf(text, texts[:1]).score / 100 for text in texts}
    assert scores(lists(texts), "mbr:temperature=0,beta=2") == pytest.approx(expected, abs=0.005)


def test_the_stage_before_gives_the_weights():
    texts = [["Oui.", "Oui, bien entendu."]]
    nbest = jd.NBest.from_lists(texts, [[-2.0, -3.0]], [[2, 6]])
    assert nbest.rescore("mbr:temperature=0.01").best_texts() == ["Oui."]
    assert nbest.rescore("length-norm mbr:temperature=0.01").best_texts() == [texts[0][1]]


def test_neighbours_have_no_effect():
    texts = ["un chat noir", "le chat noir", "un chat"]
    crowded = lists(texts, [f"{n} long text " * 40 for n in range(20)])
    assert scores(crowded, "mbr") == pytest.approx(scores(lists(texts), "mbr"), abs=1e-6)


def test_an_own_utility_sees_only_the_heaviest_references():
    calls = []

    def closeness(hypothesis, reference):
        calls.append(reference)
        return -abs(len(hypothesis) - len(reference))

    nbest = lists(["a", "bbbb", "cc", "dddddddd"])
    method = jd.stage("mbr", utility=closeness, references=2, temperature=1)
    first, second = softmax(np.array([0, -0.5]))
    assert scores(nbest, method)["cc"] == pytest.approx(-first - 2 * second)
    assert Counter(calls) == {"a": 4, "bbbb": 4}
    assert "utility=closeness" in nbest.rescore(method)[0].method
    with pytest.raises(jd.JaxdebiasError, match="NaN"):
        nbest.rescore(jd.stage("mbr", utility=lambda *_: np.nan))
    with pytest.raises(jd.JaxdebiasError, match="give it in Python"):
        nbest.rescore("mbr:utility=closeness")


def test_a_list_too_large_to_compare_is_refused_with_the_limit():
    nbest = lists(["Oui."], ["x" * 100_000] + ["Non."] * 199)
    with pytest.raises(jd.JaxdebiasError, match=r"id 1 has a text of 100,000 .* is 20,000"):
        nbest.rescore("mbr")


def test_lowers_for_accelerators():
    def score(earlier, characters):
        given = {"characters": characters, "earlier_score": earlier}
        return jd.stage("mbr").score(Candidates(earlier, earlier, earlier < 0, **given))

    shapes = jax.ShapeDtypeStruct((16, 8), "f4"), jax.ShapeDtypeStruct((16, 8, 128), jnp.uint32)
    exported = jax.export.export(jax.jit(score), platforms=["cuda", "tpu"])(*shapes)
    assert exported.out_avals[0].shape == (16, 8)


def test_a_batched_utility_equals_one_for_pairs():
    def closeness(text, reference):
        return -abs(len(text) - len(reference))

    def matrix(texts, references):
        return [[closeness(text, reference) for reference in references] for text in texts]

    nbest = lists(["a", "abcd", "abc", "abcdefgh"])
    batched = scores(nbest, [jd.stage("mbr", utility=matrix, batched=True)])
    assert batched == scores(nbest, [jd.stage("mbr", utility=closeness)])
