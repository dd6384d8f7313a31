"""No command destroys what it was given, and each names the file that it cannot write."""

import os
import shutil
from pathlib import Path

import pytest

import jaxdebias as jd

MOSES = "0 ||| a b ||| F0= -1 ||| -1\n0 ||| c ||| F0= -2 ||| -2\n"


@pytest.fixture(autouse=True)
def _files(run, saved):
    shutil.copytree(saved("t5").folder, "model")
    for name in ("text", "other", "out.unfinished"):
        Path(name).write_text("Gate 12.\n")
    Path("moses").write_text(MOSES)
    jd.NBest.load("moses").with_sources(["Gate 12."]).save("lists.gz")
    Path("soft").symlink_to("text")
    os.link("text", "hard")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "rescore lists.gz -o lists.gz",
        "rescore lists.gz --save-fit ./lists.gz",
        "rescore lists.gz --nbest-out lists.gz --nbest-format moses",
        "rescore moses --nbest-out moses",
        "rescore moses --source text -o hard",
        "rescore moses --save-fit new -o new",
        "translate --model model -i text -o soft",
        "translate --model model -i text --nbest-out hard",
        "translate --model model -i text --target-prefix other -o other",
        "translate --model model -i out.unfinished -o out",
        "translate --model model -i text -o new --nbest-out new.unfinished",
        "translate --model model -i text -o model/config.json",
        "score --model model --source text --target other -o other",
        "score --model model --source text --nbest moses -o moses",
        "fit-length --model model --source text --target other -o soft",
        "diagnose text --model elsewhere --ensemble model -o model/config.json",
    ],
)
def test_an_output_may_be_no_input_and_no_other_output(run, command):
    before, ended = contents(), run(*command.split())
    assert (ended.status, "are the same file" in ended.err) == (2, True)
    assert contents() == before


def test_translate_file_refuses_too(tiny):
    with pytest.raises(jd.JaxdebiasError, match="the same file"):
        tiny.translate_file("text", "hard")


@pytest.mark.parametrize("role", ["output", "nbest_out", "review"])
def test_the_files_of_a_memory_are_inputs(tiny, monkeypatch, role):
    for name in ("first.tsv", "later.tsv"):
        Path(name).write_text("Gate\tPorte\n")
    memory = jd.TranslationMemory("first.tsv")
    memory.extend("later.tsv")
    monkeypatch.chdir("model")
    for name in ("../first.tsv", "../later.tsv"):
        with pytest.raises(jd.JaxdebiasError, match=r"the translation memory .* the same file"):
            tiny.translate_file(
                "../text", **{"output": "new", role: name}, translation_memory=memory
            )
        assert Path(name).read_text() == "Gate\tPorte\n"


@pytest.mark.parametrize(
    "command",
    [
        "rescore lists.gz --method raw --nbest-out lists.gz",
        "score --model model --nbest lists.gz -o lists.gz",
    ],
)
def test_native_lists_may_replace_themselves(run, command):
    assert run(*command.split()).status == 0
    assert len(jd.NBest.load("lists.gz")[0].hypotheses) == 2


@pytest.mark.parametrize("flags", ["--nbest-out /dev/full", "-o /dev/full --nbest-out new"])
def test_a_full_device_is_named(run, flags):
    ended = run("rescore", "moses", "--method", "raw", *flags.split())
    assert (ended.status, "No space left on device: '/dev/full'" in ended.err) == (1, True)


def test_an_escape_code_in_a_name_never_reaches_the_terminal(run):
    assert r"red\x1b[31m" in run("rescore", "red\x1b[31m").err
