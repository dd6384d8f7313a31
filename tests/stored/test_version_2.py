"""What release 0.2.0 stored must open in every later one. Never regenerate `v2/`.

`fine-tuned` is the toy model of `v1/` after two more steps. Each journal holds a job of that model,
with a text for one line that the model would never write.
"""

import shutil
from pathlib import Path

import pytest

import jaxdebias as jd
from tests.stored.test_version_1 import SOURCES, TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")

MODEL = Path(__file__).with_name("v1") / "run"
FINE_TUNING = {
    "init": MODEL,
    "valid_sources": SOURCES[:2],
    "valid_targets": TARGETS[:2],
    "max_length": 16,
    "batch_tokens": 32,
    "validate_every": 2,
}
INPUT = "  - two\none two\n"
JOBS = {
    "glossary": {"preset": "quick", "protect": True, "glossary": {"two": "zwei"}, "max_length": 12},
    "samples": {"protect": True, "samples": 2, "epsilon": 0.02, "seed": 1, "max_length": 4},
}


@pytest.fixture(autouse=True)
def _stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("v2"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_lists_keep_their_layout_and_their_repeats():
    nbest = jd.NBest.load("lists.jsonl")
    assert nbest.best_texts() == ["  - Oui.\tNon.  ", "Merci."]
    nbest.save("again")
    stored = Path("lists.jsonl").read_bytes()
    assert Path("again").read_bytes() == stored.replace(b'{"version":2,', b'{"version":4,')


def test_a_fine_tuning_run_resumes():
    steps = []
    jd.train(
        SOURCES,
        TARGETS,
        output="fine-tuned",
        max_steps=4,
        on_validation=steps.append,
        **FINE_TUNING,
    )
    assert [validation.step for validation in steps] == [4]


@pytest.mark.parametrize(("job", "line", "marker"), [("glossary", 0, "  - "), ("samples", 1, "")])
def test_a_stopped_job_resumes(job, line, marker):
    Path("input").write_text(INPUT)
    translator = jd.Translator.from_pretrained(MODEL)
    translator.translate_file("input", job, resume=True, **JOBS[job])
    expected = [result.text for result in translator.translate(INPUT.splitlines(), **JOBS[job])]
    expected[line] = f"{marker}from the journal"
    assert Path(job).read_text("utf-8").splitlines() == expected
