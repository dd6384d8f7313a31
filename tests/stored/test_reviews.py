"""Reviews that a release saved must open in every later one. Never regenerate them.

`v1/review.jsonl` is that of release 0.3, and `v2/review.jsonl` that of release 0.4.
"""

import json
from pathlib import Path

import pytest

import jaxdebias as jd


@pytest.mark.parametrize("version", [1, 2])
def test_a_review_opens_whole(version, tmp_path):
    path = Path(__file__).with_name(f"v{version}") / "review.jsonl"
    jd.Reviews.load(path).save(tmp_path / "again")
    stored, again = (
        list(map(json.loads, each.read_text("utf-8").splitlines()))
        for each in (path, tmp_path / "again")
    )
    assert {record.pop("version") for record in stored} == {version}
    for old, new in zip(stored, again, strict=True):
        for old_finding, new_finding in zip(old.pop("findings"), new["findings"], strict=True):
            assert old_finding.items() <= new_finding.items()
        assert old.items() <= new.items()


def test_a_later_version_or_another_file_is_refused(tmp_path):
    for text, cause in ('{"version":9,"line":1}', "version 9"), ("Bonjour", "line 1"):
        (tmp_path / "review").write_text(text)
        with pytest.raises(jd.JaxdebiasError, match=cause):
            jd.Reviews.load(tmp_path / "review")
