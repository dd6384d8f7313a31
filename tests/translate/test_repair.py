import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.translate.options import Options
from jaxdebias.translate.repair import faults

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


def test_the_halves_get_shortlists_of_their_own_in_the_fast_mode(t5_small):
    result = t5_small.translate(MADE_UP, beam_size=24, fast=True)
    assert "déjeuner" in result.text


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


def test_a_shortfall_worked_out_on_paper():
    class Found:
        received = np.array([[1, 1, 1, 0, 0, 0.15, 0, 1, 1], [1.0] * 9])

    # The best third has a mean of 1, so 0.3 is enough, and the gap lacks 3.5 tokens.
    np.testing.assert_allclose(faults.shortfalls(Found), [1, 0], atol=1e-6)


def test_what_still_fails_is_named_once(t5_small):
    with pytest.warns(jd.JaxdebiasWarning, match="repair failed, on lines 1, 3$") as caught:
        t5_small.translate([MADE_UP, SOUND, MADE_UP], no_repeat_ngram_size=40)
    assert len(caught) == 1


def test_it_is_on_with_the_presets_but_quick_and_not_with_a_method_of_ones_own(tiny):
    calls = {}, {"preset": "best"}, {"beam_size": 8}, {"preset": "quick"}, {"method": "s-hsr"}
    assert ["repair:True" in tiny.signature(**each) for each in calls] == [1, 1, 1, 0, 0]
    with pytest.raises(jd.JaxdebiasError, match="repair belongs to beam search"):
        tiny.translate("a", samples=2, repair=True)
