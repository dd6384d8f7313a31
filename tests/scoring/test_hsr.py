import warnings

import jax
import numpy as np
import pytest
from sacrebleu import corpus_bleu
from sklearn import ensemble, linear_model, neighbors, neural_network, svm

import jaxdebias as jd
from jaxdebias.files.reading import read_text
from jaxdebias.lists import to_device
from jaxdebias.regression import REGRESSORS
from jaxdebias.regression.groups import group, total_by_scan


@pytest.fixture(scope="module")
def lists():
    """Ragged lists on a curve, with NaN in their padding."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 15, (6, 60)) + rng.integers(0, 30, (6, 1))
    log_probs = -0.4 * lengths - 0.1 * (lengths - lengths.mean(1, keepdims=True)) ** 2
    log_probs += rng.normal(0, 0.3, lengths.shape)
    mask = np.arange(60) < np.array([[60], [60], [55], [47], [40], [33]])
    return np.where(mask, log_probs, np.nan).astype(np.float32), lengths.astype(np.float32), mask


def problems(lists, scope):
    """Each regression's inputs, targets, and place in the arrays."""
    y, x, mask = lists
    places = (
        [mask] if scope == "corpus" else [mask & (np.arange(6) == i)[:, None] for i in range(6)]
    )
    return [(x[place][:, None], y[place], place) for place in places]


def sklearn_residuals(make, lists, scope):
    residuals = np.full(lists[0].shape, -np.inf)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for x, y, place in problems(lists, scope):
            residuals[place] = y - make().fit(x, y).predict(x)
    return residuals


def error(residuals, lists):
    return float(np.sqrt(np.mean(np.asarray(residuals)[lists[2]] ** 2)))


@pytest.mark.parametrize("scope", ["sentence", "corpus"])
def test_linear_equals_polyfit(lists, scope):
    scores = np.asarray(jd.hsr(*lists, scope=scope, regressor="linear", alpha=0.7))
    for x, y, place in problems(lists, scope):
        line = np.polyval(np.polyfit(x[:, 0], y, 1), x[:, 0])
        np.testing.assert_allclose(scores[place], y - 0.7 * line, atol=1e-4)
    assert (scores[~lists[2]] == -np.inf).all()


def test_svr_equals_sklearn(lists):
    expected = sklearn_residuals(lambda: svm.SVR(C=100, tol=1.5, gamma="auto"), lists, "sentence")
    np.testing.assert_allclose(jd.hsr(*lists, regressor="svr"), expected, atol=1e-3)


@pytest.mark.parametrize("scope", ["sentence", "corpus"])
def test_knn_is_the_mean_of_the_first_two_of_a_length(lists, scope):
    scores = np.asarray(jd.hsr(*lists, scope=scope, regressor="knn"))
    for x, y, place in problems(lists, scope):
        fitted = [y[x[:, 0] == length][:2].mean() for length in x[:, 0]]
        np.testing.assert_allclose(scores[place], y - fitted, atol=1e-5)


def test_knn_equals_sklearn_where_there_are_no_ties(lists):
    untied = (lists[0], np.tile(np.arange(60, dtype=np.float32) // 1.5, (6, 1)), lists[2])
    expected = sklearn_residuals(
        lambda: neighbors.KNeighborsRegressor(2, weights="distance"), untied, "sentence"
    )
    np.testing.assert_allclose(jd.hsr(*untied, regressor="knn"), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("regressor", "scope", "make"),
    [
        ("forest", "sentence", lambda seed: ensemble.RandomForestRegressor(3, random_state=seed)),
        ("forest", "corpus", lambda seed: ensemble.RandomForestRegressor(9, random_state=seed)),
        ("knn", "sentence", lambda seed: neighbors.KNeighborsRegressor(2, weights="distance")),
        ("mlp-paper", "sentence", lambda seed: paper_mlp(35, seed)),
        ("mlp-paper", "corpus", lambda seed: paper_mlp(10, seed)),
    ],
)
def test_random_regressors_err_as_much_as_sklearns(lists, regressor, scope, make):
    seeds = range(24 if "mlp" in regressor else 4)
    ours = [error(jd.hsr(*lists, scope=scope, regressor=regressor, seed=s), lists) for s in seeds]
    theirs = [error(sklearn_residuals(lambda s=s: make(s), lists, scope), lists) for s in seeds]
    assert np.mean(ours) == pytest.approx(np.mean(theirs), rel=0.25 if "mlp" in regressor else 0.1)


def paper_mlp(epochs, seed):
    return neural_network.MLPRegressor(hidden_layer_sizes=(50,), max_iter=epochs, random_state=seed)


def test_the_mlp_fits_a_curve_clearly_better_than_the_line(lists):
    assert error(jd.hsr(*lists), lists) < 0.4 * error(jd.hsr(*lists, regressor="linear"), lists)


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_a_batch_gives_what_its_sentences_give_alone(lists, regressor):
    many = [np.tile(array, (6, 1)) for array in lists]  # More than one chunk on a CPU.
    together = jax.jit(lambda *arrays: jd.hsr(*arrays, regressor=regressor))(*many)
    alone = jd.hsr(lists[0][5:, :33], lists[1][5:, :33], regressor=regressor)
    np.testing.assert_allclose(together[35, :33], alone[0], atol=1e-4)
    np.testing.assert_allclose(together[:6], together[30:], atol=1e-4)


@pytest.mark.parametrize("regressor", ["forest", "mlp-paper"])
def test_each_sentence_has_draws_of_its_own(lists, regressor):
    """With shared draws, six lists that differ in one candidate agree about nearly all others."""
    y, x, mask = (np.repeat(array[:1], 6, axis=0) for array in lists)
    x[:, -1] += np.arange(6)
    scores = np.asarray(jd.hsr(y, x, mask, regressor=regressor))
    assert np.median(np.abs(scores[1:] - scores[:1])) > 0.02 + 0.5 * (regressor == "mlp-paper")
    np.testing.assert_allclose(jd.hsr(y + 1e-6, x, mask, regressor=regressor), scores, atol=1e-3)


def test_vmap(lists):
    stacked = [np.stack([array, array[::-1]]) for array in lists]
    both = jax.vmap(jd.hsr)(*stacked)
    np.testing.assert_allclose(both[1, ::-1], jd.hsr(*lists), atol=1e-4)


@pytest.mark.parametrize("regressor", ["linear", "mlp", "knn", "forest", "svr"])
def test_with_no_slope_the_order_stays(lists, regressor):
    y, x, mask = (array.copy() for array in lists)
    x[:], mask[1, 1:], mask[2] = 7, False, False
    scores = np.asarray(jd.hsr(y, x, mask, regressor=regressor))
    assert np.ptp(scores[0] - y[0]) < 1e-4
    assert np.isfinite(scores[mask]).all()
    assert (scores[~mask] == -np.inf).all()


def test_several_confounders(lists):
    y, x, mask = lists
    other = np.random.default_rng(1).normal(0, 100, y.shape).astype(np.float32)
    y, columns = y + 0.02 * other, np.stack([x, other, 2 * x, np.ones_like(x)], axis=-1)
    scores = jd.hsr(y, columns, mask, regressor="linear")
    fitted = linear_model.LinearRegression().fit(columns[0, :, :2], y[0]).predict(columns[0, :, :2])
    np.testing.assert_allclose(scores[0], y[0] - fitted, atol=1e-3)
    assert error(jd.hsr(y, columns[..., :2], mask), lists) < 0.6 * error(scores, lists)


def as_nbest(lists):
    rows = [(y[real], x[real].astype(int)) for y, x, real in zip(*lists, strict=True)]
    return jd.NBest.from_lists([list(map(str, y)) for y, _ in rows], *zip(*rows, strict=True))


def test_a_corpus_fit_ignores_chunking_and_applies_to_later_text(lists, monkeypatch, tmp_path):
    nbest, ((x, y, _),) = as_nbest(lists), problems(lists, "corpus")
    whole = nbest.rescore("c-hsr")
    monkeypatch.setattr(to_device, "_CHUNK", 64)
    nbest.fit().save(tmp_path / "fit.json")
    fit = jd.LinearFit.load(tmp_path / "fit.json")
    assert [fit.slopes["length"], fit.intercept] == pytest.approx(
        np.polyfit(x[:, 0], y, 1), abs=1e-5
    )
    later = nbest[4:].rescore(fit=fit)
    assert later.best_texts() == whole.best_texts()[4:]
    assert later[0].hypotheses[0].score == pytest.approx(whole[4].hypotheses[0].score, abs=1e-5)
    with pytest.raises(jd.JaxdebiasError, match="saved fit belongs to c-hsr"):
        nbest.rescore("s-hsr", fit=fit)


def test_feature_columns_are_confounders(lists):
    nbest = as_nbest(lists)
    nbest = nbest.with_feature("twin", [[2 * h.log_prob for h in s.hypotheses] for s in nbest])
    ranked = nbest.rescore("s-hsr:regressor=linear,on=length+twin")
    assert max(abs(h.score) for s in ranked for h in s.hypotheses) < 1e-3
    with pytest.raises(jd.JaxdebiasError, match=r"a feature 'twim'. It has: .*twin"):
        nbest.rescore("s-hsr:on=twim")


@pytest.mark.parametrize("method", ["s-hsr", "s-hsr:regressor=linear", "s-hsr:regressor=knn"])
def test_a_perfect_fit_leaves_the_order_of_the_log_probability(method):
    nbest = jd.NBest.from_lists([["worse", "better"]], [[-31.7, -30.1]], [[41, 38]])
    assert nbest.rescore(method).best_texts() == ["better"]


def test_rescoring_always_starts_from_the_facts(lists):
    nbest, method = as_nbest(lists), "s-hsr:regressor=knn"
    assert nbest.rescore("length-norm").rescore(method) == nbest.rescore(method)


def test_shapes_must_agree():
    with pytest.raises(jd.JaxdebiasError, match="must share one shape"):
        jd.hsr(np.zeros((2, 3)), np.zeros((3, 2)))


@pytest.mark.parametrize("year", [2013, 2014])
def test_the_mlp_hardly_depends_on_its_seed(data, year):
    stem = data / "nbest" / f"t5-small.newstest{year}.en-fr"
    nbest = jd.NBest.load(f"{stem}.b200.jsonl.gz")
    references = read_text(f"{stem}.ref")
    reports = [jd.evaluate(nbest.rescore(f"s-hsr:seed={seed}"), references) for seed in range(4)]
    scores = [report.systems[0].bleu.value for report in reports]
    assert np.ptp(scores) <= 0.5


@pytest.mark.parametrize("regressor", ["forest", "mlp-paper"])
def test_six_seeds_lie_within_3_bleu(data, regressor):
    stem = data / "nbest" / "t5-small.newstest2014.en-fr"
    nbest, references = jd.NBest.load(f"{stem}.b200.jsonl.gz"), [read_text(f"{stem}.ref")]
    specs = [f"s-hsr:regressor={regressor},seed={seed}" for seed in range(6)]
    scores = [corpus_bleu(nbest.rescore(spec).best_texts(), references).score for spec in specs]
    assert np.ptp(scores) <= 3


def test_an_accelerators_sums_by_group_equal_numpys():
    rng = np.random.default_rng(0)
    x, y, mask = (
        rng.integers(1, 9, 50).astype("f4"),
        rng.normal(size=50).astype("f4"),
        rng.random(50) < 0.8,
    )
    sums = jax.jit(lambda x, y, mask: total_by_scan(group(x, mask), y))(x, y, mask)
    expected = [y[mask & (x == value)].sum() for value in np.unique(x[mask])]
    np.testing.assert_allclose(sums, np.pad(expected, (0, 50 - len(expected))), atol=1e-5)
