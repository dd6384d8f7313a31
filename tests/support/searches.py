"""A six-token Transformer, and searches over it that share no code with the real one."""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxdebias as jd
from jaxdebias.models.config import RelativePositions, StackConfig, TransformerConfig
from jaxdebias.models.encoder_decoder import EncoderDecoder
from jaxdebias.models.transformer import Transformer

START, EOS, VOCABULARY = 0, 1, 6
SEED, EOS_BIAS = 5, 1.5  # With these, some searches stop by the rule, and others at the cap.
SOURCES = [[2, 3, 4, 1], [5, 1], [3, 3, 2, 5, 4, 2, 2, 1], [4, 5, 1], [2, 2, 2, 5, 3, 1]]


@functools.cache
def transformer(vocabulary=VOCABULARY, **arithmetic):
    stack = StackConfig(vocab_size=vocabulary, layers=2, heads=2, head_width=8, hidden_width=16)
    config = TransformerConfig(
        width=16,
        encoder=stack,
        decoder=stack,
        max_positions=256,
        relative_positions=RelativePositions(buckets=8, max_distance=16),
        tied_output=False,
        pre_norm=True,
        output_bias=True,
        **arithmetic,
    )
    rng = np.random.default_rng(SEED)
    shapes = Transformer.outline(config)
    model = jax.tree.map(lambda a: jnp.asarray(rng.normal(0, 0.3, a.shape), a.dtype), shapes)
    model.embedding[...] *= 8  # So that the latest token matters.
    model.output[...] *= 6
    model.output_bias[...] = model.output_bias[...].at[EOS].add(EOS_BIAS)
    return model


def fast_cache(vocabulary=VOCABULARY):
    return EncoderDecoder(transformer(vocabulary))


def _keep_source(model, tokens, mask):
    return tokens, mask


def _no_history(model, memory, steps):
    return jnp.zeros(16, jnp.int32)


def _rerun(model, memory, history, token, position):
    history = history.at[position].set(token)
    logits, maps = model(memory[0][None], memory[1][None], history[None])
    return logits[0, position], history, maps[-1][0, :, position].mean(axis=0)


def plain_adapter():
    """No cache at all: the whole prefix is run again at each step."""
    return jd.PlainModel(transformer(), _keep_source, _no_history, _rerun)


_forward = jax.jit(Transformer.__call__)


@functools.cache
def next_token(source, prefix):
    """Log-probabilities after a prefix, and that step's attention to the source's text."""
    padded, inputs = np.zeros((1, 8), np.int32), np.zeros((1, 16), np.int32)
    padded[0, : len(source)], inputs[0, 1 : 1 + len(prefix)] = source, prefix
    logits, maps = _forward(transformer(), padded, np.arange(8)[None] < len(source), inputs)
    row = np.asarray(logits, np.float64)[0, len(prefix)]
    attention = np.asarray(maps[-1])[0, :, len(prefix), : len(source) - 1].mean(axis=0)
    return row - np.logaddexp.reduce(row), attention


class Path(NamedTuple):
    tokens: tuple = ()
    log_prob: float = 0.0
    coverage: np.ndarray | float = 0.0

    def extend(self, source, token):
        log_probs, attention = next_token(tuple(source), self.tokens)
        return Path(
            (*self.tokens, token), self.log_prob + log_probs[token], self.coverage + attention
        )


def raw(path):
    return path.log_prob


def coverage_score(path, alpha=0.6, beta=0.3):
    return (1 - alpha) * path.log_prob + alpha * np.log(np.maximum(path.coverage, beta)).sum()


def every_output(source, max_length, eos=(EOS,)):
    paths, outputs = [Path()], []
    for _ in range(max_length):
        grown = [p.extend(source, t) for p, t in itertools.product(paths, range(VOCABULARY))]
        outputs += [path for path in grown if path.tokens[-1] in eos]
        paths = [path for path in grown if path.tokens[-1] not in eos]
    return outputs + paths


def numpy_beam_search(source, beam, max_length, score=raw, eos=(EOS,), patience=1, stop=True):
    """The standard rule, word for word. Returns the pool's best, and each step's reward."""
    live, pool, top_has_ended, rewards = [Path()], [], False, []
    for length in range(1, max_length + 1):
        grown = [(p.extend(source, t), p) for p, t in itertools.product(live, range(VOCABULARY))]
        grown.sort(key=lambda pair: -score(pair[0]))
        ranked = [path for path, _ in grown]
        pool += [p for p in ranked[:beam] if p.tokens[-1] in eos or length == max_length]
        survivors = [(p, parent) for p, parent in grown if p.tokens[-1] not in eos][:beam]
        rewards.append(np.mean([parent.log_prob - p.log_prob for p, parent in survivors]))
        live = [path for path, _ in survivors]
        top_has_ended |= ranked[0].tokens[-1] in eos
        if stop and top_has_ended and len(pool) >= patience * beam:
            break
    return sorted(pool, key=lambda path: -score(path))[:beam], rewards


def search(model, sources=SOURCES, eos=EOS, **options):
    return jd.beam_search(model, sources, start_id=START, eos_id=eos, **options)


def assert_same(segment, paths):
    found = {h.tokens: h for h in segment.hypotheses}
    assert len(found) == len(segment.hypotheses)
    assert set(found) == {path.tokens for path in paths}
    for path in paths:
        np.testing.assert_allclose(found[path.tokens].log_prob, path.log_prob, atol=1e-4)
        np.testing.assert_allclose(found[path.tokens].coverage, path.coverage, atol=1e-4)
