from collections import Counter

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxdebias as jd
from jaxdebias.search import proposing
from tests.support import searches

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
SIZE, EOS = 1500, 1
TEXTS = ["The house is small.", "Good morning.", "Why do wide beams prefer very short output?"]


def logits():
    """For the first token, and for the second after an even or an odd one. Each has a long tail."""
    table = np.random.default_rng(0).normal(0, 0.3, (3, SIZE)).astype(np.float32)
    table[:, [EOS, 70, 71, 640, 1499]] += [
        [6, 7.5, 7, 6.5, 5],
        [7, 5, 6, 7.4, 6.4],
        [8, 7, 4, 6, 7.2],
    ]
    return table


def _no_memory(table, tokens, mask):
    return mask


def _no_state(table, memory, steps):
    return jnp.zeros(())


def _look_up(table, memory, state, token, position):
    return table[jnp.where(position == 0, 0, 1 + token % 2)], state, None


def exact(temperature=1.0, top_k=None, top_p=None, epsilon=None):
    import torch
    import transformers as hf

    scores = torch.tensor(logits()) / temperature
    cuts = (
        (hf.TopKLogitsWarper, top_k),
        (hf.TopPLogitsWarper, top_p),
        (hf.EpsilonLogitsWarper, epsilon),
    )
    for cut, value in cuts:
        scores = cut(value)(None, scores) if value else scores
    return scores.double().softmax(-1).numpy()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.6},
        {"top_k": 3},
        {"top_p": 0.7},
        {"epsilon": 0.06},
        {"epsilon": 0.1, "temperature": 0.8},
        {"temperature": 1.3, "top_k": 20, "top_p": 0.9, "epsilon": 0.1},
    ],
    ids=str,
)
def test_frequencies_match_the_exact_distribution(options):
    model = jd.PlainModel(jnp.asarray(logits()), _no_memory, _no_state, _look_up)
    nbest = searches.search(model, [[2, 1]] * 100, samples=64, max_length=2, **options)
    drawn = Counter(h.tokens for segment in nbest for h in segment.hypotheses)
    assert drawn.total() == 6400

    table, own = exact(**options), np.log(exact())
    chances = table[0][:, None] * table[1 + np.arange(SIZE) % 2]
    chances[EOS] = table[0, EOS] * (np.arange(SIZE) == 0)
    counts = np.zeros_like(chances)
    for tokens, count in drawn.items():
        counts[(*tokens, 0)[:2]] = count
    assert not counts[chances == 0].any()
    common = chances * 6400 >= 5
    found, expected = ([*a[common], a[~common].sum()] for a in (counts, chances * 6400))
    cells = slice(None if expected[-1] > 0 else -1)
    assert stats.chisquare(found[cells], expected[cells]).pvalue > 1e-3

    for h in nbest[0].hypotheses:  # They are the model's own, whatever was cut.
        rows = [0, 1 + h.tokens[0] % 2][: h.length]
        assert h.log_prob == pytest.approx(own[rows, h.tokens].sum(), abs=1e-4)


def test_samples_through_the_tree_cache_have_the_models_scores_and_coverage():
    nbest = searches.search(searches.fast_cache(), samples=16, max_length=8, temperature=2.0)
    for source, segment in zip(searches.SOURCES, nbest, strict=True):
        assert segment.sampled
        assert len(segment.hypotheses) == 16
        for h in segment.hypotheses:
            path = searches.Path()
            for token in h.tokens:
                path = path.extend(source, token)
            np.testing.assert_allclose(
                [h.log_prob, *h.coverage], [path.log_prob, *path.coverage], atol=1e-4
            )


class NoFour(jd.SearchTerm):
    def after_token(self, state, token, step):
        return state, jnp.where((token == 4) & (step.position == 0)[:, None], -jnp.inf, 0)


def test_samples_that_break_a_constraint_are_drawn_again(monkeypatch):
    monkeypatch.setattr(proposing, "_LOOKAHEAD", 1)  # So the term sees most tokens too late.
    model = jd.PlainModel(jnp.zeros((3, 6)), _no_memory, _no_state, _look_up)
    for segment in searches.search(model, [[2, 1]] * 5, samples=16, max_length=2, terms=[NoFour()]):
        assert [h.tokens[0] != 4 for h in segment.hypotheses] == [True] * 16


def test_samples_depend_on_the_seed_the_text_and_the_line_alone(tiny):
    def tokens(texts, **options):
        nbest = tiny.search(texts, samples=4, max_length=6, **options)
        return [sorted(h.tokens for h in segment.hypotheses) for segment in nbest]

    together = tokens(TEXTS)
    assert tokens(["", "", TEXTS[2]])[2] == together[2]
    assert tokens([TEXTS[2]])[0] != together[2]
    assert tokens(TEXTS, seed=1)[0] != together[0]
    streamed = tiny.stream(
        TEXTS, window=1, samples=4, max_length=6, method="raw", protect=False, split=False
    )
    best = tiny.search(TEXTS, samples=4, max_length=6).best_texts()
    assert [translation.text for translation in streamed] == best


def test_mbr_counts_each_sample_once_whatever_its_probability(tmp_path):
    rows = [("le chat dort", -1.0), *[("un chien court", -9.0)] * 2]
    hypotheses = tuple(jd.Hypothesis(text, log_prob, 4) for text, log_prob in rows)
    lists = (jd.Segment(id=n, hypotheses=hypotheses, sampled=bool(n)) for n in range(2))
    jd.NBest(lists).save(tmp_path / "lists")
    for method in ("mbr", jd.stage("mbr", utility=lambda one, other: one == other)):
        ranked = jd.NBest.load(tmp_path / "lists").rescore(method)
        assert ranked.best_texts() == ["le chat dort", "un chien court"]
    assert ranked[1].hypotheses[0].score == pytest.approx(2 / 3)


def test_spans_terms_bans_and_prefixes_hold_in_every_sample(t5_small):
    sampling = {"samples": 8, "epsilon": 0.02, "n_best": 8}
    assert "|method:mbr:" in t5_small.signature(**sampling)
    best = t5_small.translate(
        "The coach met {name} in the small dressing room.",
        glossary={"dressing room": "vestiaire"},
        forbidden=["petit"],
        target_prefix="Le",
        **sampling,
    )
    assert best.alternatives
    for text in (each.text for each in (best, *best.alternatives)):
        assert (text[:2], text.count("{name}"), "vestiaire" in text) == ("Le", 1, True)
        assert "petit" not in text.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 5}, "top_k belongs to sampling"),
        ({"samples": 4, "beam_size": 32}, "beam_size belongs to beam search"),
        ({"samples": 4, "fast": True}, "fast belongs to beam search"),
        ({"samples": 4, "temperature": 0}, "temperature is 0"),
        ({"samples": 4, "top_p": 1.5}, "at most 1"),
        ({"samples": 4, "n_best": 5}, "from 1 to 4"),
    ],
)
def test_options_that_make_no_sense_together(tiny, options, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        tiny.translate("a", **options)
