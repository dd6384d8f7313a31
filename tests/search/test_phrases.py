"""Lexical constraints, on a model whose six tokens spell a few words."""

import itertools
import re

import jax
import numpy as np
import pytest

from jaxdebias.scoring.method import as_method
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Request
from jaxdebias.tokenization import phrasing
from jaxdebias.tokenization.vocabulary import Vocabulary
from tests.support import searches as s

PIECES = ["▁ab", "</s>", "▁a", "b", "▁c", "."]


class Toy(Vocabulary):
    specials = {"</s>": 1}  # noqa: RUF012

    def _encode_all(self, texts):
        pattern = "|".join(map(re.escape, PIECES))
        marked = (f" {text.lower()}".replace(" ", "▁") for text in texts)
        return [list(map(PIECES.index, re.findall(pattern, text))) for text in marked]

    def decode_all(self, rows):
        return ["".join(PIECES[t] for t in row if t != 1).replace("▁", " ").strip() for row in rows]

    def piece(self, token):
        return PIECES[token]


TOY = Toy()


def search(phrase_lists, beam, limit, **options):
    options = SearchOptions(beam_size=beam, **options)
    models, table = {jax.devices()[0]: s.fast_cache()}, lambda: phrasing.spellings(TOY, 6)
    engine = Engine(models, as_method("raw"), options, [s.EOS], 6, spellings=table)
    requests = [Request(s.SOURCES[0], range(3), s.START, limit, phrases=p) for p in phrase_lists]
    return [
        {tuple(found.tokens_of(row)): log_prob for row, log_prob in enumerate(found.log_probs)}
        for _, found in sorted(itertools.chain(*engine.search(requests)), key=lambda each: each[0])
    ]


def count(phrase, tokens):
    return len(re.findall(rf"(?<!\w)(?={phrase}(?!\w))", TOY.decode(tokens)))


def need(text):
    return phrasing.phrase_of(TOY, text, required=True)


CASES = [
    ([need("ab")], lambda t: count("ab", t) > 0),
    ([need("a")], lambda t: count("a", t) > 0),
    ([need("c a"), need("cb")], lambda t: count("c a", t) and count("cb", t)),
    ([phrasing.phrase_of(TOY, "ab", required=False)], lambda t: not count("ab", t)),
]


def test_a_wide_beam_equals_brute_force_over_whole_words_in_any_tokenisation():
    everything = s.every_output(s.SOURCES[0], 4)
    for (_, allowed), found in zip(CASES, search([p for p, _ in CASES], 800, 4), strict=True):
        expected = {path.tokens: path.log_prob for path in everything if allowed(path.tokens)}
        assert 0 < len(expected) < len(everything)
        assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("beam", [1, 3])
def test_a_narrow_beam_meets_every_constraint(beam):
    rng, words = np.random.default_rng(0), ["a", "ab", "c", "cb", "cbb", "abb"]
    chosen = [rng.choice(words, rng.integers(1, 5), replace=False).tolist() for _ in range(12)]
    for wanted, found in zip(
        chosen, search([[*map(need, w)] for w in chosen], beam, 24), strict=True
    ):
        assert found
        assert all(count(word, tokens) for word in wanted for tokens in found)


def test_a_phrase_that_a_ban_rules_out_is_given_up():
    (found,) = search([[need("c")]], 3, 24, banned_tokens=[4])
    assert len(found) == 3
