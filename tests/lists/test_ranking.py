"""A list's ranking depends on that list alone."""

import numpy as np
import pytest
from msgspec.structs import replace

import jaxdebias as jd
from jaxdebias.lists.columns import SavedColumns
from jaxdebias.lists.reranking import leaders_by


def random_list(line, rng):
    sources, words = int(rng.choice([3, 40, 150])), ["le", "chat", "dort", "ici", "anticipation"]
    hypotheses = tuple(
        jd.Hypothesis(
            " ".join(rng.choice(words, length)),
            -rng.gamma(length),
            int(length),
            coverage=tuple(rng.random(sources).tolist()),
        )
        for length in rng.integers(2, 30, rng.integers(1, 13))
    )
    return jd.Segment(id=line, source="a b c", source_length=sources, hypotheses=hypotheses)


@pytest.mark.parametrize("method", ["guard ln+cs", "s-hsr:regressor=linear", "length-norm mbr"])
def test_other_lists_change_no_bit_of_a_score(method):
    rng = np.random.default_rng(0)
    nbest = jd.NBest(random_list(line, rng) for line in range(150))
    together = nbest.rescore(method)
    assert list(nbest[::-1].rescore(method)) == list(together[::-1])
    assert [jd.NBest([each]).rescore(method)[0] for each in nbest[::7]] == list(together[::7])


def test_a_leader_is_the_winner_of_a_full_ranking_unless_there_is_a_tie():
    rng, stage = np.random.default_rng(0), jd.stage("ln+cs")
    nbest = jd.NBest(random_list(line, rng) for line in range(150))
    tied = replace(nbest[0], hypotheses=nbest[0].hypotheses * 2)
    *leaders, last = leaders_by(stage, [SavedColumns(each) for each in (*nbest, tied)])
    assert last is None
    for segment, (row, score), ranked in zip(nbest, leaders, nbest.rescore(stage), strict=True):
        assert replace(segment.hypotheses[row], score=score) == ranked.hypotheses[0]


def partly_scored(search):
    rows = [("a", -4.0, 2, 0.0), ("b", -6.0, 2, 3.0), ("c", -1.0, 1, None), ("d", -2.0, 4, None)]
    hypotheses = tuple(
        jd.Hypothesis(*row, features=None if qe is None else {"qe": qe}) for *row, qe in rows
    )
    return jd.NBest([jd.Segment(id=0, search=search, hypotheses=hypotheses)])


def test_hypotheses_that_our_search_left_without_a_feature_follow_by_their_score_so_far():
    (ranked,) = partly_scored("raw").rescore("length-norm add:qe=1")
    expected = [("b", 0), ("a", -2), ("d", -3), ("c", -3.5)]
    assert [(h.text, h.score) for h in ranked.hypotheses] == expected


def test_in_other_lists_a_missing_feature_is_an_error():
    with pytest.raises(jd.JaxdebiasError, match="lacks a feature 'qe'"):
        partly_scored(None).rescore("add:qe=1")
