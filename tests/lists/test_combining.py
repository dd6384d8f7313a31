import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import jaxdebias as jd

LISTS = jd.NBest.from_lists(
    [["a", "b"], ["c"], ["d", "e"]],
    [[-1, -2], [-3], [-1, -4]],
    [[1, 2], [1], [2, 2]],
    sources=list("xyz"),
)


def test_indices_and_masks_keep_their_ids_and_may_repeat(tmp_path):
    assert list(LISTS[[2, 0]]) == [LISTS[2], LISTS[np.int64(0)]]
    assert LISTS[np.array([True, False, True])].best_texts() == ["a", "d"]
    assert len(LISTS[[]]) == 0
    drawn = LISTS[[1, 1, -1]]
    assert drawn.best_texts() == ["c", "c", "d"]
    with pytest.raises(jd.JaxdebiasError, match="each id once"):
        drawn.save(tmp_path / "lists")
    drawn.join().save(tmp_path / "lists")
    assert jd.NBest.load(tmp_path / "lists").best_texts() == ["c", "c", "d"]


def test_joining_numbers_the_lines_anew():
    joined = LISTS[2:] + LISTS
    assert ([s.id for s in joined], joined.best_texts()) == ([0, 1, 2, 3], ["d", "a", "c", "d"])


def test_merging_keeps_each_texts_best_and_refuses_other_sources():
    other = jd.NBest.from_lists(
        [["b"], ["f"], []], [[-0.5], [-9], []], [[2], [1], []], sources=list("xyz")
    )
    merged = [[(h.text, h.log_prob) for h in s.hypotheses] for s in LISTS.merge(other)]
    assert merged == [[("b", -0.5), ("a", -1)], [("c", -3), ("f", -9)], [("d", -1), ("e", -4)]]
    for wrong in (LISTS[::-1], LISTS[:2]):
        with pytest.raises(jd.JaxdebiasError, match="merged"):
            LISTS.merge(wrong)


@pytest.fixture(scope="module")
def rewarded():
    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 30, (3, 12))
    texts = [[str(n) for n in range(12)]] * 3
    lists = jd.NBest.from_lists(texts, -rng.uniform(1, 9, (3, 12)), lengths)
    return lists.with_feature("reward", 0.3 * lengths + rng.normal(size=(3, 12)))


def residuals(hypotheses, score):
    lengths, scores = [[h.length] for h in hypotheses], list(map(score, hypotheses))
    return scores - LinearRegression().fit(lengths, scores).predict(lengths)


@pytest.mark.parametrize(
    ("method", "score"),
    [
        ("s-hsr:regressor=linear,of=reward", lambda h: h.features["reward"]),
        (
            "add:reward=2 s-hsr:regressor=linear,of=score",
            lambda h: h.log_prob + 2 * h.features["reward"],
        ),
    ],
)
def test_s_hsr_of_another_score_equals_scikit_learn_and_keeps_the_log_probability(
    rewarded, method, score
):
    for before, after in zip(rewarded, rewarded.rescore(method), strict=True):
        np.testing.assert_allclose(
            [h.score for h in after.hypotheses], residuals(after.hypotheses, score), atol=1e-4
        )
        assert {h.log_prob for h in after.hypotheses} == {h.log_prob for h in before.hypotheses}


@pytest.mark.parametrize("method", ["c-hsr:of=reward", "raw add:reward=1e4 c-hsr:of=score"])
def test_c_hsr_of_another_score(rewarded, method):
    ranked = [h for segment in rewarded.rescore(method) for h in segment.hypotheses]
    right = residuals(ranked, lambda h: h.features["reward"])
    assert np.corrcoef([h.score for h in ranked], right)[0, 1] > 0.9999


def test_a_fit_remembers_its_score(rewarded, tmp_path):
    rewarded.fit("c-hsr:of=reward").save(tmp_path / "fit")
    fit = jd.LinearFit.load(tmp_path / "fit")
    assert rewarded.rescore(fit=fit) == rewarded.rescore("c-hsr:of=reward")
    with pytest.raises(jd.JaxdebiasError, match="of=reward"):
        rewarded.rescore("c-hsr", fit=fit)
    with pytest.raises(jd.JaxdebiasError, match="lacks a feature 'rewards'"):
        rewarded.rescore("s-hsr:of=rewards")
