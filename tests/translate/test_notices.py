import warnings

import pytest

import jaxdebias as jd
from jaxdebias.text.notices import Summary

CUT_OFF = [jd.Notice("cut_off", "")]


def test_a_warning_gives_a_count_and_the_first_few_lines():
    summary = Summary()
    for line in range(0, 4000, 2):
        summary.add(line, CUT_OFF * 2)
        summary.add(line, [jd.Notice("repaired", "")])
    with pytest.warns(jd.JaxdebiasWarning) as caught:
        summary.report()
    assert [str(each.message) for each in caught] == [
        "the length limit cut off the output on 2,000 lines, of which the first are 1, 3, 5, 7, 9"
    ]


def test_an_endless_stream_warns_early_and_ever_more_rarely():
    summary, warned_at = Summary(), []
    for line in range(1500):
        summary.add(line, CUT_OFF)
        with warnings.catch_warnings(record=True, action="always") as caught:
            summary.report(is_final=line == 1499)
        warned_at += [line + 1] * len(caught)
    assert warned_at == [1, 10, 100, 1000, 1500]


def test_a_stream_warns_before_it_ends(tiny):
    results = tiny.stream(["the ☃"] * 50, window=2, protect=False, max_length=3, preset="quick")
    with warnings.catch_warnings(record=True, action="always") as caught:
        first = next(results)
    assert "unknown_character" in [notice.kind for notice in first.notices]
    assert any(str(each.message).endswith("character on lines 1, 2") for each in caught)


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
def test_a_file_saves_the_notices_that_translate_gives(tiny, tmp_path):
    lines, options = ["the cat sat", "", "the ☃"], {"protect": False, "max_length": 3}
    (tmp_path / "input").write_text("\n".join(lines), "utf-8")
    tiny.translate_file(tmp_path / "input", tmp_path / "out", nbest_out=tmp_path / "l", **options)
    results = tiny.translate(lines, **options)
    assert [bool(result.notices) for result in results] == [True, False, True]
    saved = jd.NBest.load(tmp_path / "l")
    assert [segment.notices_of_winner for segment in saved] == [r.notices for r in results]


def test_after_rescoring_the_notices_are_those_of_the_new_winner():
    about_source, about_text = jd.Notice("unknown_character", "a"), jd.Notice("cut_off", "b")
    hypotheses = jd.Hypothesis("x", -2.0, 1), jd.Hypothesis("x y z", -3.0, 3, notices=(about_text,))
    nbest = jd.NBest([jd.Segment(id=0, hypotheses=hypotheses, notices=(about_source,))])
    assert nbest.rescore("raw")[0].notices_of_winner == (about_source,)
    assert nbest.rescore("length-norm")[0].notices_of_winner == (about_source, about_text)


def test_a_search_that_returns_a_copy_says_so_and_names_the_cure(tiny):
    source = "the cat sat on the mat"
    options = {"target_prefix": source, "max_length": len(tiny.token_ids(source)) + 1}
    with pytest.warns(jd.JaxdebiasWarning, match="on line 2. .* copies of the source.*'guard raw'"):
        tiny.search(["", source], beam_size=4, **options)
