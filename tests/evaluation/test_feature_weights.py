"""Weighted features and users' own stages, and how `tune` finds their weights."""

import itertools
import random

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
import sacrebleu

import jaxdebias as jd
from jaxdebias import plots
from jaxdebias.evaluation import mert
from jaxdebias.evaluation.metrics import Metrics
from jaxdebias.evaluation.objective import Objective

WORDS = ["le", "chat", "est", "sur", "un", "tapis", "rouge", "et", "il", "dort"]


def corpus(seed=0, sentences=12):
    """References, and lists of spoiled copies with a noisy count of `errors` and some `noise`."""
    rng = random.Random(seed)
    references = [rng.choices(WORDS, k=9) for _ in range(sentences)]
    errors = [rng.sample(range(6), 6) for _ in references]
    texts = [
        [" ".join(words[count:] + ["x"] * (count // 2)) for count in row]
        for words, row in zip(references, errors, strict=True)
    ]
    log_probs = [[-rng.uniform(1, 4) for _ in row] for row in texts]
    nbest = jd.NBest.from_lists(texts, log_probs, [[len(t.split()) for t in row] for row in texts])
    nbest = nbest.with_feature("errors", [[n + rng.gauss(0, 1) for n in row] for row in errors])
    nbest = nbest.with_feature("noise", [[rng.random() for _ in row] for row in errors])
    return nbest.with_sources([f"source {n}" for n in range(sentences)]), [
        *map(" ".join, references)
    ]


NBEST, REFERENCES = corpus()


def bleu(method, nbest=NBEST, references=REFERENCES):
    return sacrebleu.corpus_bleu(nbest.rescore(method).best_texts(), [references]).score


def test_features_are_added_to_the_score_before():
    for h in NBEST.rescore("length-norm add:errors=-0.5,noise=2,length=0.1")[0].hypotheses:
        added = -0.5 * h.features["errors"] + 2 * h.features["noise"] + 0.1 * h.length
        assert h.score == pytest.approx(h.log_prob / h.length + added, abs=1e-5)
    assert bleu("add:errors=-1 mbr:temperature=0.1") > bleu("mbr:temperature=0.1") + 10


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("add:eror=1", "eror"),
        ("add:errors", "errors.*weight"),
        ("add:errors=nan", "finite"),
        ("add:errors=1 gnmt", "put it before"),
        ("mbr add:errors=1", "last"),
    ],
)
def test_bad_additions(method, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        NBEST.rescore(method)


def test_a_scorer_sees_each_pair_once_in_batches():
    sizes = []

    def overlap(sources, hypotheses):
        sizes.append(len(sources))
        return [len(s) - len(h) for s, h in zip(sources, hypotheses, strict=True)]

    for segment in NBEST.with_feature("gap", overlap, batch_size=50):
        for h in segment.hypotheses:
            assert h.features["gap"] == len(segment.source) - len(h.text)
    assert sizes == [50, 22]
    with pytest.raises(jd.JaxdebiasError, match="gave 1 values for 72 pairs"):
        NBEST.with_feature("gap", lambda *_: [0])


@pytest.mark.parametrize("seed", range(8))
def test_a_line_search_finds_the_best_of_all_stretches(seed):
    rng = np.random.default_rng(seed)
    base, slopes = rng.normal(size=(2, 5, 6))
    base[0, 3:], slopes[1] = -np.inf, slopes[1].round()
    problem = mert.Problem(base, slopes[None], rng.random((5, 6, 1)), lambda sums: sums[..., 0])
    with np.errstate(all="ignore"):
        meets = (base[:, :, None] - base[:, None]) / (slopes[:, None] - slopes[:, :, None])
    near = [at + side for at in meets[np.isfinite(meets)] for side in (-1e-7, 1e-7)]
    step, quality = mert.line_search(problem, np.zeros(1), np.ones(1))
    assert quality == pytest.approx(max(problem.quality(np.array([at])) for at in near))
    assert quality == pytest.approx(problem.quality(np.array([step])))


@pytest.mark.parametrize("seed", range(4))
def test_two_weights_do_as_well_as_an_exhaustive_grid(seed):
    nbest, references = corpus(seed, sentences=6)
    facts = [[(h.log_prob, *h.features.values()) for h in s.hypotheses] for s in nbest]
    axis = np.sinh(np.linspace(-5, 5, 201))
    grid = np.array([(1, *point) for point in itertools.product(axis, axis)])
    outputs = np.unique((np.array(facts) @ grid.T).argmax(axis=1), axis=1).T
    best = max(
        sacrebleu.corpus_bleu(
            [s.hypotheses[i].text for s, i in zip(nbest, winners, strict=True)], [references]
        ).score
        for winners in outputs
    )
    tuned = jd.tune("add:errors,noise", nbest, references)
    assert tuned.score == pytest.approx(bleu(tuned.spec, nbest, references))
    assert tuned.score >= best - 1e-9


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_many_scores_at_once_equal_sacrebleus(name):
    texts = [h.text for h in NBEST[0].hypotheses] + ["", "le", "x y z w v", "le chat x est y"]
    objective = Objective(name, Metrics(REFERENCES[:1], lines=1), None)
    theirs = getattr(sacrebleu, f"corpus_{name}")
    found = objective.scores(objective.statistics([(0, text) for text in texts]))
    assert found == pytest.approx([theirs([text], [REFERENCES[:1]]).score for text in texts])


def test_a_metric_of_ones_own_and_a_weight_that_stays():
    def brevity(sources, hypotheses, references):
        assert sources[0].startswith("source")
        return [-len(text.split()) for text in hypotheses]

    tuned = jd.tune("add:length,noise=0.01", NBEST, REFERENCES, metric=brevity)
    assert tuned.score == -6
    assert tuned.method[0].weights["noise"] == 0.01
    assert {"spec", "score", "add.length"} <= set(tuned.records()[-1])


def test_a_stage_of_ones_own_is_tuned_among_stage_objects():
    def careful(candidates, care):
        return candidates.earlier_score - care * jnp.tanh(candidates.features["errors"] / 4)

    start = [jd.stage("gnmt", alpha=0.2), jd.stage(careful, care=1.0)]
    tuned = jd.tune(start, NBEST, REFERENCES)
    assert tuned.spec.startswith("gnmt:alpha=0.2 careful:care=")
    assert bleu(tuned.method) == bleu(tuned.spec) == pytest.approx(tuned.score)
    assert tuned.score > bleu(start)
    with pytest.raises(jd.JaxdebiasError, match="shape"):
        NBEST.rescore([jd.stage(lambda candidates: candidates.log_prob.sum())])


def test_trials_are_drawn_by_their_alpha():
    plt.switch_backend("agg")
    tuned = jd.tune("gnmt", NBEST, REFERENCES)
    for trials in (tuned, tuned.trials):
        alphas, scores = plots.bleu_by_alpha(trials).lines[0].get_data()
        assert list(alphas) == sorted(set(alphas))
        assert scores[1] == pytest.approx(bleu(f"gnmt:alpha={alphas[1]}"))
    plt.close("all")


def test_records_are_flat():
    first = NBEST.rescore("raw").records()[0]
    assert (first["id"], first["rank"], first["source"]) == (0, 0, "source 0")
    assert first["score"] == pytest.approx(first["log_prob"])
    assert "errors" in first
    systems = {"raw": NBEST, "added": NBEST.rescore("add:errors=-1")}
    rows = jd.evaluate(systems, REFERENCES, resamples=50).records()
    assert rows[1]["bleu"] == pytest.approx(bleu("add:errors=-1"))
    assert rows[1]["bleu_p_value"] < 0.1
