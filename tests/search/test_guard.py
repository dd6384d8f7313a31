from collections import Counter
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.search.terms import guard
from jaxdebias.search.terms.term import TermContext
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


def test_a_summary_is_not_penalised():
    assert not any(guard.copy_penalties(SOURCE, range(8), greedy=[12, 13, 1]))


@pytest.mark.parametrize("seed", range(4))
def test_penalties_equal_a_count_in_python(seed):
    rng = np.random.default_rng(seed)
    source, rates = rng.integers(0, 3, (3, 6)), rng.random((3, 6)) * (np.arange(6) > 0)
    history = np.tile(rng.integers(0, 3, (3, 40, 2)), 12)  # Every row goes round in circles.
    position, token = np.array([0, 9, 20]), rng.integers(0, 3, (3, 40))
    allowed = np.array([2, 2, 7])
    seen = [*map(jnp.array, (history, position, source)), *[None] * 4]
    paid = -sum(
        np.asarray(term.extend(None, jnp.array(token), TermContext(*seen, jnp.array(inputs)))[1])
        for term, inputs in ((guard.CopyPenalty(), rates), (guard.LoopPenalty(), allowed))
    )

    for slot, pick in np.ndindex(token.shape):
        row = [*history[slot, pick, : position[slot]], token[slot, pick]]
        copied = zip(pairwise(source[slot]), rates[slot, 1:], strict=True)
        expected = max([rate for pair, rate in copied if pair == tuple(row[-2:])], default=0)
        phrases = Counter(tuple(row[i : i + 6]) for i in range(len(row) - 5))
        expected += phrases[tuple(row[-6:])] > allowed[slot]
        assert paid[slot, pick] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("beam", [2, 4])
def test_a_guarded_search_equals_one_that_penalises_every_token(beam):
    """The penalties come after the top-k, so the proposals must be sorted again."""
    rng = np.random.default_rng(0)
    sources = [[*rng.integers(2, 6, rng.integers(3, 7)).tolist(), 1] for _ in range(40)]
    nbest = s.search(
        s.fast_cache(), sources, beam_size=beam, max_length=8, method="guard:loops=false"
    )
    for source, segment in zip(sources, nbest, strict=True):
        (greedy,), _ = s.numpy_beam_search(source, 1, 8)
        rates = guard.copy_penalties(source, range(len(source) - 1), greedy.tokens)
        costs = dict(zip(pairwise(source), rates[1:], strict=True))

        def penalised(path, costs=costs):
            return path.log_prob - sum(costs.get(pair, 0) for pair in pairwise(path.tokens))

        s.assert_same(segment, s.numpy_beam_search(source, beam, 8, penalised)[0])
