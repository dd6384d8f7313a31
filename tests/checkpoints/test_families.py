"""Every family against `transformers`, on checkpoints that it creates and saves."""

import shutil

import jax
import numpy as np
import pytest
import torch

import jaxdebias as jd
from jaxdebias.checkpoints.load import load_checkpoint
from jaxdebias.models.transformer import Transformer
from jaxdebias.text.lines import Line
from jaxdebias.tokenization.vocabulary import (
    SentencePieceVocabulary,
    pieces_of,
    read_sentencepiece,
)
from jaxdebias.translate.steps.prepare import Preparer
from tests.support.checkpoints import CORPUS, FAMILIES

TEXTS = [CORPUS[0], "Why is the café closed?", "Bus 47 is très small."]


def reference_ids(family, tokenizer, text):
    lead = {"t5": "translate English to French: ", "marian-tagged": ">>fra<< "}.get(family, "")
    return tokenizer(lead + text)["input_ids"]


def framed(family, tokenizer, text):
    framing = tokenizer.framing(*FAMILIES[family][:2])
    return [*framing.before, *tokenizer.source.encode(text), *framing.after]


def generation_settings(family, model, tokenizer):
    target = FAMILIES[family][3]
    if "marian" in family:
        return {"suppress_tokens": [model.config.pad_token_id]}
    if target is None:
        return {}
    token = tokenizer.convert_tokens_to_ids(f"__{target}__" if family == "m2m100" else target)
    return {"decoder_start_token_id" if family == "mbart-25" else "forced_bos_token_id": token}


@pytest.mark.parametrize("family", FAMILIES)
def test_tokens_and_logits(family, saved):
    folder, reference, reference_tokenizer = saved(family)
    _, model, tokenizer, *_ = load_checkpoint(folder)
    for text in TEXTS:
        assert framed(family, tokenizer, text) == reference_ids(family, reference_tokenizer, text)
        assert tokenizer.target.decode(tokenizer.target.encode(text)) == text

    rng = np.random.default_rng(0)
    source, target = rng.integers(4, 60, (2, 40)), rng.integers(4, 60, (2, 37))
    mask = np.arange(40) < np.array([[40], [9]])
    with torch.no_grad():
        expected = reference(
            input_ids=torch.tensor(source),
            attention_mask=torch.tensor(mask).long(),
            decoder_input_ids=torch.tensor(target),
        ).logits.numpy()
    if "marian" in family:
        expected[..., reference.config.pad_token_id] = -np.inf
    logits, _ = jax.jit(Transformer.__call__)(model.network, source, mask, target)
    np.testing.assert_allclose(logits, expected, atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore:unknown tokens")
@pytest.mark.parametrize("family", FAMILIES)
def test_greedy_output_and_its_score(family, saved):
    folder, reference, tokenizer = saved(family)
    source_lang, target_lang, *_ = FAMILIES[family]
    translator = jd.Translator.from_pretrained(
        folder, source_lang=source_lang, target_lang=target_lang
    )
    text = TEXTS[2]
    expected = reference.generate(
        torch.tensor([reference_ids(family, tokenizer, text)]),
        max_new_tokens=12,
        use_cache=False,
        output_scores=True,
        return_dict_in_generate=True,
        **generation_settings(family, reference, tokenizer),
    )
    (found,) = translator.search(text, beam_size=1, max_length=12)[0].hypotheses
    assert list(found.tokens) == expected.sequences[0, 1:].tolist()
    steps = zip(expected.scores, found.tokens, strict=True)
    log_prob = sum(scores[0].log_softmax(-1)[token].item() for scores, token in steps)
    assert found.log_prob == pytest.approx(log_prob, abs=1e-3)


@pytest.mark.parametrize("family", ["t5", "bart", "mbart-25", "mbart-50", "nllb"])
def test_a_folder_without_tokenizer_json_gives_the_same_ids(family, saved, tmp_path):
    folder = shutil.copytree(saved(family).folder, tmp_path / "older")
    (folder / "tokenizer.json").unlink()
    tokenizer = load_checkpoint(folder).tokenizer
    for text in TEXTS:
        assert framed(family, tokenizer, text) == reference_ids(
            family, saved(family).tokenizer, text
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_typed_special_tokens_stay_text(family, saved):
    vocabulary = load_checkpoint(saved(family).folder).tokenizer.source
    controls = {token for name, token in vocabulary.specials.items() if name != "<unk>"}
    assert not controls & set(vocabulary.encode(" ".join(vocabulary.specials) + " a</s>b"))


def test_marian_takes_a_tag_from_the_line_for_all_its_sentences(saved):
    direction = jd.Translator.from_pretrained(saved("marian-tagged").folder)._direction(None, None)

    def cut(text):
        return Preparer(direction, split=True)([Line(0, text)])

    tag = direction.tokenizer.source.specials[">>por<<"]
    assert [piece.tokens[0] for piece in cut(">>por<< Good morning. Gate 12 is closed.")] == [
        tag
    ] * 2
    with pytest.raises(jd.JaxdebiasError, match="line 1 needs a target language"):
        cut("Good morning.")


@pytest.mark.parametrize(
    ("code", "own"),
    [
        ("fr", "fra_Latn"),
        ("pt-BR", "por_Latn"),
        ("ar", "arb_Arab"),
        ("zh-TW", "zho_Hant"),
        ("no", "nob_Latn"),
        ("af", "afr_Latn"),
        ("DE", "deu_Latn"),
        ("ary_Arab", "ary_Arab"),
    ],
)
def test_plain_language_codes(saved, code, own):
    assert load_checkpoint(saved("nllb").folder).tokenizer.framing("en", code).target_lang == own


@pytest.mark.parametrize(
    ("family", "source", "target", "message"),
    [
        ("nllb", "en", "fra_Ltn", "Did you mean fra_Latn"),
        ("nllb", None, "fr", "needs a source language"),
        ("mbart-25", "en", "af", "unknown target language 'af'"),
        ("t5", "en", "frr", "Did you mean fr"),
        ("marian", "de", "fr", "unknown source language 'de'"),
        ("bart", "en", "fr", "has no languages"),
        ("mt5", "en", "fr", "names no translation tasks"),
    ],
)
def test_wrong_languages(saved, family, source, target, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        load_checkpoint(saved(family).folder).tokenizer.framing(source, target)


def test_a_tag_on_the_line_is_kept_for_forced_scoring(saved, tmp_path):
    translator = jd.Translator.from_pretrained(saved("marian-tagged").folder, target_lang="fr")
    translator.search(">>por<< Good morning.", beam_size=2, max_length=5).save(tmp_path / "lists")
    found = jd.NBest.load(tmp_path / "lists")
    pairs = zip(found[0].hypotheses, translator.score_nbest(found)[0].hypotheses, strict=True)
    assert all(ours.log_prob == pytest.approx(again.log_prob, abs=1e-4) for ours, again in pairs)


def test_typographic_marks_that_the_vocabulary_lacks_become_plain_ones(saved):
    processor = read_sentencepiece(saved("t5").folder / "spiece.model")
    pieces = [*pieces_of(processor), "'", '"']
    vocabulary = SentencePieceVocabulary(processor, {piece: i for i, piece in enumerate(pieces)})
    assert vocabulary.encode("“Gate” l’a") == vocabulary.encode('"Gate" l\'a')
    assert vocabulary.specials["<unk>"] not in vocabulary.encode("l’a")
