"""What release 0.4.0 stored must open in every later one. Never regenerate `v4/`."""

import shutil
from pathlib import Path

import pytest

import jaxdebias as jd

STORED = Path(__file__).with_name("v4")


def kinds(nbest):
    return [[notice.kind for notice in segment.notices_of_winner] for segment in nbest]


def test_lists_keep_their_notices(tmp_path):
    nbest = jd.NBest.load(STORED / "lists.jsonl")
    assert kinds(nbest) == [["cut_off"], ["unknown_character", "cut_off"]]
    nbest.save(tmp_path / "again")
    assert jd.NBest.load(tmp_path / "again") == nbest


@pytest.mark.filterwarnings("ignore:unknown tokens")
def test_a_stopped_job_resumes_with_its_notices(tmp_path, monkeypatch):
    shutil.copy(STORED / "output.unfinished", tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("input").write_text("one two\ntwo ☃\n", "utf-8")
    options = {"method": "raw", "beam_size": 2, "max_length": 2, "protect": False}
    translator = jd.Translator.from_pretrained(STORED.with_name("v1") / "run")
    translator.translate_file("input", "output", nbest_out="lists", resume=True, **options)
    assert jd.NBest.load("lists")[0].notices == (jd.Notice("repaired", "from the journal"),)
