"""How the parts of a split line make one result."""

import pytest

import jaxdebias as jd
from jaxdebias.translate.translation import assemble


def part(number, **scores):
    hypotheses = tuple(jd.Hypothesis(text, -1.0, 2, score) for text, score in scores.items())
    return jd.Segment(id=0, part=number, hypotheses=hypotheses)


def test_the_score_is_a_mean_over_the_parts_and_the_log_probability_a_sum():
    best = assemble([part(0, A=0.9, a=0.2), part(1), part(2, B=0.7, b=0.5)], 3, [])
    found = {each.text: each.score for each in (best, *best.alternatives)}
    assert found == pytest.approx({"A B": 0.8, "A b": 0.7, "a B": 0.45})
    assert best.log_prob == -2


def test_a_blank_line_scores_zero():
    assert assemble([part(None)], 1, []).score == 0
