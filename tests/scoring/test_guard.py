import pytest

import jaxdebias as jd

SOURCE = "the committee will meet again next week"
FRENCH = "le comité se réunira la semaine prochaine"
SHORTER = "le comité se réunira bientôt"
LOOP = "le comité se réunira " * 3


def ranked(texts, source=SOURCE, method="guard", greedy=None):
    """The first text is the most probable."""
    hypotheses = tuple(jd.Hypothesis(t, -1.0 - i, len(t.split()) + 1) for i, t in enumerate(texts))
    segment = jd.Segment(id=0, source=source, greedy=greedy, hypotheses=hypotheses)
    (result,) = jd.NBest([segment]).rescore(method)
    scores = [h.score for h in result.hypotheses]
    assert scores == sorted(scores, reverse=True)
    return [h.text for h in result.hypotheses]


def test_faults_go_last_and_nothing_is_lost():
    texts = ["", SOURCE, LOOP, ".", FRENCH, SHORTER]
    assert ranked(texts) == [FRENCH, SHORTER, "", SOURCE, LOOP, "."]


def test_a_copy_still_beats_nothing():
    assert ranked(["", SOURCE, SOURCE + " ."])[0] == SOURCE


@pytest.mark.parametrize(
    "line",
    ["Jean Claude Van Damme", "https://example.org/a/b", "+33 1 23 45 67 89", "Boeing 737 MAX 8"],
)
def test_names_numbers_and_addresses_may_be_copied(line):
    assert ranked([line, "quelque chose de tout autre"], source=line)[0] == line


def test_copying_that_the_greedy_output_shares_is_meant():
    croatian, serbian = (
        "odbor će se ponovno sastati u utorak",
        "odbor će se ponovo sastati u utorak",
    )
    texts = [serbian, "komisija zaseda opet početkom nedelje"]
    assert ranked(texts, source=croatian, greedy=serbian) == texts
    assert ranked(texts, source=croatian) == texts[::-1]


def test_a_summary_may_quote():
    article = f"{SOURCE} , after a long day on which members found no way to agree on any budget"
    assert ranked([SOURCE, "talks go on"], source=article)[0] == SOURCE


def test_a_source_that_repeats_itself_may_be_followed():
    chant = "nous vaincrons tous , " * 4
    assert ranked([chant, "nous vaincrons tous , oui"], source="we shall win , " * 4)[0] == chant


def test_each_check_can_be_turned_off():
    assert ranked([SOURCE, FRENCH], source=None, method="guard:copies=false")[0] == SOURCE
    assert ranked([LOOP, FRENCH], method="guard:loops=false")[0] == LOOP
    with pytest.raises(jd.JaxdebiasError, match="lacks its source"):
        ranked([SOURCE, FRENCH], source=None)


@pytest.mark.parametrize("spec", ["s-hsr:regressor=linear", "c-hsr", "length-norm mbr"])
def test_the_demoted_have_no_say_in_later_stages(spec):
    texts, log_probs, lengths = [FRENCH, SHORTER, "il se réunira"], [-6, -4, -5], [8, 6, 4]
    clean = jd.NBest.from_lists([texts], [log_probs], [lengths], sources=[SOURCE])
    mixed = jd.NBest.from_lists(
        [[SOURCE, *texts]], [[-0.5, *log_probs]], [[9, *lengths]], sources=[SOURCE]
    )
    assert mixed.rescore(f"guard {spec}")[0].hypotheses[:3] == clean.rescore(spec)[0].hypotheses


@pytest.mark.parametrize("spec", ["s-hsr guard", "guard guard", "mbr length-norm", "mbr mbr"])
def test_stages_out_of_order(spec):
    with pytest.raises(jd.JaxdebiasError, match="give it once"):
        ranked([FRENCH], method=spec)


def test_the_default_rescoring_does_without_the_guard_where_sources_are_missing():
    texts = [["it is raining again today", "il pleut encore ce jour"]]
    bare = jd.NBest.from_lists(texts, [[-1.0, -3.0]], [[6, 6]])
    with pytest.warns(jd.JaxdebiasWarning, match="guard is left out"):
        assert bare.rescore().best_texts() == ["it is raining again today"]
    assert bare.with_sources(texts[0][:1]).rescore().best_texts() == ["il pleut encore ce jour"]
