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
from jaxdebias.jobs.journal import Journal
from jaxdebias.translate import presets

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
MODEL = Path(__file__).with_name("v1") / "run"
RECORDED_METHOD = "guard length-norm:search=true mbr:temperature=0.05"


@pytest.fixture(autouse=True)
def _stopped_job_and_other_defaults(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("default-journal"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(presets.PRESETS, "default", presets.Preset("raw", 2))


def journalled():
    """The number of finished lines, and the lists that 0.1 had found but not yet ranked."""
    shutil.copy(Path(__file__).with_name("default-journal") / "output.unfinished", "copy")
    with closing(sqlite3.connect("copy")) as database:
        journal = Journal(database)
        return journal.done.lines, [s for s in journal.found if s.id >= journal.done.lines]


def assert_complete():
    """Each line is the stored one, or the winner of its stored list, or else a fresh run's."""
    settings = {"method": RECORDED_METHOD, "beam_size": 32, "protect": False}
    jd.Translator.from_pretrained(MODEL).translate_file("input", "fresh", **settings)
    output, stored, fresh = (
        Path(name).read_bytes().split(b"\n") for name in ("output", "expected", "fresh")
    )
    done, found = journalled()
    assert (done, len(found)) == (128, 6)
    expected = stored[:done] + fresh[done:]
    for segment in jd.NBest(found).rescore(RECORDED_METHOD):
        expected[segment.id] = segment.hypotheses[0].text.encode()
    assert output == expected
    # Otherwise the test could not tell a line from the journal from one that was searched again.
    assert stored[:done] != fresh[:done]


def test_it_resumes_under_its_recorded_settings():
    jd.Translator.from_pretrained(MODEL).translate_file("input", "output", resume=True)
    assert_complete()


def test_the_command_resumes_it_too(capsys):
    job = ["-i", "input", "-o", "output", "--resume", "--signature"]
    with pytest.raises(SystemExit, match="0"):
        main(["translate", "--model", str(MODEL), *job])
    assert "|beam_size:32|" in capsys.readouterr().err
    assert_complete()
