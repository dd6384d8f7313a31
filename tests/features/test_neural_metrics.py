"""`comet.json` is from `unbabel-comet` 2.2.7, and `metricx.json` from MetricX-24's forward pass."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.cli import main
from jaxdebias.features import batching
from tests.support.metrics import COMETS, HYPOTHESES, REFERENCES, SOURCES, save_comet, save_metricx

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
LINES = ["the cat sat", "a dog ran home"]


def expected(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text())


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {name: save_comet(tmp_path_factory.mktemp(name), name) for name in ("da", "kiwi")}
    return made | {"metricx": save_metricx(tmp_path_factory.mktemp("metricx"))}


@pytest.fixture(scope="module")
def metrics(folders):
    return {name: jd.NeuralMetric.from_pretrained(folder) for name, folder in folders.items()}


@pytest.mark.parametrize("name", COMETS)
def test_comet_equals_its_own_code(name, tmp_path):
    metric = jd.NeuralMetric.from_pretrained(save_comet(tmp_path, name))
    scores = metric(SOURCES, HYPOTHESES, REFERENCES)
    np.testing.assert_allclose(scores, expected("comet")[name], atol=1e-4)


def test_metricx_equals_its_own_code_in_both_modes(metrics):
    metric, right = metrics["metricx"], expected("metricx")
    np.testing.assert_allclose(metric(SOURCES, HYPOTHESES), right["without"], atol=1e-4)
    np.testing.assert_allclose(metric(SOURCES, HYPOTHESES, REFERENCES), right["with"], atol=1e-4)


def test_a_score_does_not_depend_on_the_other_lines(metrics):
    together = metrics["da"](SOURCES, HYPOTHESES, REFERENCES)
    assert metrics["da"](SOURCES[1:2], HYPOTHESES[1:2], REFERENCES[1:2]) == together[1:2]
    assert metrics["da"]([], [], []) == []


def test_what_cannot_be_read_says_what_to_do(folders, saved, tmp_path):
    with pytest.raises(jd.JaxdebiasError, match="no neural metric that can be read"):
        jd.NeuralMetric.from_pretrained(saved("mt5").folder)
    (tmp_path / "hparams.yaml").write_text("class_identifier: xcomet_metric")
    with pytest.raises(jd.JaxdebiasError, match=r"xcomet_metric.*Use a model such as"):
        jd.NeuralMetric.from_pretrained(tmp_path)
    (tmp_path / "hparams.yaml").write_text("class_identifier: regression_metric")
    (tmp_path / "checkpoints").mkdir()
    whole = (folders["da"] / "checkpoints/model.ckpt").read_bytes()
    (tmp_path / "checkpoints/model.ckpt").write_bytes(whole[:5000])
    with pytest.raises(jd.JaxdebiasError, match="damaged or truncated"):
        jd.NeuralMetric.from_pretrained(tmp_path)


def test_an_xl_encoder_is_refused_before_the_weights_are_asked_for(tmp_path):
    settings = "class_identifier: unified_metric\nencoder_model: XLM-RoBERTa-XL"
    (tmp_path / "hparams.yaml").write_text(settings)
    with pytest.raises(jd.JaxdebiasError, match="its encoder_model is 'XLM-RoBERTa-XL'"):
        jd.NeuralMetric.from_pretrained(tmp_path)


def test_an_encoders_sentencepiece_model_serves_without_tokenizer_json(tmp_path):
    (save_comet(tmp_path, "da") / "encoder/tokenizer.json").unlink()
    scores = jd.NeuralMetric.from_pretrained(tmp_path)(SOURCES, HYPOTHESES, REFERENCES)
    np.testing.assert_allclose(scores, expected("comet")["da"], atol=1e-4)


@pytest.mark.parametrize("factor", [1e6, np.nan])
def test_metricx_avoids_float16_and_returns_no_nan(factor, folders, tmp_path):
    import torch

    path = shutil.copytree(folders["metricx"], tmp_path / "metricx") / "pytorch_model.bin"
    weights = torch.load(path)
    weights["encoder.block.0.layer.1.DenseReluDense.wi_1.weight"] *= factor
    torch.save(weights, path)
    half, full = (jd.NeuralMetric.from_pretrained(path.parent, dtype=f"float{n}") for n in (16, 32))
    if np.isnan(factor):
        with pytest.raises(jd.JaxdebiasError, match="gave NaN or infinity for 'Le chat"):
            half(SOURCES, HYPOTHESES)
    else:
        assert half(SOURCES, HYPOTHESES) == full(SOURCES, HYPOTHESES)
        assert half.signature.endswith("dtype:float32")


def test_an_accelerator_pads_a_few_texts_to_a_small_batch(metrics, monkeypatch):
    batched = metrics["da"]._model._vectors
    monkeypatch.setattr(batched, "_on_cpu", False)
    shapes = [[s for _, s in batched._batches((n,) for n in range(count))] for count in (5, 530)]
    assert shapes == [[(8, 32)], [(512, 32), (32, 32)]]
    scores = metrics["da"](SOURCES, HYPOTHESES, REFERENCES)
    np.testing.assert_allclose(scores, expected("comet")["da"], atol=1e-4)


def test_a_checkpoint_runs_no_code(tmp_path):
    import torch

    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    path = save_comet(tmp_path, "da") / "checkpoints/model.ckpt"
    torch.save(torch.load(path, weights_only=False) | {"loops": Touching()}, path)
    jd.NeuralMetric.from_pretrained(path)
    assert not (tmp_path / "touched").exists()


def test_evaluate_has_a_tested_and_signed_column(metrics):
    systems = {"a": HYPOTHESES, "b": REFERENCES}
    report = jd.evaluate(systems, REFERENCES, sources=SOURCES, metric=metrics["metricx"])
    first, second = report.records()
    assert first["metric"] == pytest.approx(np.mean(expected("metricx")["with"]), abs=1e-4)
    assert 0 < second["metric_p_value"] <= 1
    assert "(lower is better)" in str(report)
    assert metrics["metricx"].signature in str(report)
    with pytest.raises(jd.JaxdebiasError, match="reads the sources"):
        jd.evaluate(systems, REFERENCES, metric=metrics["da"])


def test_evaluate_takes_any_function():
    def words(sources, hypotheses, references):
        return [len(text.split()) for text in hypotheses]

    report = jd.evaluate(["a b c", "d"], ["a", "b"], metric=words)
    assert (report.metric, report.systems[0].metric.value) == ("words", 2)


def test_tuning_and_features_negate_metricx(metrics):
    metric, texts = metrics["metricx"], [*HYPOTHESES[:2], *REFERENCES[:3]]
    lists = jd.NBest.from_lists(
        [texts] * 2, [[-1, -2, -3, -4, -5]] * 2, [[3] * 5] * 2, sources=SOURCES[:2]
    )
    lists = lists.with_feature("metric", metric)
    for source, winner in zip(SOURCES, lists.rescore("add:metric=1e6").best_texts(), strict=False):
        assert metric([source], [winner]) == [min(metric([source] * 5, texts))]
    tuned = jd.tune("add:metric", lists, REFERENCES[:2], metric=metric)
    winners = lists.rescore(tuned.spec).best_texts()
    assert tuned.score == pytest.approx(np.mean(metric(SOURCES[:2], winners, REFERENCES[:2])))
    assert tuned.score <= np.mean(metric(SOURCES[:2], lists.best_texts(), REFERENCES[:2]))


def test_mbr_by_comet_equals_a_loop_and_encodes_each_text_once(tiny, metrics, monkeypatch):
    options, metric, rows = {"beam_size": 4, "max_length": 6}, metrics["da"], []
    texts = [h.text for h in tiny.search(LINES[0], **options)[0].hypotheses]
    means = [np.mean(metric([LINES[0]] * 4, [text] * 4, texts)) for text in texts]
    usual = batching.Batched._batches

    def counted(self, given):
        batches = list(usual(self, given))
        rows.extend(row for batch, _ in batches for row in batch)
        return batches

    monkeypatch.setattr(batching.Batched, "_batches", counted)
    method = "mbr:utility=metric,temperature=1e9"
    (found,) = tiny.search(LINES[0], method=method, metric=metric, **options)
    assert found.hypotheses[0].score == pytest.approx(max(means), abs=1e-5)
    assert len(rows) == len(set(rows)) <= 5
    assert metric.signature in tiny.signature(method=method, metric=metric)


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("da", "add:metric=1", "needs references"),
        ("kiwi", "mbr:utility=metric", "reads no reference"),
        ("kiwi", "length-norm", "nothing reads the metric"),
        (None, "add:metric=1", "names a metric, so give one"),
    ],
)
def test_a_metric_that_cannot_serve_is_refused(tiny, metrics, name, method, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        tiny.translate(LINES, method=method, metric=metrics.get(name))


def test_a_metric_gives_half_of_a_reviews_confidence(metrics):
    pair = SOURCES[:1], HYPOTHESES[:1]
    (plain,), (both,) = jd.review(*pair), jd.review(*pair, metric=metrics["metricx"])
    assert both.metric == metrics["metricx"](*pair)[0]
    assert both.confidence == pytest.approx((plain.confidence + 1 - both.metric / 25) / 2)


def test_the_commands(folders, metrics, saved, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        assert ending.value.code == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    Path("src").write_text("\n".join(LINES) + "\n")
    model, kiwi = ["--model", saved("t5").folder], ["--metric", folders["kiwi"]]
    search = ["-i", "src", "--beam", 4, "--max-length", 6, "--nbest-out", "lists", "-o", "out"]
    run("translate", *model, *kiwi, *search, "--method", "add:metric=1e6")
    for segment in jd.NBest.load("lists"):
        scores = metrics["kiwi"]([segment.source] * 4, [h.text for h in segment.hypotheses])
        assert scores[0] == pytest.approx(max(scores), abs=1e-5)
    assert folders["kiwi"].name in run("evaluate", "out", "-r", "src", "--source", "src", *kiwi)
    assert '"metric":' in run("score", "--source", "src", "--target", "out", *kiwi)
    assert run("tune", "lists", "--method", "add:metric", "-r", "src", *kiwi).startswith("add:")
