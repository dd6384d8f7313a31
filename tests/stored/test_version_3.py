"""What release 0.3.0 stored must open in every later one. Never regenerate `v3/`."""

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
