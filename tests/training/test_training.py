import csv
import random
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import jaxdebias as jd
from jaxdebias.training import history, trainer
from tests.support.marks import slow
from tests.support.processes import finish, start

pytestmark = pytest.mark.filterwarnings("ignore:the length limit")

WORDS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf"}
SETTINGS = {
    "vocab_size": 80,
    "width": 32,
    "hidden_width": 64,
    "heads": 2,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "max_length": 16,
    "batch_tokens": 128,
    "accumulate": 2,
    "learning_rate": 0.01,
    "warmup_steps": 50,
    "dropout": 0.02,
    "validate_every": 100,
    "max_steps": 600,
    "average": 2,
}
BRIEF = {"validate_every": 3, "max_steps": 9}


def toy(count, seed):
    """Number words, to be translated one by one."""
    rng = random.Random(seed)
    sources = [rng.sample(list(WORDS), rng.randint(2, 5)) for _ in range(count)]
    return [" ".join(s) for s in sources], [" ".join(map(WORDS.get, s)) for s in sources]


TEXT, VALID = toy(300, 0), toy(20, 1)


def train(output, text=TEXT, **changes):
    valid = {"valid_sources": VALID[0], "valid_targets": VALID[1]}
    return jd.train(*text, **valid, output=output, **SETTINGS | changes)


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("brief"), **BRIEF)


def test_a_toy_task_is_learnt(trained):
    sources, targets = toy(20, 2)
    results = jd.Translator.from_pretrained(trained.folder).translate(sources, method="raw")
    assert sum(r.text == target for r, target in zip(results, targets, strict=True)) >= 19
    with (trained.folder / "metrics.csv").open() as file:
        assert [int(row["step"]) for row in csv.DictReader(file)] == list(range(100, 601, 100))


@pytest.mark.filterwarnings("ignore:Recommended")
def test_transformers_and_ctranslate2_load_the_result(trained, tmp_path):
    import ctranslate2
    import transformers

    source, target = "two five one", "zwei eins fünf"
    (ours,) = jd.Translator.from_pretrained(trained.folder).score(source, target)
    tokenizer = transformers.AutoTokenizer.from_pretrained(trained.folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(trained.folder)
    loss = model(**tokenizer(source, text_target=target, return_tensors="pt")).loss.item()
    assert ours.log_prob == pytest.approx(-loss * ours.length, abs=1e-3)

    converter = ctranslate2.converters.TransformersConverter(str(trained.folder))
    peer = ctranslate2.Translator(converter.convert(str(tmp_path / "converted")))
    pieces = [*tokenizer.tokenize(source), "</s>"], tokenizer.tokenize(target)
    (theirs,) = peer.score_batch([pieces[0]], [pieces[1]])
    assert ours.log_prob == pytest.approx(sum(theirs.log_probs), abs=1e-3)


def test_a_resumed_run_equals_an_unbroken_one(unbroken, tmp_path):
    def stop_at_five(step, steps):
        if step == 5:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(tmp_path, progress=stop_at_five, **BRIEF)
    assert not (tmp_path / "config.json").exists()
    steps = []
    train(tmp_path, progress=lambda step, _: steps.append(step), **BRIEF)
    assert steps == [4, 5, 6, 7, 8, 9]
    np.testing.assert_equal(weights(tmp_path), weights(unbroken.folder))


@slow
def test_two_devices_equal_one(unbroken, tmp_path):
    names, arguments = ["source", "target", "valid-source", "valid-target"], []
    for name, lines in zip(names, [*TEXT, *VALID], strict=True):
        (tmp_path / name).write_text("\n".join(lines), "utf-8")
        arguments += [f"--{name}", tmp_path / name]
    arguments += [f"--set={key}={value}" for key, value in (SETTINGS | BRIEF).items()]
    finish(start("train", *arguments, "-o", tmp_path / "model", devices=2))
    for name, array in weights(unbroken.folder).items():
        if not name.endswith("k_proj.bias"):  # Its gradient is pure rounding, which Adam scales up.
            np.testing.assert_allclose(weights(tmp_path / "model")[name], array, atol=2e-5)


def test_a_nan_loss_keeps_the_last_good_checkpoint(unbroken, tmp_path, monkeypatch):
    update, calls = trainer.update, iter(range(1, 100))

    def failing(*arguments):
        learner, loss = update(*arguments)
        return learner, loss * (np.nan if next(calls) >= 5 else 1)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "update", failing)
        with pytest.raises(jd.JaxdebiasError, match=r"nan at step 5\. The checkpoint of step 3"):
            train(tmp_path, **BRIEF)
    train(tmp_path, **BRIEF)
    np.testing.assert_equal(weights(tmp_path), weights(unbroken.folder))


def test_bfloat16_follows_float32(unbroken, tmp_path):
    half = train(tmp_path, dtype="bfloat16", **BRIEF).history[-1].train_loss
    assert half == pytest.approx(unbroken.history[-1].train_loss, abs=0.05)


def test_bad_pairs_are_counted_and_uneven_text_is_refused(tmp_path):
    with pytest.raises(jd.JaxdebiasError, match=r"300.*299"):
        train(tmp_path, (TEXT[0], TEXT[1][1:]))
    text = [*TEXT[0], "", "one", "one " * 40], [*TEXT[1], "eins", " ", "eins"]
    with pytest.warns(jd.JaxdebiasWarning, match="2 with an empty side and 1 of over max_length"):
        train(tmp_path, text, **BRIEF)


def test_a_folder_that_holds_something_else_is_left_alone(unbroken, tmp_path):
    with pytest.raises(jd.JaxdebiasError, match=r"dropout was 0\.02 and is 0\.3"):
        train(unbroken.folder, dropout=0.3, **BRIEF)
    (tmp_path / "notes").touch()
    with pytest.raises(jd.JaxdebiasError, match="holds no training run"):
        train(tmp_path)


@pytest.mark.parametrize(("best", "first"), [(1, 1), (5, 3), (9, 5)])
def test_five_checkpoints_around_the_best_and_early_stopping(best, first):
    blank = dict.fromkeys(history.Validation.__struct_fields__, 0)
    run = [
        history.Validation(**blank | {"step": n, "valid_bleu": -abs(n - best)})
        for n in range(1, 10)
    ]
    assert history.steps_around_best(run, 5) == list(range(first, first + 5))
    assert history.stalled(run, patience=4) == (best <= 5)
