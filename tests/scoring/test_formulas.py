"""Each formula against a value worked out on paper."""

import warnings
from math import log

import msgspec
import pytest

import jaxdebias as jd
from jaxdebias.scoring.method import STAGES, as_method

# s = -6, T = 7, so lp(w) = 2 ** w. X = 2, and two attention rows [0.9, 0.1] give C = [1.8, 0.2].
HYPOTHESIS = jd.Hypothesis("a", -6.0, 7, coverage=(1.8, 0.2))
SEGMENT = jd.Segment(
    id=0, source_length=2, step_rewards=(0.5, 1, 2, 4, 8, 16, 32), hypotheses=(HYPOTHESIS,)
)
CP, CS = log(0.2), log(1.8) + log(0.3)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("raw", -6),
        ("length-norm", -6 / 7),
        ("length-norm:alpha=2", -6 / 49),
        ("gnmt:alpha=2", -1.5),
        ("word-reward:gamma=0.5", -2.5),
        ("bounded-reward:gamma=0.5,ratio=2.5", -3.5),
        ("bounded-reward:gamma=0.5,ratio=9", -2.5),
        ("adaptive-reward:ratio=1.9", -2.5),
        ("adaptive-reward:ratio=9", 57.5),
        ("bp-norm:ratio=7", -6 / 7 - 1),
        ("bp-norm:ratio=1", -6 / 7),
        ("cp:lam=1", -6 + CP),
        ("cs:alpha=0.6,beta=0.3", -2.4 + 0.6 * CS),
        ("ln+cp:w=1,lam=0.5", -3 + 0.5 * CP),
        ("ln+cp:w=1,lam=0.5,per_source=true", -3 + 0.25 * CP),
        ("ln+cs:w=2,alpha=0.6,beta=0.3", -0.6 + 0.3 * CS),
        ("ln+cs:w=2,alpha=0.6,beta=0.3,shared=true", -0.6 + 0.15 * CS),
        ("ln+cp+cs:w=2,lam=0.4,alpha=0.6,beta=0.3", -1.5 + 0.75 * CS + 0.2 * CP),
        ("cs length-norm", -6 / 7),
    ],
)
@pytest.mark.filterwarnings("ignore:cs has no effect")
def test_value(spec, expected):
    wider = jd.Segment(
        id=1,
        source_length=40,
        step_rewards=(1.0,) * 90,
        hypotheses=(jd.Hypothesis("b", -1.0, 90, coverage=(0.0,) * 40),) * 9,
    )
    for segments in ([SEGMENT], [SEGMENT, wider]):
        ranked = jd.NBest(segments).rescore(spec)
        assert ranked[0].hypotheses[0].score == pytest.approx(expected, abs=1e-5)
    assert -1000 < ranked[1].hypotheses[0].score < 1000  # No attention at all is still finite.


@pytest.mark.parametrize("source_length", [2, 50, None])
def test_with_no_ratio_a_list_gives_its_own_expected_length(source_length):
    """The upper quartile of 1, 4, 6, 8 and 20 is 8, however the source was tokenised."""
    hypotheses = tuple(jd.Hypothesis(str(n), -1.0, n) for n in (1, 4, 6, 8, 20))
    nbest = jd.NBest([jd.Segment(id=0, source_length=source_length, hypotheses=hypotheses)])
    (ranked,) = nbest.rescore("bounded-reward")
    assert {h.length: h.score for h in ranked.hypotheses} == {1: 0, 4: 3, 6: 5, 8: 7, 20: 7}
    assert ranked.method == "bounded-reward:gamma=1"


@pytest.mark.parametrize("name", STAGES)
def test_a_printed_spec_reads_back(name):
    stage = jd.stage(name, **{"qe": -0.123456789} if name == "add" else {})
    stage = stage.replace(**dict.fromkeys(stage.ranges(), 0.123456789))
    assert as_method(str(as_method(stage))).stages == (stage,)


def test_which_stages_steer():
    steering = {name: as_method(name).search_score.name for name in STAGES if name != "add"}
    assert {name: by for name, by in steering.items() if by != "raw"} == {
        "cs": "cs",
        "ln+cs": "ln+cs",
        "ln+cp+cs": "ln+cs",
    }


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("s-hrs", "Did you mean s-hsr"),
        ("", "empty"),
        ("gnmt:alfa=1", "Did you mean alpha"),
        ("raw:alpha=1", "unknown raw key"),
        ("gnmt:alpha=-1", "at least 0"),
        ("gnmt:alpha=nan", "finite"),
        ("gnmt:alpha=inf", "finite"),
        ("gnmt:alpha=0,9", "expected key=value"),
        ("gnmt:alpha=1,alpha=2", "twice"),
        ("gnmt alpha=1", "no spaces"),
        ("cs:alpha=1", "below 1"),
        ("cs:search=yes", "true or false"),
        ("s-hsr:alpha=1.1", "at most 1"),
        ("s-hsr:search=true", "unknown s-hsr key"),
        ("s-hsr:regressor=lineal", "Did you mean linear"),
        ("s-hsr:regressor=knn,on=length+lm", "one confounder"),
        ("c-hsr:regressor=svr", "single sentences only"),
        ("s-hsr:on=source_length", "all candidates of a list have the same source"),
        ("s-hsr:on=length+source_length", "all candidates of a list have the same source"),
    ],
)
def test_bad_specs(spec, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        as_method(spec)


@pytest.mark.parametrize("spec", ["gnmt s-hsr", "c-hsr:seed=3"])
def test_what_has_no_effect_is_not_silent(spec):
    with pytest.warns(jd.JaxdebiasWarning, match="no effect"):
        as_method(spec)


def test_rescoring_shows_the_spec_that_would_use_a_search_score():
    nbest = jd.NBest.from_lists([["a", "b c"]], [[-1.0, -2.0]], [[2, 3]])
    spec = "length-norm:search=true s-hsr:regressor=linear"
    with pytest.warns(jd.JaxdebiasWarning, match="length-norm has no effect") as caught:
        nbest.rescore(spec)
    advised = str(caught[0].message).split("'")[-2]
    assert advised.endswith("of=score")
    with warnings.catch_warnings(action="error"):
        nbest.rescore(advised)
        jd.NBest([msgspec.structs.replace(nbest[0], search="length-norm:alpha=1")]).rescore(spec)
