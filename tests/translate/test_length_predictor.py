import json
import random

import numpy as np
import pytest

import jaxdebias as jd

pytestmark = pytest.mark.filterwarnings("ignore:unknown tokens")
QUICK = {"beam_size": 3, "max_length": 8, "batch_size": 2}


def pairs(count, seed):
    """One word has a translation four times as long as the other's."""
    rng = random.Random(seed)
    kinds = [(*rng.choice([("house", 1), ("garden", 4)]), rng.randint(2, 4)) for _ in range(count)]
    return [f"{word} " * n for word, _, n in kinds], ["La " * size * n for _, size, n in kinds]


@pytest.fixture(scope="module")
def predictor(tiny):
    return tiny.fit_length_predictor(*pairs(200, 0))


def test_it_beats_a_constant_ratio_on_new_text(tiny, predictor):
    sources, targets = pairs(20, 1)
    lengths = np.array([scored.length for scored in tiny.score(sources, targets)])
    nbest = tiny.search(sources, length_predictor=predictor, **QUICK)
    predicted = [segment.expected_length for segment in nbest]
    constant = [predictor.ratio * segment.source_length for segment in nbest]
    assert np.abs(lengths - predicted).mean() < 0.3 * np.abs(lengths - constant).mean()


def test_a_bounded_reward_stops_at_the_predicted_length(tiny, predictor, tmp_path):
    options = QUICK | {"method": "bounded-reward:gamma=0.5", "length_predictor": predictor}
    tiny.search("house house", **options).save(tmp_path / "lists")
    nbest = jd.NBest.load(tmp_path / "lists")
    (segment,) = nbest.rescore(nbest[0].method)
    assert segment == nbest[0]
    for h in segment.hypotheses:
        reward = 0.5 * min(h.length, segment.expected_length)
        assert h.score == pytest.approx(h.log_prob + reward, abs=1e-4)


def test_its_file_round_trips_and_a_later_version_is_refused(predictor, tmp_path):
    predictor.save(path := tmp_path / "length.json")
    assert jd.LengthPredictor.load(path) == predictor
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(jd.JaxdebiasError, match="version 2"):
        jd.LengthPredictor.load(path)


def test_it_serves_only_its_own_model_and_languages(saved, tiny, predictor):
    other = jd.Translator.from_pretrained(saved("m2m100").folder, source_lang="en")
    texts = ["house"] * 20
    french = other.fit_length_predictor(texts, texts, target_lang="fr")
    for language, foreign in (("fr", predictor), ("de", french)):
        with pytest.raises(jd.JaxdebiasError, match="another model or another pair"):
            other.translate("house", target_lang=language, length_predictor=foreign)
    with pytest.raises(jd.JaxdebiasError, match="needs --length-predictor"):
        tiny.translate("house", method="bp-norm:predicted=true")
