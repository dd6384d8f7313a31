"""What a release stored must open in every later one. Never regenerate the files in `v1/`.

`run` is a toy model, trained for two steps on the text below. The other files were made with it.
"""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

import jaxdebias as jd

pytestmark = pytest.mark.filterwarnings("ignore:the length limit")

SOURCES, TARGETS = ["one two", "two", "two one"] * 4, ["eins zwei", "zwei", "zwei eins"] * 4
TRAINING = {
    "valid_sources": SOURCES[:2],
    "valid_targets": TARGETS[:2],
    "vocab_size": 24,
    "width": 4,
    "hidden_width": 4,
    "heads": 1,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "max_length": 16,
    "batch_tokens": 32,
    "accumulate": 1,
    "validate_every": 2,
    "average": 1,
}
SEARCH = {"beam_size": 2, "max_length": 4, "method": "guard s-hsr:regressor=linear"}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("v1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def as_json(value):
    return json.loads(msgspec.json.encode(value))


def test_lists_and_predictors_keep_every_field(stored):
    records = map(json.loads, Path("lists.jsonl").read_text("utf-8").splitlines())
    assert [{"version": 1} | as_json(s) for s in jd.NBest.load("lists.jsonl")] == list(records)
    predictor = jd.LengthPredictor.load("length.json")
    assert as_json(predictor) == json.loads(Path("length.json").read_bytes())


def test_the_model_its_predictor_and_a_stored_spec_give_the_stored_lists(stored):
    kept = jd.NBest.load("lists.jsonl")[0]
    (found,) = jd.Translator.from_pretrained("run").search(
        kept.source,
        length_predictor=jd.LengthPredictor.load("length.json"),
        **SEARCH | {"method": kept.method},
    )
    assert found.expected_length == pytest.approx(kept.expected_length, abs=1e-4)
    for new, old in zip(found.hypotheses, kept.hypotheses, strict=True):
        assert (new.tokens, new.log_prob) == (old.tokens, pytest.approx(old.log_prob, abs=1e-4))


def test_a_training_run_resumes(stored):
    steps = []
    jd.train(SOURCES, TARGETS, output="run", max_steps=4, on_validation=steps.append, **TRAINING)
    assert [validation.step for validation in steps] == [4]


def test_a_stopped_job_resumes(stored):
    """The journal holds a text for the first line that the model would never write."""
    Path("input").write_text("one two\ntwo\n")
    jd.Translator.from_pretrained("run").translate_file("input", "output", resume=True, **SEARCH)
    first, second = Path("output").read_text("utf-8").splitlines()
    assert (first, second) == ("from the journal", jd.NBest.load("lists.jsonl").best_texts()[2])
