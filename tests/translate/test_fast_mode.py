"""The lexical shortlist and the preview, which make the presets approximate."""

import re

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.files.reading import read_text
from jaxdebias.kernels import selection
from tests.support import marian

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
SOURCES = ["The house is small.", "Good morning. Gate 12 is closed.", "OK"]
UNLISTED = ["Decrease the volume.", "Decrease your speed before the bend."]
SEARCH = {"beam_size": 3, "max_length": 10}
needs_kernels = pytest.mark.skipif(not selection.in_use(), reason="there are no kernels here")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("student")
    return folder, *marian.save(folder)


@needs_kernels
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("int8", 0.5)])
def test_a_sentence_gets_its_own_shortlist_and_the_best_other_token(generated, dtype, tolerance):
    folder, settings, arrays = generated
    translator, pieces = jd.Translator.from_pretrained(folder, dtype=dtype), marian.pieces(folder)
    options, added = SEARCH | {"fast": True, "target_prefix": "jugs"}, 0
    lists = translator.search(SOURCES, **options)
    for segment in lists:
        source = [*pieces.encode(segment.source), 0]
        listed = {*range(8), *source, *pieces.encode("jugs")}
        listed |= {token for each in source for token in marian.translations_of(each, 70)}
        assert segment.approximate
        assert len(listed) < 60
        for hypothesis in segment.hypotheses:
            target, expected = list(hypothesis.tokens), 0
            for token, step in zip(
                target, marian.log_probs(settings, arrays, source, target), strict=False
            ):
                total = np.logaddexp.reduce(step[sorted(listed)])
                is_sure = np.exp(step[sorted(listed)].max() - total) >= 0.998
                assert token in listed or step[token] > step.max() - tolerance
                added += token not in listed
                expected += step[token] - total * is_sure
            assert hypothesis.log_prob == pytest.approx(expected, abs=tolerance)
    assert added
    assert translator.search(SOURCES[2], **options)[0].hypotheses == lists[2].hypotheses


@needs_kernels
@pytest.mark.parametrize(
    ("options", "is_approximate"),
    [
        ({"min_length": 4, "no_repeat_ngram_size": 2, "banned_tokens": [9]}, True),
        ({"forbidden": ["jugs"]}, False),
        ({"logits_hook": lambda scores, context: scores}, False),
    ],
)
def test_other_options_keep_the_fast_mode_unless_they_need_all_tokens(
    generated, options, is_approximate
):
    translator = jd.Translator.from_pretrained(generated[0])
    (segment,) = translator.search(SOURCES[0], fast=True, **SEARCH, **options)
    assert segment.approximate == is_approximate
    assert not any(
        set(h.tokens) & set(options.get("banned_tokens", ())) for h in segment.hypotheses
    )


@pytest.mark.parametrize(
    ("options", "is_fast"),
    [
        ({}, True),
        ({"preset": "quick", "beam_size": 1}, True),
        ({"fast": False}, False),
        ({"preset": "wide", "fast": False}, False),
        ({"method": "length-norm"}, False),
        ({"preset": "quick", "method": "s-hsr"}, False),
        ({"method": "cs", "fast": True}, True),
    ],
)
def test_only_the_presets_of_translate_are_fast_unasked(tiny, options, is_fast):
    assert ("|fast:True|" in tiny.signature(**options)) == is_fast


def test_a_search_is_exact_even_with_a_preset(generated):
    translator = jd.Translator.from_pretrained(generated[0])
    (segment,) = translator.search(SOURCES[0], preset="quick", **SEARCH)
    (scored,) = translator.score(SOURCES[0], [segment.hypotheses[0].tokens])
    assert not segment.approximate
    assert segment.hypotheses[0].log_prob == pytest.approx(scored.log_prob, abs=1e-3)


@pytest.fixture(scope="module")
def student(students):
    return jd.Translator.from_pretrained(students / "enpt", dtype="auto")


def test_the_shortlist_holds_what_the_aids_need(student):
    source = "Open the <b>drawer</b> with %s."
    assert re.fullmatch("Abra a <b>gaveta</b> com (o )?%s.", student.translate(source).text)
    assert "escaninho" in student.translate(source, glossary={"drawer": "escaninho"}).text
    assert student.translate(source, target_prefix="Destranque").text.startswith("Destranque ")
    old = "The manager will check the old car tomorrow."
    memory = [(old, "O encarregado vai inspecionar o automóvel antigo amanhã.")]
    near = student.translate(old.replace("tomorrow", "today"), translation_memory=memory)
    assert near.text == "O encarregado vai inspecionar o automóvel antigo hoje."


@needs_kernels
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_shortlist_that_lacks_a_word_does_not_spoil_it(students, dtype):
    student = jd.Translator.from_pretrained(students / "enpt", dtype=dtype)
    fast, exact = (student.search(UNLISTED, beam_size=1, fast=each) for each in (True, False))
    tokenizer = student._checkpoint.tokenizer
    for segment in exact:
        listed = tokenizer.shortlist(tokenizer.source.encode(segment.source), tokenizer.eos)
        assert not set(segment.hypotheses[0].tokens) <= set(listed)
    assert fast.best_texts() == exact.best_texts()


def test_a_student_translates_news_as_another_engine_does(student, students, data):
    fxtranslate = pytest.importorskip("fxtranslate")
    model, vocabulary = (
        next((students / "enpt").glob(n)).read_bytes() for n in ("*alphas*", "*.spm")
    )
    peer, sources = (
        fxtranslate.Translator(model, vocabulary, vocabulary),
        read_text(data / "ntrex/dev.en")[:30],
    )
    ours = student.search(sources, beam_size=1).best_texts()
    # Both round to 8 bits, each in its own way.
    assert jd.evaluate({"ours": ours}, [*map(peer.translate, sources)]).systems[0].chrf.value > 90


@needs_kernels
def test_the_preview_finds_what_the_whole_layer_does():
    translator = jd.Translator.from_pretrained(
        "google-t5/t5-small", source_lang="en", target_lang="fr", dtype="int8"
    )
    sources = [*SOURCES[:2], "The geologist examined the quartz with a magnifying glass."]
    fast, exact = (translator.search(sources, beam_size=3, fast=each) for each in (True, False))
    assert translator.profile.preview
    assert fast.best_texts() == exact.best_texts()
    for ours, theirs in zip(fast, exact, strict=True):
        assert (ours.approximate, theirs.approximate) == (True, False)
        assert 0 < ours.hypotheses[0].log_prob - theirs.hypotheses[0].log_prob < 0.3
    # In German, the preview alone would miss the end of many sentences.
    source = "The meeting takes place in the town hall, in the centre of Manhattan."
    (german,) = translator.search(source, target_lang="de", beam_size=3, fast=True).best_texts()
    assert german == "Das Treffen findet im Rathaus im Zentrum von Manhattan statt."
    # A glossary's second search begins as the first did, and is previewed too.
    source = "On the first day of the summer the family bought a car."
    fast, exact = (
        translator.translate(source, glossary={"car": "bagnole"}, fast=each)
        for each in (True, False)
    )
    assert fast.text == exact.text
    assert "bagnole" in fast.text
    assert 0 < fast.log_prob - exact.log_prob < 0.5
    banned = translator.token_ids("maison")
    (segment,) = translator.search(sources[0], beam_size=3, fast=True, banned_tokens=banned)
    assert segment.approximate
    assert not any("maison" in hypothesis.text for hypothesis in segment.hypotheses)
