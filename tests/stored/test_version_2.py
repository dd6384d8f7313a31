"""Version 2 of the n-best file must open in every later release. Never regenerate `v2/`."""

from pathlib import Path

import jaxdebias as jd

LISTS = Path(__file__).with_name("v2") / "lists.jsonl"


def test_lists_keep_their_layout_and_their_repeats(tmp_path):
    nbest = jd.NBest.load(LISTS)
    assert nbest.best_texts() == ["  - Oui.\tNon.  ", "Merci."]
    nbest.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == LISTS.read_bytes()
