"""A job that release 0.1.0 began with default options. Never regenerate `default-journal/`.

The journal holds one whole window and part of the next. `expected` is that release's unbroken run.
"""

import shutil
import sqlite3
from contextlib import closing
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


def journalled_lines():
    stored = Path(__file__).with_name("default-journal") / "output.unfinished"
    with closing(sqlite3.connect(f"{stored.as_uri()}?immutable=1", uri=True)) as journal:
        return {
            line for (line,) in journal.execute("SELECT id FROM done UNION SELECT id FROM found")
        }


def assert_complete():
    """The journal's lines are the stored ones, and all others are those of a fresh run."""
    settings = {"method": RECORDED_METHOD, "beam_size": 32, "protect": False}
    jd.Translator.from_pretrained(MODEL).translate_file("input", "fresh", **settings)
    output, expected, fresh = (
        Path(name).read_bytes().split(b"\n") for name in ("output", "expected", "fresh")
    )
    journalled = journalled_lines()
    assert journalled > set(range(128))
    pairs = enumerate(zip(expected, fresh, strict=True))
    assert output == [old if number in journalled else new for number, (old, new) in pairs]
    # Otherwise the test could not tell a line from the journal from one that was searched again.
    assert any(expected[number] != fresh[number] for number in journalled)


def test_it_resumes_under_its_recorded_settings():
    jd.Translator.from_pretrained(MODEL).translate_file("input", "output", resume=True)
    assert_complete()


def test_the_command_resumes_it_too(capsys):
    job = ["-i", "input", "-o", "output", "--resume", "--signature"]
    with pytest.raises(SystemExit, match="0"):
        main(["translate", "--model", str(MODEL), *job])
    assert "|beam_size:32|" in capsys.readouterr().err
    assert_complete()
