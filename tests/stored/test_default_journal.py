"""A job that release 0.1.0 began with default options. Never regenerate `default-journal/`.

The journal holds one whole window and part of the next. `expected` is that release's unbroken run.
"""

import shutil
from pathlib import Path

import pytest

import jaxdebias as jd
from jaxdebias.cli import main
from jaxdebias.translate import presets

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
MODEL = Path(__file__).with_name("v1") / "run"
RECORDED_METHOD = "guard length-norm:search=true mbr:temperature=0.05"


@pytest.fixture(autouse=True)
def _stopped_job_and_other_defaults(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("default-journal"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "default", presets.Preset("raw", 2))


def assert_complete():
    """The new lines are today's. The toy model loops, and the guard now ranks loops correctly."""
    settings = {"method": RECORDED_METHOD, "beam_size": 32, "protect": False}
    jd.Translator.from_pretrained(MODEL).translate_file("input", "fresh", **settings)
    output, expected, fresh = (
        Path(name).read_bytes().split(b"\n") for name in ("output", "expected", "fresh")
    )
    assert output[:128] == expected[:128]
    assert all(line in choices for line, *choices in zip(output, expected, fresh, strict=True))


def test_it_resumes_under_its_recorded_settings():
    jd.Translator.from_pretrained(MODEL).translate_file("input", "output", resume=True)
    assert_complete()


def test_the_command_resumes_it_too(capsys):
    job = ["-i", "input", "-o", "output", "--resume", "--signature"]
    with pytest.raises(SystemExit, match="0"):
        main(["translate", "--model", str(MODEL), *job])
    assert "|beam_size:32|" in capsys.readouterr().err
    assert_complete()
