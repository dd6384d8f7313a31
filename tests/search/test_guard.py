from collections import Counter
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.runtime import compilation
from jaxdebias.search.terms import guard
from jaxdebias.text.words import ngrams
from tests.support import searches as s

SOURCE = [2, 3, 4, 5, 6, 7, 8, 9, 1]
TRANSLATION = (*range(12, 20), 1)


def _keep_source(entry, tokens, mask):
    return tokens


def _not_copying(entry, source, steps):
    return jnp.zeros((), bool)


def _copy_or_translate(entry, source, copying, token, position):
    """Word `w` translates as `w + 10` or `w + 20`. A copy begins with the chance `entry`."""
    word = source[position]
    copying = jnp.where(position == 1, token < 10, copying)
    chance = jnp.where(position == 0, entry, jnp.where(copying, 0.99, 1e-4))
    words = jnp.array([word, word + 10, word + 20])
    shares = jnp.array([chance, 0.6 * (1 - chance), 0.4 * (1 - chance)])
    chances = jnp.where(word == 1, jnp.arange(30) == 1, jnp.zeros(30).at[words].set(shares))
    return jnp.log(chances + 1e-12), copying, None


def winner(entry, method, beam):
    model = jd.PlainModel(jnp.float32(entry), _keep_source, _not_copying, _copy_or_translate)
    (segment,) = s.search(model, [SOURCE], beam_size=beam, method=method)
    return segment.hypotheses[0]


def test_a_copy_that_only_a_wide_beam_finds_is_kept_out():
    assert winner(0.1, "raw", 1).tokens == TRANSLATION
    assert winner(0.1, "raw", 8).tokens == tuple(SOURCE)
    assert winner(0.1, "guard:search=false", 8).tokens == tuple(SOURCE)
    guarded = winner(0.1, "guard", 8)
    assert guarded.tokens == TRANSLATION
    assert guarded.log_prob == pytest.approx(np.log(0.9 * 0.6**8), abs=1e-2)


def test_a_model_that_means_to_copy_may():
    assert winner(0.7, "guard", 8).tokens == tuple(SOURCE)


def owed(path, greedy, text):
    """The copy penalty in plain Python, for a path and the greedy one of as many steps."""
    pairs = set(pairwise(text))
    share = sum(pair in pairs for pair in pairwise(greedy)) / max(len(greedy) - 1, 1)
    unexcused = pairs & set(pairwise(path)) - set(pairwise(greedy))
    return max(1 - 2 * share, 0) * max(len(unexcused) - guard.FREE_PAIRS, 0)


def step_of(tokens, position, source):
    rows, arrays = jnp.zeros(tokens.shape[:2]), map(jnp.array, (tokens, position, source))
    return jd.SearchStep(*arrays, jnp.array(source) > 0, None, rows, rows, None)


@pytest.mark.parametrize("seed", range(4))
def test_the_copy_penalty_equals_a_count_in_python(seed):
    rng, term = np.random.default_rng(seed), guard.CopyPenalty()
    text, rows = rng.integers(1, 7, 14), rng.integers(1, 7, (1, 30, 24))
    greedy = rng.integers(1, 9 + 3 * seed, 20)  # It ends early, and copies more or less.
    rows[0, -1] = [*greedy, -1, -1, -1, -1]
    source, before_token = np.pad(text, (1, 1))[None], jax.jit(term.before_token)
    state, paid = term.start(step_of(rows, [0], source)), 0
    for position in range(25):
        state, value = before_token(state, step_of(rows, [position], source))
        paid -= np.asarray(value)[0]
        expected = [owed(row[:position], greedy[:position], text) for row in rows[0]]
        np.testing.assert_allclose(paid[:-1], expected[:-1], atol=1e-5)
    assert paid.any()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("per_word", "pair", "phrase"), [((1, 1), 2, 6), ((3, 3), 4, 10)])
def test_the_loop_penalty_equals_a_count_in_python(seed, per_word, pair, phrase):
    rng, term = np.random.default_rng(seed), guard.LoopPenalty(tokens_per_word=per_word)
    source = np.stack([rng.integers(1, high, 12) for high in (9, 9, 3)])
    history = np.tile(rng.integers(0, 3, (3, 40, 2)), 12)  # Every row goes round in circles.
    position, token = np.array([0, 11, 20]), rng.integers(0, 3, (3, 40))
    step = step_of(history, position, source)
    paid = -np.asarray(term.after_token(term.start(step), jnp.array(token), step)[1])
    for slot, pick in np.ndindex(token.shape):
        row = [*history[slot, pick, : position[slot]], token[slot, pick]]
        allowed = max(2, *Counter(ngrams(source[slot], pair)).values())
        assert paid[slot, pick] == (ngrams(row, phrase).count(tuple(row[-phrase:])) > allowed)
    assert paid.any()


@pytest.mark.parametrize("beam", [1, 3])
def test_the_search_follows_the_greedy_path_and_pays_by_it(beam, monkeypatch):
    monkeypatch.setattr(guard, "FREE_PAIRS", 0)
    monkeypatch.setattr(compilation, "programs_folder", lambda: None)
    rng = np.random.default_rng(0)
    sources = [[*rng.integers(2, 6, rng.integers(3, 7)).tolist(), 1] for _ in range(40)]
    nbest = s.search(
        s.fast_cache(), sources, beam_size=beam, max_length=8, method="guard:loops=false"
    )
    for source, segment in zip(sources, nbest, strict=True):
        (greedy,), _ = s.numpy_beam_search(source, 1, 8)

        def penalised(path, greedy=greedy.tokens, text=source[:-1]):
            steps = len(path.tokens) - 1  # A token is charged for at the step after it.
            return path.log_prob - owed(path.tokens[:steps], greedy[:steps], text)

        paths, rewards = s.numpy_beam_search(source, beam, 8, penalised)
        s.assert_same(segment, paths)
        said = [str(token) for token in greedy.tokens[: len(rewards)] if token != s.EOS]
        assert segment.greedy == " ".join(said)
