"""Options reach every entry point, and none switches another off."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import jaxdebias as jd
from jaxdebias.cli import main
from jaxdebias.translate.options import Options

pytestmark = pytest.mark.filterwarnings("ignore:unknown tokens", "ignore:the length limit")
QUICK = {"beam_size": 4, "method": "length-norm", "batch_size": 8}
SAMPLES = {"samples": 8, "epsilon": 0.02}


@pytest.mark.parametrize(
    "name", ["translate", "stream", "translate_file", "search", "warm_up", "signature"]
)
def test_help_shows_every_option(name):
    method = getattr(jd.Translator, name)
    for field in dataclasses.fields(Options):
        assert field.name in inspect.signature(method).parameters
        assert re.search(rf"(?m)^    {field.name}: \S", method.__doc__)


@pytest.mark.parametrize(
    ("typo", "advice"),
    [
        ("beam", "Did you mean beam_size"),
        ("methd", "Did you mean method"),
        ("length_penalty", 'Here it is method="length-norm"'),
    ],
)
def test_an_unknown_keyword_names_the_right_one(tiny, typo, advice):
    with pytest.raises(TypeError, match=f"unknown keyword '{typo}'. {advice}"):
        tiny.translate("OK", **{typo: 1})


def test_the_signature_holds_each_option_that_shapes_the_result(tiny):
    changes = [{}, {"required": ["a"]}, {"forbidden": ["a"]}, {"target_prefix": "a"}]
    changes += [{"required": [[word]] * 100} for word in "ab"]
    assert len({tiny.signature(**change) for change in changes}) == len(changes)
    assert tiny.signature(batch_size=2, details=True) == tiny.signature()


def test_a_required_phrase_goes_to_the_sentence_that_it_suits(t5_small):
    line = "The dog is barking. The house is small. It is raining."
    (result,) = t5_small.search(line, required=["minuscule", "chiot"], split=True, **QUICK).lines()
    first, second, third = (part.hypotheses[0].text for part in result)
    assert ("chiot" in first, "minuscule" in second) == (True, True)
    assert third == t5_small.translate("It is raining.", **QUICK).text


def test_every_entry_point_takes_phrases(t5_small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jd.Translator, "from_pretrained", lambda *_, **__: t5_small)
    lines, options = ["The house is small."] * 2, {"forbidden": ["maison"], **QUICK}
    Path("in").write_text("\n".join(lines))
    each = {"required": [["minuscule"], []], **options}
    expected = [result.text for result in t5_small.translate(lines, **each)]
    assert [("minuscule" in text, "maison" in text) for text in expected] == [(1, 0), (0, 0)]

    assert [result.text for result in t5_small.stream(lines, window=1, **each)] == expected
    t5_small.translate_file("in", "out", **each)
    assert Path("out").read_text("utf-8").splitlines() == expected
    flags = "--beam 4 --method length-norm --batch-size 8 --required minuscule --forbidden maison"
    with pytest.raises(SystemExit, match="0"):
        main(f"translate --model t5 -i in -o out {flags}".split())
    assert Path("out").read_text("utf-8").splitlines() == [expected[0]] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [["a"]]}, "there are 1 lists of required phrases, and more lines"),
        ({"forbidden": [["a"]] * 3}, "there are 2 lines, and more lists of forbidden phrases"),
        ({"required": 5}, "required is a list of phrases"),
        ({"required": ["La maison"], "forbidden": ["la"]}, "forbidden, but required demands"),
        ({"target_prefix": "La", "forbidden": ["la"]}, "forbidden, but target_prefix demands"),
    ],
)
def test_phrases_that_cannot_be_meant(tiny, options, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        tiny.translate(["OK", "OK"], **options)


def test_n_best_leaves_the_beam_and_the_winner_alone(t5_small):
    line, options = "Why do wide beams prefer short output?", {"preset": "quick", "batch_size": 8}
    result = t5_small.translate(line, n_best=12, **options)
    assert dataclasses.replace(result, alternatives=()) == t5_small.translate(line, **options)
    assert len(result.alternatives) == 3


def test_a_preset_ranks_samples_and_their_alternatives_differ(t5_small):
    line = "The house is small."
    (drawn,) = t5_small.search(line, **SAMPLES)
    per_token = {h.text: h.log_prob / h.length for h in drawn.hypotheses}
    assert len(per_token) < len(drawn.hypotheses) == 8
    result = t5_small.translate(line, preset="quick", n_best=4, **SAMPLES)
    assert [(each.text, each.score) for each in (result, *result.alternatives)] == [
        (text, pytest.approx(per_token[text], abs=1e-5))
        for text in sorted(per_token, key=per_token.get, reverse=True)[:4]
    ]


@pytest.mark.parametrize("phrase", ["Êtes", "êtes"])
def test_mending_never_writes_a_forbidden_word(t5_small, phrase):
    result = t5_small.translate("Are you ready?", forbidden=[phrase], n_best=4, **QUICK)
    assert result.text
    for text in (each.text for each in (result, *result.alternatives)):
        assert not re.search("êtes|\ufffd", text, re.IGNORECASE)


def test_details_have_the_words_of_the_returned_text(t5_small):
    lines = ["Welcome back, {name}!", "Press the <b>green</b> button.", "Are you ready?"]
    results = t5_small.translate(lines, details=True, **QUICK)
    for line, result in zip(lines, results, strict=True):
        (scored,) = result.details
        assert "".join(scored.source_words) == line.replace(" ", "")
        assert "".join(scored.target_words) == result.text.replace(" ", "")
        assert (
            len(scored.word_confidences) == len(scored.word_alignment) == len(scored.target_words)
        )
    for (scored,), word in ((results[0].details, "{name}"), (results[1].details, "</b>")):
        place = scored.target_words.index(word)
        assert scored.word_alignment[place] == (scored.source_words.index(word), place)
    (named,), (mended,) = results[0].details, results[2].details
    assert 0 < named.word_confidences[named.target_words.index("{name}")] < 1
    assert (mended.target_words[0], mended.word_confidences[0] < 1) == ("Êtes", True)
