"""Marian's own files, against its arithmetic in NumPy."""

import shutil

import numpy as np
import pytest
import yaml

import jaxdebias as jd
from tests.support import marian
from tests.support.checkpoints import CORPUS

SOURCES = ["The house is small.", "Good morning. Gate 12 is closed.", "OK"]
UNTIED = marian.PRE_NORM | {"tied-embeddings": False, "transformer-ffn-activation": "gelu"}


def load(folder, **more):
    return jd.Translator.from_pretrained(folder, **more)


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("intgemm8", {}),
        ("npz", {"settings": {"transformer-ffn-activation": "swish"}}),
        ("float32", {"settings": marian.STUDENT | UNTIED, "separate": True}),
    ],
    ids=["student", "self-attention", "two-vocabularies"],
)
def test_the_search_and_forced_scoring_give_marians_log_probabilities(tmp_path, form, options):
    settings, arrays = marian.save(tmp_path, form, **options)
    translator = load(tmp_path)
    pieces = marian.pieces(tmp_path, "srcvocab.enfr.spm" if "separate" in options else "vocab.spm")
    lists = translator.search(SOURCES, beam_size=4, max_length=12)
    for segment, scored in zip(lists, translator.score_nbest(lists), strict=True):
        for found, forced in zip(segment.hypotheses, scored.hypotheses, strict=True):
            source, target = [*pieces.encode(segment.source), 0], list(found.tokens)
            steps = marian.log_probs(settings, arrays, source, target)
            expected = steps[range(len(target)), target].sum()
            assert found.log_prob == pytest.approx(expected, abs=1e-3)
            assert forced.log_prob == pytest.approx(expected, abs=1e-3)


def test_every_form_of_the_files_gives_one_model(tmp_path):
    scores = []
    for form, zipped in [("npz", False), ("npz", True), ("float32", False), ("intgemm8", True)]:
        marian.save(folder := tmp_path / f"{form}-{zipped}", form, zipped=zipped)
        scores.append(load(folder).score(SOURCES[0], CORPUS[-1])[0].log_prob)
    assert len(set(scores)) == 1


def test_a_table_may_number_the_pieces_as_in_opus_mt(tmp_path):
    marian.save(tmp_path, shortlist=False)
    expected, pieces = load(tmp_path).score(SOURCES[0], CORPUS[-1])[0], marian.pieces(tmp_path)
    table = {pieces.id_to_piece(token): token for token in range(70)}
    (tmp_path / "opus.vocab.yml").write_text(yaml.safe_dump(table, allow_unicode=True), "utf-8")
    shutil.copy(tmp_path / "vocab.spm", tmp_path / "source.spm")
    (tmp_path / "vocab.spm").rename(tmp_path / "target.spm")
    scored = load(tmp_path).score(SOURCES[0], CORPUS[-1])[0]
    assert (scored.tokens, scored.log_prob) == (expected.tokens, expected.log_prob)


def test_the_model_is_known_to_translate_and_its_name_gives_the_languages(tmp_path):
    marian.save(tmp_path / "named", "intgemm8")
    marian.save(tmp_path / "plain", "npz")
    assert "|from:en|to:fr|" in load(tmp_path / "named").signature()
    assert {"protect:True", "repair:True"} < {*load(tmp_path / "plain").signature().split("|")}
    with pytest.raises(jd.JaxdebiasError, match="source language 'fr'"):
        load(tmp_path / "named", source_lang="fr", target_lang="en")


def test_among_several_models_one_must_be_named(tmp_path):
    marian.save(tmp_path)
    shutil.copy(tmp_path / "model.npz", tmp_path / "model.npz.best-bleu.npz")
    (tmp_path / "model.npz.optimizer.npz").touch()
    with pytest.raises(jd.JaxdebiasError, match=r"model.npz, model.npz.best-bleu.npz\. Give one"):
        load(tmp_path)
    by_path = load(tmp_path / "model.npz").signature()
    (tmp_path / "decoder.yml").write_text("models: [/elsewhere/model.npz.best-bleu.npz]")
    assert load(tmp_path).signature() == by_path


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("form", "name"),
    [("npz", "model*"), ("intgemm8", "model*"), ("npz", "lex*"), ("npz", "vocab*")],
)
def test_a_truncated_file_is_named(tmp_path, form, name, zipped):
    marian.save(tmp_path, form, zipped=zipped)
    (path,) = tmp_path.glob(name)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(jd.JaxdebiasError, match=f"{path.name} is damaged or truncated"):
        load(tmp_path)


@pytest.mark.parametrize(
    "setting",
    [
        {"type": "s2s"},
        {"lemma-dim-emb": 8},
        {"transformer-decoder-autoreg": "average-attention"},
        {"dec-cell": "gru"},
        {"transformer-postprocess": "dhn"},
        {"transformer-tied-layers": [1, 1]},
    ],
)
def test_a_setting_that_we_lack_is_named(tmp_path, setting):
    marian.save(tmp_path, settings=marian.STUDENT | setting)
    with pytest.raises(jd.JaxdebiasError, match=f"cannot run: .*{next(iter(setting))}: "):
        load(tmp_path)


def test_another_models_vocabulary_is_refused(tmp_path):
    marian.save(tmp_path, separate=True)
    shutil.copy(tmp_path / "srcvocab.enfr.spm", tmp_path / "trgvocab.enfr.spm")
    with pytest.raises(jd.JaxdebiasError, match=r"trgvocab.* it has 70 pieces, .* has 66"):
        load(tmp_path)


def test_a_student_is_fine_tuned_into_marians_files(tmp_path):
    settings, _ = marian.save(tmp_path / "start", "intgemm8")
    text = {"sources": CORPUS[:4], "targets": CORPUS[1:]}
    trained = jd.train(
        *text.values(),
        **{f"valid_{side}": lines for side, lines in text.items()},
        output=tmp_path / "tuned",
        init=tmp_path / "start",
        max_steps=4,
        learning_rate=0.01,
        warmup_steps=1,
        batch_tokens=256,
    )
    before, after = (
        load(folder).score(*text.values()) for folder in (tmp_path / "start", trained.folder)
    )
    assert sum(s.log_prob for s in after) > sum(s.log_prob for s in before) + 20
    arrays = dict(np.load(trained.folder / "model.enfr.npz"))
    source, target = [*marian.pieces(trained.folder).encode(CORPUS[0]), 0], list(after[0].tokens)
    steps = marian.log_probs(settings, arrays, source, target)
    assert after[0].log_prob == pytest.approx(steps[range(len(target)), target].sum(), abs=1e-3)
    assert not list(trained.folder.glob("lex*"))


def test_a_shortlist_serves_only_its_own_model(tmp_path):
    marian.save(tmp_path, "float32")
    own = next(tmp_path.glob("model*"))
    reverse = shutil.copy(own, tmp_path / "model.fren.bin")
    assert load(own)._checkpoint.tokenizer.shortlist
    assert load(reverse)._checkpoint.tokenizer.shortlist is None
    assert load(own, ensemble=[own])._checkpoint.tokenizer.shortlist is None


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
@pytest.mark.parametrize("search", [{"samples": 4}, {"exact": True, "beam_size": 8}])
def test_samples_and_exact_search_follow_an_ssru(tmp_path, search):
    settings, arrays = marian.save(tmp_path)
    (segment,) = load(tmp_path).search(SOURCES[0], max_length=6, **search)
    source = [*marian.pieces(tmp_path).encode(SOURCES[0]), 0]
    assert segment.hypotheses
    for found in segment.hypotheses:
        steps = marian.log_probs(settings, arrays, source, target := list(found.tokens))
        assert found.log_prob == pytest.approx(steps[range(len(target)), target].sum(), abs=1e-3)
