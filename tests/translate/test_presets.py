from pathlib import Path

import pytest

import jaxdebias as jd
from jaxdebias.jobs.results import Results
from jaxdebias.translate import presets
from jaxdebias.translate.presets import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore:the length limit", "ignore:unknown tokens")


@pytest.mark.parametrize(
    ("options", "beam", "method"),
    [
        ({}, PRESETS["default"].beam_size, "guard"),
        ({"preset": "quick"}, 4, "length-norm"),
        ({"method": "s-hsr"}, 32, "s-hsr"),
        ({"preset": "quick", "method": "s-hsr"}, 4, "s-hsr"),
        ({"preset": "quick", "beam_size": 9}, 9, "length-norm"),
        ({"n_best": 20}, PRESETS["default"].beam_size, "guard"),
        ({"samples": 8}, 8, "mbr"),
        ({"samples": 8, "preset": "quick"}, 8, "length-norm:alpha=1|"),
        ({"n_best": 2}, PRESETS["default"].beam_size, "guard"),
    ],
)
def test_what_is_given_overrides_the_preset(tiny, options, beam, method):
    signature = tiny.signature(**options)
    assert (f"|beam_size:{beam}|" in signature, f"|method:{method}" in signature) == (True, True)


def test_an_unknown_preset_is_named(tiny):
    with pytest.raises(jd.JaxdebiasError, match="Did you mean best"):
        tiny.translate("a", preset="bets")


def test_best_matches_a_few_and_its_saved_lists_rank_alike(t5_small, tmp_path):
    source, output, lists = (tmp_path / name for name in ("in", "out", "lists"))
    source.write_text("The house is small.\n\n")
    t5_small.translate_file(source, output, nbest_out=lists, preset="best", beam_size=12)
    saved = jd.NBest.load(lists)
    matched, rest = saved[0].hypotheses[:8], saved[0].hypotheses[8:]
    expected = jd.Match.from_pretrained()([saved[0].source] * 8, [h.text for h in matched])
    assert [h.features["match"] for h in matched] == pytest.approx(expected, abs=1e-5)
    assert [h.features for h in rest] == [None] * 4
    again = saved.rescore(PRESETS["best"].method)[0].hypotheses
    assert [h.tokens for h in again] == [h.tokens for h in saved[0].hypotheses]
    assert saved.rescore(PRESETS["best"].method).best_texts() == ["La maison est petite.", ""]
    assert output.read_text() == "La maison est petite.\n\n"


def test_a_job_outlives_a_change_of_its_preset_but_not_another_preset(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text("Good morning.\n")
    job = {"max_length": 6, "preset": "quick"}
    tiny.translate_file("in", "unbroken", **job)
    with monkeypatch.context() as patch:
        patch.setattr(Results, "write", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            tiny.translate_file("in", "out", **job)
    with pytest.raises(jd.JaxdebiasError, match="preset was quick"):
        tiny.translate_file("in", "out", resume=True, max_length=6)
    monkeypatch.setitem(presets.PRESETS, "quick", presets.Preset("raw", 1))
    tiny.translate_file("in", "out", resume=True, **job)
    assert Path("out").read_bytes() == Path("unbroken").read_bytes()


def test_rescoring_warns_of_lists_with_only_copies_and_empty_output():
    sources = ["it is raining today"] * 2
    texts = [["", "il pleut ce jour"], ["", "it is raining today"]]
    nbest = jd.NBest.from_lists(texts, [[-1.0, -2.0]] * 2, [[1, 5]] * 2, sources=sources)
    with pytest.warns(jd.JaxdebiasWarning, match=r"1 list\(s\) hold only copies.*: 2$"):
        assert nbest.rescore().best_texts()[0] == "il pleut ce jour"
