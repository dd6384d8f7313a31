"""What is found out about a model, and what a user may set in its place."""

import dataclasses
import json

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.checkpoints.native_marian.folder import MarianFolder
from jaxdebias.translate.options import Options
from jaxdebias.translate.profile import profiler
from tests.support import marian

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")


@pytest.fixture
def folder(tmp_path):
    marian.save(tmp_path, "float32")
    return tmp_path


def load(folder, **more):
    return jd.Translator.from_pretrained(folder, **more)


def test_words_are_aligned_where_their_order_changes(t5_small):
    (scored,) = t5_small.score(
        "She bought a red car yesterday", "Hier elle acheta une voiture rouge"
    )
    links = {scored.target_words[j]: scored.source_words[i] for i, j in scored.word_alignment}
    assert links == {
        "Hier": "yesterday",
        "elle": "She",
        "acheta": "bought",
        "une": "a",
        "voiture": "car",
        "rouge": "red",
    }


def test_the_search_aligns_as_forced_scoring_does(folder):
    translator = load(folder, profile={"alignment_heads": [(0, 1, 0), (1, 0, 1), (1, 1, 0)]})
    pipeline = translator._pipeline(Options(fast=False, max_length=9))
    (part,) = pipeline.parts(pipeline.lines("The <b>house</b> is small."))
    ((_, found),) = next(pipeline.search.engine.search(pipeline.search.requests([part])))
    for row in range(len(found.lengths)):
        (scored,) = translator.score("The house is small.", [found.tokens_of(row)])
        np.testing.assert_allclose(
            found.alignment[row, : scored.length], scored._aligned, atol=1e-5
        )


def test_only_the_model_on_which_coverage_was_tuned_gets_it(t5_small, tiny):
    assert (t5_small.profile.coverage_weight, tiny.profile.coverage_weight) == (0.5, 0)
    for preset in ("default", "wide"):
        assert " cs:alpha=0.5" in t5_small.signature(preset=preset)
        assert " cs:" not in tiny.signature(preset=preset)
    assert "method:cs:" in tiny.signature(method="cs")


def test_a_user_may_set_any_field_and_the_signature_gives_all_back(folder):
    translator = load(folder, profile={"coverage_weight": 0.25, "length_factor": 0.5})
    settings = dict(each.split(":", 1) for each in translator.signature().split("|"))
    assert " cs:alpha=0.25," in settings["method"]
    assert translator.profile.alignment_heads == load(folder).profile.alignment_heads
    assert load(folder, profile=json.loads(settings["profile"])).profile == translator.profile
    (segment,) = translator.search("OK", beam_size=1, banned_tokens=[0])
    assert segment.hypotheses[0].length == (3 * segment.source_length + 17) // 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"coverage": 1}, "Did you mean .*coverage_weight"),
        ({"coverage_weight": 2}, "<= 1.0.*coverage_weight"),
        ({"alignment_heads": [(2, 0, 0)]}, "a layer must be .* to 1, not 2"),
        ({"placeholder_style": "emoji"}, "placeholder_style"),
        ("fast", "profile is a dict"),
    ],
)
def test_a_wrong_field_is_named(folder, given, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        load(folder, profile=given)


def test_a_profile_is_kept_for_its_own_weights_only(folder, monkeypatch):
    first, probed = load(folder).profile, []
    monkeypatch.setattr(profiler, "probe", lambda *_: probed.append(1) or {})
    assert (load(folder).profile, probed) == (first, [])
    (path,) = folder.glob("model*")
    arrays = MarianFolder(folder)
    noise = np.random.default_rng().normal(size=(32, 32)).astype(np.float32)
    files = arrays.with_arrays({"encoder_l1_self_Wq": noise})
    path.unlink()
    (folder / "model.enfr.npz").write_bytes(files["model.enfr.npz"])
    # Where the probe can measure nothing, the fields take the values that do no harm.
    harmless = jd.Profile(alignment_heads=((0, 0, 1), (0, 1, 1)))
    by_tokenizer = {"length_factor": 1.0, "tokens_per_word": (1, 1)}
    assert dataclasses.replace(load(folder).profile, **by_tokenizer) == harmless
    assert probed == [1]
