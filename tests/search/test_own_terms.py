"""Search terms as researchers write them, with the public interface alone."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxdebias as jd
from benchmarks.speed.own_ideas import Coverage
from jaxdebias.search import shortlists
from tests.support import searches as s

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
SOURCES = ["The house is small.", "OK then"]
OPTIONS = {"beam_size": 4, "max_length": 8}


class Repeats(jd.SearchTerm):
    """Counts the tokens that repeat the one before."""

    def start(self, step):
        return jnp.full(step.log_prob.shape, -1)

    def after_token(self, last, token, step):
        return token, token == last


class Favourite(jd.SearchTerm):
    tokens: jnp.ndarray
    vocabulary: jnp.ndarray

    def for_tokens(self, state, step):
        return self.vocabulary[None, None] == self.tokens[step.sentence][:, None, None]


def test_coverage_as_a_term_gives_the_built_in_lists(tiny):
    ours = tiny.search(SOURCES, method="cs:alpha=0.2,beta=0.1", **OPTIONS)
    term = Coverage(weight=0.25, beta=0.1)
    theirs = tiny.search(SOURCES, method="add:coverage=0.25", terms=[term], **OPTIONS)
    for built_in, own in zip(ours, theirs, strict=True):
        assert [h.tokens for h in own.hypotheses] == [h.tokens for h in built_in.hypotheses]
        expected = [h.score / 0.8 for h in built_in.hypotheses]
        assert [h.score for h in own.hypotheses] == pytest.approx(expected, abs=1e-3)


def test_state_follows_the_beam_and_the_total_stays_as_a_feature(tiny):
    counts = {}
    for weight in (0.0, -50.0):
        lists = tiny.search(SOURCES, terms=[Repeats(weight=weight)], **OPTIONS)
        found = [h for segment in lists for h in segment.hypotheses]
        assert lists[0].search == ("raw term:repeats=-50" if weight else "raw")
        counts[weight] = [sum(map(int.__eq__, h.tokens, h.tokens[1:])) for h in found]
        assert [h.features["repeats"] for h in found] == counts[weight]
    assert sum(counts[-50.0]) == 0 < sum(counts[0.0])


def test_a_term_knows_its_sentence_and_leaves_the_log_probability_alone(tiny, saved):
    vocabulary = jnp.arange(saved("t5").model.config.vocab_size)
    term = Favourite(tokens=jnp.array([11, 12]), vocabulary=vocabulary, weight=50.0)
    lists = tiny.search(SOURCES, method="add:favourite=50", terms=[term], **OPTIONS)
    for token, segment in zip((11, 12), lists, strict=True):
        best = segment.hypotheses[0]
        assert best.features["favourite"] == list(best.tokens).count(token) >= 7
        assert best.log_prob < 0


class FavouriteOfLine(jd.SearchTerm):
    def prepare(self, sentences, source_length):
        return np.int32([11 + sentence.number for sentence in sentences])

    def for_tokens(self, state, step):
        token = jnp.arange(step.token_scores.shape[2])
        return token[None, None] == step.inputs[:, None, None]


def test_a_term_with_inputs_of_its_own_counts_in_the_fast_mode_too(tiny, monkeypatch):
    monkeypatch.setattr(shortlists, "SIZE", 8)
    monkeypatch.setattr(shortlists, "_COST", 0)
    term = FavouriteOfLine(weight=50.0, name="own")
    lists = tiny.search(SOURCES, method="add:own=50", terms=[term], fast=True, **OPTIONS)
    assert [segment.hypotheses[0].tokens for segment in lists] == [(11,) * 8, (12,) * 8]


def test_bad_terms(tiny):
    class Flat(jd.SearchTerm):
        def start(self, step):
            return jnp.zeros(3)

    with pytest.raises(jd.JaxdebiasError, match=r"flat: .*\[sentence, row\]"):
        tiny.search(SOURCES, terms=[Flat()], **OPTIONS)
    with pytest.raises(jd.JaxdebiasError, match="name"):
        tiny.search(SOURCES, terms=[Repeats(), Repeats()], **OPTIONS)


def test_a_samples_running_score_counts_a_term_once():
    class Toll(jd.SearchTerm):
        def after_token(self, state, token, step):
            return state, -jnp.ones_like(step.log_prob)

    class Surplus(jd.SearchTerm):
        def before_token(self, state, step):
            return state, step.score - step.log_prob + step.position[:, None]

    terms = [Toll(), Surplus(weight=0)]
    (segment,) = s.search(s.fast_cache(), s.SOURCES[:1], samples=4, min_length=3, terms=terms)
    for hypothesis in segment.hypotheses:
        assert hypothesis.features["toll"] == -hypothesis.length
        assert hypothesis.features["surplus"] == pytest.approx(0, abs=1e-3)
