import json
import os
import subprocess
import sys
import unicodedata

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.search import shortlists
from jaxdebias.text.lines import Line
from jaxdebias.translate.steps.prepare import Preparer
from jaxdebias.translate.steps.protect import ProtectingPreparer
from tests.support.checkpoints import CORPUS
from tests.support.marks import slow

pytestmark = pytest.mark.filterwarnings("ignore:unknown tokens", "ignore:the length limit")
QUICK = {"beam_size": 4, "max_length": 10, "batch_size": 1}
SHORT = "Gate 12 is closed."


def test_the_readme_example(t5_small):
    assert t5_small.translate("The house is small.", beam_size=4).text == "La maison est petite."


def test_every_sentence_of_a_line_comes_out(t5_small):
    line = "Good morning. Gate 12 is closed. Bus 47 leaves soon."
    text = t5_small.translate(line, beam_size=4, batch_size=1).text
    assert all(word in text for word in ("Bonjour", "12", "47"))


def test_lines_without_a_sentence_stay_bounded(t5_small):
    lines = ["HOME NEWS SPORT LOGIN", "......", "https://example.org/a", "1984"]
    for line, result in zip(
        lines, t5_small.translate(lines, beam_size=4, batch_size=1), strict=True
    ):
        assert 0 < len(result.text) <= 4 * len(line)


def test_a_result_does_not_depend_on_its_batch(tiny):
    alone = tiny.search(SHORT, method="cs", **QUICK)[0]
    crowd = [CORPUS[3], "OK", SHORT, CORPUS[0], "", CORPUS[1], CORPUS[2], CORPUS[4]]
    beside = tiny.search(crowd, method="cs", **QUICK | {"batch_size": 2})[2]
    for a, b in zip(alone.hypotheses, beside.hypotheses, strict=True):
        assert a.tokens == b.tokens
        np.testing.assert_allclose([a.score, *a.coverage], [b.score, *b.coverage], atol=1e-4)


@pytest.mark.parametrize(
    ("family", "method", "choice"),
    [
        ("t5", "raw", {}),
        ("t5", "cs:layer=0,head=2", {"layer": 0, "head": 2}),
        ("nllb", "ln+cs", {}),
    ],
)
def test_forced_scoring_gives_the_searchs_figures(saved, family, method, choice):
    translator = jd.Translator.from_pretrained(saved(family).folder)
    languages = {"source_lang": "en", "target_lang": "fr"}
    nbest = translator.search([SHORT, "", "OK"], method=method, **languages, **QUICK)
    scored = translator.score_nbest(nbest, **languages, **choice)
    assert any(h.cut_off for segment in nbest for h in segment.hypotheses)
    for before, after in zip(nbest, scored, strict=True):
        assert before.source_length == after.source_length
        for a, b in zip(before.hypotheses, after.hypotheses, strict=True):
            assert (a.tokens, a.cut_off) == (b.tokens, b.cut_off)
            assert b.log_prob == pytest.approx(a.log_prob, abs=1e-3)
            np.testing.assert_allclose(a.coverage, b.coverage, atol=1e-4)


def test_forced_scores_and_attention_equal_transformers(tiny, saved):
    import torch
    import transformers

    folder, _, tokenizer = saved("t5")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, attn_implementation="eager")
    prefix, target = "translate English to French:", "La maison est petite"
    inputs = tokenizer(f"{prefix} {SHORT}", text_target=target, return_tensors="pt")
    with torch.no_grad():
        output = model(**inputs, output_attentions=True)
    (scored,) = tiny.score(SHORT, target)
    expected = output.logits[0].log_softmax(-1).gather(1, inputs["labels"].T)[:, 0]
    np.testing.assert_allclose(scored.token_log_probs, expected, atol=1e-4)
    attention = output.cross_attentions[-1][0].mean(0)[:, len(tokenizer.tokenize(prefix)) : -1]
    np.testing.assert_allclose(scored.attention, attention, atol=1e-5)
    assert [source for source, _ in scored.alignment] == attention.argmax(1).tolist()
    assert list(scored.source_pieces) == tokenizer.tokenize(SHORT)


def test_reranking_by_another_attention_map_points_to_score(tiny):
    nbest = tiny.search(SHORT, **QUICK)
    assert nbest.rescore("cp:layer=-1").best_texts() == nbest.rescore("cp:layer=1").best_texts()
    with pytest.raises(jd.JaxdebiasError, match="jaxdebias score"):
        nbest.rescore("cp:layer=0")
    with pytest.raises(jd.JaxdebiasError, match="layer must be a whole number from -2 to 1"):
        tiny.search(SHORT, method="cs:layer=2")


def test_blank_lines_stay_blank_and_accents_compose(tiny):
    lines = ["café", "", " \t", unicodedata.normalize("NFD", "café")]
    results = tiny.translate(lines, method="raw", **QUICK)
    assert results[0] == results[3]
    assert results[1] == results[2] == jd.Translation("", 0.0, 0.0, False)
    assert tiny.translate([], **QUICK) == []


def test_alternatives_and_details_of_a_split_line(tiny):
    line = f"Good morning. {SHORT}"
    result = tiny.translate(line, method="raw", n_best=3, details=True, **QUICK)
    first, second = (part.hypotheses for part in tiny.search(line, split=True, **QUICK))
    sums = sorted((a.log_prob + b.log_prob for a in first for b in second), reverse=True)
    assert [t.log_prob for t in (result, *result.alternatives)] == pytest.approx(sums[:3])
    assert [part.tokens for part in result.details] == [first[0].tokens, second[0].tokens]
    assert len(tiny.search(line, **QUICK)) == 1


@pytest.mark.parametrize("word", ["the garden, ", "garden ", "g"])
def test_a_very_long_line_is_split_and_loses_nothing(tiny, word):
    line = (word * (4000 // len(word))).strip()
    with pytest.warns(jd.JaxdebiasWarning, match="line 2 has a sentence of over 200 tokens"):
        parts = ProtectingPreparer(tiny._direction(None, None), split=True)([Line(1, line)])
    assert "".join(part.segment.source for part in parts).replace(" ", "") == line.replace(" ", "")
    # This tokenizer spells letter by letter, so a sentence of ordinary size may have more tokens.
    assert all(len(part.span) <= 200 or len(part.segment.source) <= 700 for part in parts)


def test_an_overlong_line_that_may_not_be_split_is_an_error(tiny):
    with pytest.raises(jd.JaxdebiasError, match=r"line 2 has [\d,]+ tokens"):
        tiny.search(["OK", "garden " * 3000])


def test_a_model_without_languages_never_splits(saved):
    direction = jd.Translator.from_pretrained(saved("t5").folder)._direction(None, None)
    assert len(Preparer(direction, split=True)([Line(0, CORPUS[1])])) == 1


def test_unknown_tokens_are_reported_once_with_their_line(tiny):
    with pytest.warns(jd.JaxdebiasWarning, match="unknown tokens: .* on line 2") as caught:
        tiny.search(["OK", "a {a} < 5"], **QUICK)
    assert len(caught) == 1


def test_a_target_prefix_begins_every_hypothesis(tiny):
    prefix = tuple(tiny.token_ids("La"))
    forced, free = tiny.search([SHORT, SHORT], target_prefix=["La", ""], **QUICK)
    assert all(h.tokens[: len(prefix)] == prefix for h in forced.hypotheses)
    assert free.hypotheses == tiny.search(SHORT, **QUICK)[0].hypotheses
    with pytest.raises(jd.JaxdebiasError, match="leaves no room"):
        tiny.search(SHORT, target_prefix=CORPUS[4], **QUICK)


@pytest.mark.parametrize("control", [{}, {"no_repeat_ngram_size": 1}])
def test_the_fast_mode_renormalises_over_each_sentences_own_shortlist(saved, monkeypatch, control):
    monkeypatch.setattr(shortlists, "SIZE", 192)
    monkeypatch.setattr(shortlists, "_COST", 0)
    translator = jd.Translator.from_pretrained(
        saved("nllb").folder, source_lang="en", target_lang="fr"
    )
    fast = translator.search([SHORT, "OK"], fast=True, **control, **QUICK)
    assert all(segment.approximate for segment in fast)
    assert fast[0] == translator.search(SHORT, fast=True, **control, **QUICK)[0]
    exact = translator.search([SHORT, "OK"], **control, **QUICK)
    for segment, scored, wanted in zip(fast, translator.score_nbest(fast), exact, strict=True):
        assert not wanted.approximate
        assert {h.tokens for h in segment.hypotheses} & {h.tokens for h in wanted.hypotheses}
        for claimed, true in zip(segment.hypotheses, scored.hypotheses, strict=True):
            assert 0 < claimed.log_prob - true.log_prob < 0.5 * claimed.length


def test_the_fast_mode_skips_a_shortlist_that_would_not_pay(t5_small):
    fast, exact = (t5_small.search(SHORT, beam_size=4, fast=fast)[0] for fast in (True, False))
    assert fast.hypotheses == exact.hypotheses


def test_bfloat16_stays_close_to_float32(saved, tiny):
    folder = saved("t5").folder
    half = jd.Translator.from_pretrained(
        folder, source_lang="en", target_lang="fr", dtype="bfloat16"
    )
    nbest = half.search(SHORT, **QUICK)
    for rough, exact in zip(
        nbest[0].hypotheses, tiny.score_nbest(nbest)[0].hypotheses, strict=True
    ):
        assert 0 < abs(rough.log_prob - exact.log_prob) < 0.01 * abs(exact.log_prob)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([b"bytes"], "line 1 must be a string"),
        (["", "x" * 10**7], "line 2 is over the limit"),
        (None, "give a string for one line or a list of them, not None"),
    ],
)
def test_bad_lines(tiny, lines, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        tiny.translate(lines)


@slow
def test_the_optimised_compiler_finds_the_same_lists(t5_small):
    """The other tests switch XLA's optimisations off, and users do not."""
    script = (
        "import jaxdebias as jd\n"
        "translator = jd.Translator.from_pretrained('google-t5/t5-small', target_lang='fr')\n"
        f"translator.search({CORPUS[:2]}, beam_size=4, method='guard cs s-hsr').save('-')"
    )
    plain = {key: value for key, value in os.environ.items() if key != "XLA_FLAGS"}
    output = subprocess.run(
        [sys.executable, "-c", script], env=plain, capture_output=True, check=True
    )
    ours = t5_small.search(CORPUS[:2], beam_size=4, method="guard cs s-hsr")
    for segment, record in zip(ours, map(json.loads, output.stdout.splitlines()), strict=True):
        assert {h["text"]: h["log_prob"] for h in record["hypotheses"]} == pytest.approx(
            {h.text: h.log_prob for h in segment.hypotheses}, abs=1e-4
        )
