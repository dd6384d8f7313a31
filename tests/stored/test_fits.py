"""Saved fits of C-HSR open in every later release. Never regenerate the samples."""

from pathlib import Path

import pytest

import jaxdebias as jd

STORED = Path(__file__).parent
NBEST = jd.NBest.from_lists([["a", "b"]], [[-2.0, -4.0]], [[2, 4]])


def scores(nbest):
    return [h.score for h in nbest[0].hypotheses]


def test_version_1_keeps_its_line_and_is_applied_in_full():
    fit = jd.LinearFit.load(STORED / "v1" / "fit.json")
    assert fit == jd.LinearFit(
        slopes={"length": 0.0}, intercept=-5.943456172943115, candidates=4, alpha=1.0
    )
    assert scores(NBEST.rescore(fit=fit)) == pytest.approx([3.943456, 1.943456])


def test_version_2_keeps_its_alpha_unless_the_method_names_one():
    fit = jd.LinearFit.load(STORED / "v3" / "fit.json")
    for method in (None, "c-hsr"):
        ranked = NBEST.rescore(method, fit=fit)
        assert scores(ranked) == [-1, -2]
        assert ranked[0].method == "c-hsr:alpha=0.5,regressor=linear"
    assert scores(NBEST.rescore("c-hsr:alpha=1", fit=fit)) == [0, 0]


def test_a_new_fit_saves_the_alpha_of_its_method(tmp_path):
    NBEST.fit("c-hsr:alpha=0.5").save(tmp_path / "fit.json")
    found = NBEST.rescore(fit=jd.LinearFit.load(tmp_path / "fit.json"))
    assert scores(found) == pytest.approx([-1, -2], abs=1e-5)
