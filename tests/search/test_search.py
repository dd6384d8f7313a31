import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.scoring.method import as_method
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Request
from jaxdebias.search.token_scores import (
    _in_one_pass,
    _top_k_by_kernel,
    summarize,
    top_continuations,
    top_k,
)
from tests.support import searches as s

MODELS = pytest.mark.parametrize("model", [s.fast_cache, s.plain_adapter])
SCORES = pytest.mark.parametrize(
    ("method", "score"), [("raw", s.raw), ("cs:alpha=0.6,beta=0.3", s.coverage_score)]
)


@MODELS
@SCORES
def test_a_beam_wider_than_the_space_equals_brute_force(model, method, score):
    (segment,) = s.search(model(), s.SOURCES[:1], beam_size=500, max_length=3, method=method)
    everything = s.every_output(s.SOURCES[0], 3)
    assert len(everything) == 1 + 5 + 25 + 125
    s.assert_same(segment, everything)
    expected = sorted(map(score, everything), reverse=True)
    np.testing.assert_allclose([h.score for h in segment.hypotheses], expected, atol=1e-4)
    assert all(h.cut_off == (h.tokens[-1] != s.EOS) for h in segment.hypotheses)


@MODELS
@SCORES
@pytest.mark.parametrize("beam", [1, 4])
def test_equals_a_numpy_beam_search_while_slots_refill(model, method, score, beam):
    nbest = s.search(
        model(), beam_size=beam, max_length=12, method=method, batch_size=1 + beam // 4
    )
    for source, segment in zip(s.SOURCES, nbest, strict=True):
        paths, rewards = s.numpy_beam_search(source, beam, 12, score)
        s.assert_same(segment, paths)
        np.testing.assert_allclose(segment.step_rewards, rewards, atol=1e-4)


def test_coverage_changes_what_the_search_finds():
    def found(method):
        nbest = s.search(s.fast_cache(), beam_size=4, max_length=12, method=method, batch_size=2)
        return [{h.tokens for h in segment.hypotheses} for segment in nbest]

    assert found("cs:alpha=0.6,beta=0.3") != found("raw") == found("cs:alpha=0.6,search=false")


def normalized_coverage(path):
    covered = np.log(np.maximum(path.coverage, 0.1)).mean()
    return 0.5 * path.log_prob / ((5 + len(path.tokens)) / 6) ** 1.2 + 0.5 * covered


def bounded_reward(path):
    return path.log_prob + 2 * min(len(path.tokens), 1.5 * len(path.coverage))


def bp_norm(path):
    length = len(path.tokens)
    return path.log_prob / length + min(0, 1 - 1.5 * len(path.coverage) / length)


@pytest.mark.parametrize(
    ("method", "score"),
    [
        ("ln+cp+cs:w=1.2,alpha=0.5,beta=0.1", normalized_coverage),
        ("word-reward:gamma=2,search=true", lambda path: path.log_prob + 2 * len(path.tokens)),
        ("bounded-reward:gamma=2,ratio=1.5,search=true", bounded_reward),
        ("bp-norm:ratio=1.5,search=true", bp_norm),
    ],
)
def test_other_scores_steer_too(method, score):
    nbest = s.search(s.fast_cache(), beam_size=4, max_length=12, method=method, batch_size=1)
    for source, segment in zip(s.SOURCES, nbest, strict=True):
        s.assert_same(segment, s.numpy_beam_search(source, 4, 12, score)[0])


def test_with_no_ratio_the_search_expects_the_greedy_outputs_length():
    method = "bounded-reward:gamma=2,search=true"
    nbest = s.search(s.fast_cache(), beam_size=4, max_length=12, method=method, batch_size=1)
    for source, segment in zip(s.SOURCES, nbest, strict=True):
        (greedy,), _ = s.numpy_beam_search(source, 1, 12)

        def score(path, expected=greedy.tokens):
            return path.log_prob + 2 * min(len(path.tokens), len(expected))

        s.assert_same(segment, s.numpy_beam_search(source, 4, 12, score)[0])


def test_adaptive_reward_keeps_the_pools_best_by_the_rewards_it_met():
    method = "adaptive-reward:ratio=2,search=true"
    nbest = s.search(s.fast_cache(), beam_size=4, max_length=12, method=method, batch_size=1)
    for source, segment in zip(s.SOURCES, nbest, strict=True):
        _, rewards = s.numpy_beam_search(source, 4, 12)

        def score(path, rewards=rewards):
            return path.log_prob + sum(rewards[: min(len(path.tokens), 2 * len(path.coverage))])

        s.assert_same(segment, s.numpy_beam_search(source, 4, 12, score)[0])


@pytest.mark.parametrize(
    ("method", "score"),
    [("raw", s.raw), ("bounded-reward:gamma=2,ratio=1.5,search=true", bounded_reward)],
)
def test_the_optimal_rule_finds_what_never_stopping_finds(method, score):
    options = {"beam_size": 4, "max_length": 15, "stop": "optimal", "batch_size": 1}
    nbest = s.search(s.fast_cache(), method=method, **options)
    for source, segment in zip(s.SOURCES, nbest, strict=True):
        s.assert_same(segment, s.numpy_beam_search(source, 4, 15, score, stop=False)[0])
    assert min(len(segment.step_rewards) for segment in nbest) < 15


def test_patience_and_several_eos_tokens():
    options = {"beam_size": 4, "max_length": 12, "patience": 2, "batch_size": 1}
    for source, segment in zip(
        s.SOURCES, s.search(s.fast_cache(), eos=[1, 0], **options), strict=True
    ):
        s.assert_same(segment, s.numpy_beam_search(source, 4, 12, eos=(0, 1), patience=2)[0])


def repeats_bigram(tokens):
    bigrams = list(itertools.pairwise(tokens))
    return len(set(bigrams)) < len(bigrams)


def no_three_after_two(scores, context):
    latest = jnp.take_along_axis(context.tokens, context.position[:, None, None] - 1, axis=2)
    banned = (
        (latest == 2) & (context.position > 0)[:, None, None] & (jnp.arange(6) == 3)[None, None]
    )
    return jnp.where(banned, -jnp.inf, scores)


@pytest.mark.parametrize(
    ("control", "allowed"),
    [
        ({"min_length": 2}, lambda tokens: len(tokens) > 2),
        ({"banned_tokens": [0, 4]}, lambda tokens: not {0, 4} & set(tokens)),
        ({"no_repeat_ngram_size": 1}, lambda tokens: len(set(tokens)) == len(tokens)),
        ({"no_repeat_ngram_size": 2}, lambda tokens: not repeats_bigram(tokens)),
        ({"logits_hook": no_three_after_two}, lambda t: (2, 3) not in itertools.pairwise(t)),
    ],
)
def test_each_control_equals_filtered_brute_force(control, allowed):
    (segment,) = s.search(s.fast_cache(), s.SOURCES[:1], beam_size=800, max_length=4, **control)
    everything = s.every_output(s.SOURCES[0], 4)
    expected = [path for path in everything if allowed(path.tokens)]
    assert 0 < len(expected) < len(everything)
    s.assert_same(segment, expected)


def test_a_forced_prefix_equals_filtered_brute_force():
    request = Request(s.SOURCES[0], range(3), s.START, 4, prefix=(4, 2))
    engine = Engine(
        {jax.devices()[0]: s.fast_cache()},
        as_method("raw"),
        SearchOptions(beam_size=500),
        [s.EOS],
        s.VOCABULARY,
    )
    ([(_, found)],) = engine.search([request])
    tokens = (tuple(found.tokens_of(row)) for row in range(len(found.tokens)))
    expected = [p for p in s.every_output(s.SOURCES[0], 4) if p.tokens[:2] == (4, 2)]
    assert dict(zip(tokens, found.log_probs, strict=True)) == pytest.approx(
        {path.tokens: path.log_prob for path in expected}, abs=1e-4
    )


def test_a_hook_steers_but_leaves_log_probabilities_alone():
    def favour_five(scores, context):
        return scores.at[..., 5].add(3.0)

    nbest = s.search(
        s.fast_cache(), beam_size=4, max_length=6, logits_hook=favour_five, batch_size=1
    )
    for source, segment in zip(s.SOURCES, nbest, strict=True):
        paths, _ = s.numpy_beam_search(source, 4, 6, lambda p: p.log_prob + 3 * p.tokens.count(5))
        s.assert_same(segment, paths)


def test_n_best_only_shortens_the_ranked_list():
    options = {"beam_size": 4, "max_length": 12, "method": "length-norm", "batch_size": 2}
    whole = s.search(s.fast_cache(), **options)
    assert s.search(s.fast_cache(), n_best=1, **options) == whole.top(1)


def test_nan_names_the_sentence():
    broken = jax.tree.map(lambda array: array, s.transformer())
    broken.embedding[...] = broken.embedding[...].at[5].set(jnp.nan)
    model = dataclasses.replace(s.fast_cache(), network=broken)
    with pytest.raises(jd.JaxdebiasError, match="NaN or infinity on line 2"):
        s.search(model, [[2, 1], [5, 1]], beam_size=1, max_length=1, batch_size=1)


def test_banning_everything_is_an_error():
    with pytest.raises(jd.JaxdebiasError, match="no possible output for line 1"):
        s.search(s.fast_cache(), s.SOURCES[:1], beam_size=1, banned_tokens=range(6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam_size": 100_000}, "from 1 to 1,024"),
        ({"beam_size": 0}, "beam_size"),
        ({"beam_size": 2.5}, "whole number"),
        ({"beam_size": 4, "n_best": 5}, "n_best"),
        ({"min_length": 9, "max_length": 3}, "min_length"),
        ({"patience": float("nan")}, "patience"),
        ({"stop": "optimum"}, "Did you mean optimal"),
        ({"stop": "optimal", "patience": 2}, "standard rule"),
        ({"stop": "optimal", "method": "cs"}, "no bound for cs"),
        ({"banned_tokens": [6]}, "token id"),
        ({"method": "cs ln+cs"}, "only one stage can steer"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        s.search(s.fast_cache(), s.SOURCES[:1], **options)


@pytest.mark.parametrize("seed", range(3))
def test_top_continuations_are_exact(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(1000, 3, 5)).astype(np.float32)
    scores[130:145] += 2  # Many winners share one block.
    offset, slope = rng.normal(size=(3, 5)), rng.uniform(0.1, 2, (3, 5))
    arrays = (jnp.asarray(offset), jnp.asarray(slope))
    _, parents, tokens = jax.jit(top_continuations, static_argnums=3)(
        summarize(jnp.asarray(scores.transpose(1, 2, 0))), *arrays, 10
    )
    everything = (offset + slope * scores).transpose(1, 2, 0).reshape(3, -1)
    np.testing.assert_array_equal(parents * 1000 + tokens, np.argsort(-everything)[:, :10])


@pytest.mark.parametrize("way", [top_k, _top_k_by_kernel])
@pytest.mark.parametrize(("size", "k"), [(9, 9), (200, 3), (1001, 8), (40_003, 2)])
def test_top_k_equals_a_sort(size, k, way):
    values = np.random.default_rng(size).normal(size=(3, size)).astype(np.float32)
    values[0, -k:] += 9  # All winners lie side by side, in the ragged end.
    _, places = jax.jit(way, static_argnums=1)(values, k)
    np.testing.assert_array_equal(places, np.argsort(-values)[:, :k])


def test_an_accelerators_one_pass_over_the_logits():
    logits = 20 * np.random.default_rng(0).normal(size=(2, 3, 200)).astype(np.float32)
    logits[0, 0, 10:140] = -np.inf
    peaks, normalizers = jax.jit(_in_one_pass)(logits)
    np.testing.assert_array_equal(peaks, np.maximum.reduceat(logits, [0, 64, 128, 192], axis=2))
    np.testing.assert_allclose(normalizers, np.logaddexp.reduce(logits, axis=2), rtol=1e-6)
