import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.hub import locate
from jaxdebias.search.requests import Found, Request
from jaxdebias.tokenization.reply_vocabulary import ReplyVocabulary
from jaxdebias.translate.options import Options
from jaxdebias.translate.repair import faults, halves

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
MADE_UP = "lovely room cold breakfast parking costs extra"
SOUND = "The house is small."


def test_a_made_up_translation_is_replaced_and_a_sound_one_is_left_alone(t5_small):
    plain = t5_small.translate([MADE_UP, SOUND], repair=False)
    mended, sound = t5_small.translate([MADE_UP, SOUND])
    assert "déjeuner" not in plain[0].text
    assert "déjeuner" in mended.text
    assert sound == plain[1]
    assert mended.text == t5_small.translate(MADE_UP).text


def test_a_second_try_gets_a_shortlist_of_its_own_in_the_fast_mode(t5_small):
    fast, exact = (t5_small.translate(MADE_UP, beam_size=24, fast=each) for each in (True, False))
    assert "repaired" in [notice.kind for notice in fast.notices]
    assert fast.text == exact.text


def test_a_mended_list_is_whole(t5_small, tmp_path):
    marked = MADE_UP.replace("parking", "<b>parking</b>")
    options = {"preset": "default", "repair": True, "protect": True}
    (segment,) = nbest = t5_small.search(marked, **options)
    for each in segment.hypotheses:
        assert each.text.count("<b>") == each.text.count("</b>") == 1
        assert (len(each.coverage), each.tokens.count(1)) == (segment.source_length, 1)
    nbest.save(tmp_path / "lists")
    assert jd.NBest.load(tmp_path / "lists").rescore().best_texts() == nbest.best_texts()


def test_the_search_sums_the_alignment_that_it_could_keep(tiny):
    pipeline = tiny._pipeline(Options(max_length=9))
    parts = [
        p._replace(needs_alignment=True) for p in pipeline.prepare(pipeline.lines("the cat sat"))
    ]
    ((found,),) = ([each.found for each in group.values()] for group in pipeline.search(parts))
    summed = (found.alignment * found.written[..., None]).sum(axis=1)
    np.testing.assert_allclose(found.received, summed, atol=1e-5)


def test_a_shortfall_worked_out_on_paper(t5_small):
    tokenizer, profile = t5_small._checkpoint.tokenizer, t5_small.profile
    tokens = tokenizer.source.encode("very good food with some of their best wine")

    class Found:
        request = Request(tokens, range(9), 0, max_length=50)
        received = np.array([[1, 1, 1, 0, 0, 0, 0.225, 1, 1], [1.0] * 9])
        lengths, log_probs = np.array([9, 9]), np.zeros(2)

    # The best third has a mean of 1, so 0.3 is enough. `of` counts half, and `their` lacks a
    # quarter, so the gap lacks 2.75 tokens.
    severity = faults.FaultDetector(tokenizer, False, profile).severity(Found)
    np.testing.assert_allclose(severity, [2.75 / profile.least_omission, 0], atol=1e-6)


def test_what_still_fails_is_named_once(t5_small):
    with warnings.catch_warnings(record=True, action="always") as caught:
        first, sound, _ = t5_small.translate([MADE_UP, SOUND, MADE_UP], no_repeat_ngram_size=40)
    assert sum(str(each.message).endswith("repair failed, on lines 1, 3") for each in caught) == 1
    assert ("hallucination" in [notice.kind for notice in first.notices], sound.notices) == (1, ())


def test_it_neither_invents_nor_warns_of_a_right_translation(t5_small):
    idioms = "As a matter of fact, it goes without saying that the plan has failed."
    rude, right = t5_small.translate(["The waiter was rude.", idioms], target_lang="de")
    assert rude.text == "Der Kellner war unhöflich."
    assert [notice.kind for notice in rude.notices] == ["repaired"]
    assert right.notices == ()


def test_an_unsure_second_try_keeps_the_warning(t5_small):
    result = t5_small.translate("The staff was rude", target_lang="de")
    assert result.text.startswith("Das Personal war")
    assert [notice.kind for notice in result.notices] == ["repaired", "hallucination"]


def test_it_is_on_with_the_presets_but_quick_and_not_with_a_method_of_ones_own(tiny):
    calls = {}, {"preset": "best"}, {"beam_size": 8}, {"preset": "quick"}, {"method": "s-hsr"}
    assert ["repair:True" in tiny.signature(**each) for each in calls] == [1, 1, 1, 0, 0]
    with pytest.raises(jd.JaxdebiasError, match="repair belongs to beam search"):
        tiny.translate("a", samples=2, repair=True)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (("Il pleut", "je reste"), "Il pleut je reste"),
        (("ঘর", "ঠিক"), "ঘর ঠিক"),
        (("下雨", "了"), "下雨了"),
    ],
)
def test_the_halves_of_a_chat_reply_are_joined_as_their_script_does(texts, expected):
    """A reply's first token has no space, and this tokenizer joins a space to a line break."""
    description = locate("HuggingFaceTB/SmolLM2-135M-Instruct", None).file("tokenizer.json")
    target = ReplyVocabulary(description.read_text("utf-8"), spaced=False, one_line=False)
    request = Request([5], range(1), 0, max_length=20)

    def found(text):
        tokens, fields = np.array([[*target.encode(text), 2]]), dict.fromkeys(Found._fields)
        lengths, log_probs = np.array([tokens.size]), np.zeros(1)
        return Found(**fields)._replace(
            request=request, tokens=tokens, lengths=lengths, log_probs=log_probs, features={}
        )

    whole = halves.joined(request, *map(found, texts), SimpleNamespace(target=target, eos=(2,)))
    assert target.decode(whole.tokens_of(0)) == expected
