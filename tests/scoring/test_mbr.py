import random
from collections import Counter

import numpy as np
import pytest
from sacrebleu import sentence_chrf

import jaxdebias as jd
from jaxdebias.scoring.mbr import expected_chrf


def lists(*rows):
    log_probs = [[-1.0 - place / 2 for place in range(len(row))] for row in rows]
    return jd.NBest.from_lists(rows, log_probs, [[3] * len(row) for row in rows])


def scores(nbest, method):
    return {h.text: h.score for h in nbest.rescore(method)[0].hypotheses}


def softmax(values):
    return np.exp(values) / np.exp(values).sum()


def pair_by_pair(text, references, weights, beta):
    return weights @ [sentence_chrf(text, [r], beta=beta).score / 100 for r in references]


@pytest.mark.parametrize("seed", range(10))
def test_equals_the_mean_of_sacrebleus_chrf_over_all_pairs(seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("aab é猫🙂", k=rng.randrange(60))) for _ in range(8)]
    texts = list(dict.fromkeys([*texts, "", "ab", "aab a"]))
    weights = softmax(np.array([-place / 2 for place in range(len(texts))]) / 0.7)
    beta = (0.5, 1, 2)[seed % 3]
    expected = {text: pair_by_pair(text, texts, weights, beta) for text in texts}
    found = scores(lists(texts), f"mbr:temperature=0.7,beta={beta}")
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_long_garbled_sample_does_not_win():
    texts = [
        "Après une porere dégligente pour, par voie observable.",
        "Mise à jour de l’Équipe spéciale en cas de défaut de réception.",
        "Ferttes la porte.",
        "Fermer la porte.",
        "Entrée à la porte.",
        "Référer les lignes offensantes.",
    ]
    hypotheses = tuple(jd.Hypothesis(text, -len(text), 9) for text in texts)
    nbest = jd.NBest([jd.Segment(id=0, hypotheses=hypotheses, sampled=True)])
    expected = {text: pair_by_pair(text, texts, np.full(6, 1 / 6), 1) for text in texts}
    assert scores(nbest, "mbr") == pytest.approx(expected)
    assert nbest.rescore("mbr").best_texts()[0].endswith("la porte.")


@pytest.mark.parametrize("texts", [[""], ["", " "], ["a"], ["oui", "non", "oui", "o ui"]])
def test_blank_short_and_repeated_texts(texts):
    weights = softmax(np.arange(len(texts)))
    expected = [pair_by_pair(text, texts, weights, 2) for text in texts]
    assert expected_chrf(texts, weights, 2) == pytest.approx(expected)


def test_a_list_too_long_for_all_pairs_is_close_to_them():
    rng = random.Random(0)
    texts = [
        "".join(rng.choices("abcd", [9, 5, 2, 1], k=rng.randrange(8, 20))) for _ in range(1100)
    ]
    weights = np.linspace(1, 0.1, len(texts))
    exact, drawn = (expected_chrf(texts, weights, 1, most) for most in (1100, 256))
    assert 0 < np.abs(drawn - exact).max() < 0.03
    assert exact[drawn.argmax()] > exact.max() - 0.005


def test_the_stage_before_gives_the_weights():
    texts = [["Oui.", "Oui, bien entendu."]]
    nbest = jd.NBest.from_lists(texts, [[-2.0, -3.0]], [[2, 6]])
    assert nbest.rescore("mbr:temperature=0.01").best_texts() == ["Oui."]
    assert nbest.rescore("length-norm mbr:temperature=0.01").best_texts() == [texts[0][1]]


def test_neighbours_have_no_effect():
    texts = ["un chat noir", "le chat noir", "un chat"]
    crowded = lists(texts, [f"{n} long text " * 40 for n in range(20)])
    assert scores(crowded, "mbr") == scores(lists(texts), "mbr")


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
    with pytest.raises(jd.JaxdebiasError, match="to give in Python"):
        nbest.rescore("mbr:utility=closeness")


def test_a_list_too_large_to_compare_is_refused_with_the_limit():
    nbest = lists(["Oui."], ["Non.", "x" * 4_000_000])
    with pytest.raises(jd.JaxdebiasError, match=r"'Non.' has 4,000,004 characters.* 4,000,000"):
        nbest.rescore("mbr")


def test_a_batched_utility_equals_one_for_pairs():
    def closeness(text, reference):
        return -abs(len(text) - len(reference))

    def matrix(texts, references):
        return [[closeness(text, reference) for reference in references] for text in texts]

    nbest = lists(["a", "abcd", "abc", "abcdefgh"])
    batched = scores(nbest, [jd.stage("mbr", utility=matrix, batched=True)])
    assert batched == scores(nbest, [jd.stage("mbr", utility=closeness)])
