"""What release 0.3.0 stored must open in every later one. Never regenerate `v3/`."""

import shutil
from pathlib import Path

import pytest

import jaxdebias as jd

LISTS = Path(__file__).with_name("v3") / "lists.jsonl"


def test_lists_keep_what_a_memory_and_an_exact_search_noted(tmp_path):
    recalled, steered, exact = nbest = jd.NBest.load(LISTS)
    assert (recalled.recalled, recalled.matches) == (True, (("one two", "eins zwei", 1),))
    assert steered.matches[0].similarity == pytest.approx(2 / 3)
    assert steered.hypotheses[0].memory_gain == 7.41047668
    assert exact.proven is False
    assert nbest.rescore("raw").best_texts() == ["eins zwei", "eins zwei", ""]
    nbest.save(tmp_path / "again")
    assert jd.NBest.load(tmp_path / "again") == nbest


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
@pytest.mark.parametrize("name", ["input", "input.md", "input.json"])
def test_a_stopped_job_with_every_aid_resumes_by_lines(tmp_path, name):
    """The journal holds a text for the first line that the model would never write."""
    shutil.copy(LISTS.with_name("output.unfinished"), tmp_path)
    lines = ["one two", "two", "two one two"]
    (tmp_path / name).write_text("\n".join(lines))
    aids = {"translation_memory": {"two one": "zwei eins"}, "glossary": {"one": "eins"}}
    model = Path(__file__).with_name("v1") / "run"
    translator = jd.Translator.from_pretrained(model, source_lang="en", target_lang="de")
    output = tmp_path / "output"
    translator.translate_file(tmp_path / name, output, resume=True, max_length=6, **aids)
    first, *rest = output.read_text("utf-8").splitlines()
    assert (first, len(rest)) == ("from the journal", 2)
