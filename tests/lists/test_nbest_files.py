import json
import math
import random

import pytest

import jaxdebias as jd

RECORD = '{"id": 0, "hypotheses": [{"text": "Merci.", "log_prob": -0.41, "length": 3}]}'


@pytest.fixture
def load(tmp_path):
    def load(*lines, **options):
        (tmp_path / "lists").write_text("\n".join(lines), "utf-8")
        return jd.NBest.load(tmp_path / "lists", **options)

    return load


def facts(nbest):
    return [[(h.text, pytest.approx(h.log_prob), h.length) for h in s.hypotheses] for s in nbest]


@pytest.mark.parametrize("seed", range(4))
def test_a_native_file_keeps_everything(tmp_path, seed):
    rng = random.Random(seed)

    def hypothesis():
        text = "".join(rng.choices('a é\u0301\n\r\u2028"\\|<😀\0', k=rng.randrange(9)))
        details = {"tokens": (3, 1), "coverage": (rng.random(), 0.0), "features": {"lm": -1.5}}
        return jd.Hypothesis(text, -rng.random(), 2, rng.random(), cut_off=seed == 1, **details)

    nbest = jd.NBest(
        jd.Segment(
            id=line,
            part=part,
            source="Thanks.",
            source_length=2,
            approximate=True,
            step_rewards=(0.25,),
            hypotheses=tuple(hypothesis() for _ in range(rng.randrange(4))),
        )
        for line, part in [(0, None), (1, 0), (1, 1), (2, None)]
    )
    path = tmp_path / ("lists.jsonl.gz" if seed % 2 else "lists.jsonl")
    nbest.save(path)
    assert jd.NBest.load(path) == nbest


def test_every_record_names_its_version(load, tmp_path):
    load(RECORD).save(tmp_path / "out")
    assert json.loads((tmp_path / "out").read_text()) == {"version": 4, **json.loads(RECORD)}


def test_a_moses_file_keeps_log_probability_length_and_features(tmp_path):
    nbest = jd.NBest.from_lists([["Deux mots", ""]], [[-4.5, -3.0]], [[9, 1]])
    nbest = nbest.with_feature("lm", [[1.5, 2]]).rescore("length-norm")
    nbest.save(tmp_path / "out", format="moses")
    again = jd.NBest.load(tmp_path / "out")
    assert facts(again) == [[("Deux mots", -4.5, 9), ("", -3.0, 1)]]
    assert again[0].hypotheses[0].features == {"lm": 1.5}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0||| a b ||| -2", ("a b", -2, 3)),
        ("0 |||  ||| -2", ("", -2, 1)),
        ("0 ||| a b ||| d: 0 -7 lm: -4 ||| -2", ("a b", -2, 3)),
        ("0 ||| a b ||| LM0= -4 ||| -2 ||| 0-0 1-1", ("a b", -2, 3)),
        ("0 ||| a ||| LM0= -4 ||| -2 ||| 0-0 ||| 0=0", ("a", -2, 2)),
        ("0 ||| a@@ b ||| F0= -6 ||| -2", ("a@@ b", -6, 3)),
        ("0 ||| a b ||| F0= -6 F1= -2 F2= -1 ||| -3", ("a b", -3, 3)),
        ("0 ||| a b ||| F0= -3 Length= 3 F1= -2 ||| -3", ("a b", -3, 3)),
        ("0 ||| ab ||| 0-0 1-1 ||| WordScores= -1 -2 -3 ||| F0= -6 ||| -2", ("ab", -6, 3)),
    ],
)
def test_moses_and_marian_lines(load, line, expected):
    assert facts(load(line)) == [[expected]]


def test_normalized_costs_need_their_option(load):
    with pytest.raises(jd.JaxdebiasError, match=r"line 1: .*--normalized-costs"):
        load("0 ||| a b ||| 0.5")
    assert facts(load("0 ||| a b ||| 0.5", normalized_costs=True)) == [[("a b", -1.5, 3)]]


def test_a_fairseq_log(load):
    nbest = load(
        "Namespace(beam=2)",
        "S-1\tx@@ y",
        "H-1\t-1.0\ta@@ b",
        "P-1\t-1.0 -0.5 -1.5",
        "S-0\tz",
        "H-0\t-2.0\t",
        "D-0\t-2.0\t",
        "P-0\t-2.0",
        "Generate test with beam=2: BLEU4 = 0",
    )
    assert facts(nbest) == [[("", -2 * math.log(2), 1)], [("a@@ b", -3 * math.log(2), 3)]]
    joined = nbest.join_subwords()[1]
    assert (joined.source, joined.source_length, joined.hypotheses[0].text) == ("xy", 2, "ab")


def test_missing_and_shuffled_ids_stay_aligned(load):
    with pytest.warns(jd.JaxdebiasWarning, match="2 are missing") as caught:
        nbest = load("3 ||| d ||| -2", "1 ||| b ||| -1", "3 ||| D ||| -1")
    assert len(caught) == 1
    assert nbest.rescore("raw").best_texts() == ["", "b", "", "D"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([RECORD, RECORD[:-9]], "line 2: not valid JSON"),
        ([RECORD.replace("-0.41", "NaN")], "line 1: .*NaN"),
        ([RECORD.replace("-0.41", "-1e999")], "line 1"),
        ([RECORD.replace('"length": 3', '"size": 3')], "line 1: .*`length`"),
        (['{"version": 5, "lists": []}'], "line 1: format version 5"),
        (['{"x": ' + "[" * 1_000_000], "line 1: .*limit"),
        ([RECORD, RECORD], "id 0 occurs twice"),
        ([RECORD.replace('"id": 0', '"id": 0, "part": 1')], "id 0 lacks a part"),
        (["99999999 ||| a ||| -1"], "the limit"),
        (["0 ||| a ||| -1", "0 ||| b"], "line 2: expected 3 fields"),
        (["0 ||| a ||| F0= -1 ||| -1", "0 ||| a ||| F0= -1"], "line 2: expected 4 fields"),
        (["0 ||| a ||| b ||| -1"], r"line 1: .*\|\|\|"),
        (["0 ||| a ||| inf"], "line 1: .*finite"),
        (["H-0\t-1\ta"], "line 1: no P- line"),
        (["H-0\t-1\ta b", "P-0\t-1 -1 -1", "H-0\t-2\ta b", "P-0\t-1"], "line 4: .*cut short"),
        (["Just some text."], "line 1: not an n-best file"),
    ],
)
def test_bad_files(load, lines, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        load(*lines)


@pytest.mark.parametrize(
    ("method", "remedy"),
    [("cp", "jaxdebias score"), ("bp-norm:ratio=1", "--source"), ("cs:layer=0", "jaxdebias score")],
)
def test_what_a_file_lacks_is_named_with_its_remedy(load, method, remedy):
    with pytest.raises(jd.JaxdebiasError, match=remedy):
        load(RECORD).rescore(method)


@pytest.mark.parametrize(
    "lists",
    [
        ([["a"]], [[math.nan]], [[2]]),
        ([["a"]], [[-1, -2]], [[2]]),
        (["a"], [-1], [2]),
        ([["a"]], [[-1]], [[0]]),
    ],
)
def test_bad_plain_lists(lists):
    with pytest.raises(jd.JaxdebiasError):
        jd.NBest.from_lists(*lists)


@pytest.mark.filterwarnings("ignore:.*are missing")
@pytest.mark.parametrize(
    ("name", "hypotheses", "first"),
    [
        ("marian.b5.nbest", 500, (-1.66407, 9)),
        ("marian.normalized.nbest", 90, (-1.66408, 9)),
        ("marian.word-scores.nbest", 90, (-1.66407, 9)),
        ("moses.nbest", 300, (-14.6262, 10)),
        ("nematus.nbest", 500, (-0.247528422963 * 22, 22)),
    ],
)
def test_real_lists(data, name, hypotheses, first):
    nbest = jd.NBest.load(data / "nbest" / name, normalized_costs="nematus" in name)
    assert sum(len(segment.hypotheses) for segment in nbest) == hypotheses
    assert facts(nbest)[0][0][1:] == first
    assert all(nbest.rescore("s-hsr:regressor=linear").best_texts())


def test_a_real_fairseq_log(data):
    with pytest.warns(jd.JaxdebiasWarning, match="are missing"):
        nbest = jd.NBest.load(data / "nbest" / "fairseq.1best.log")
    (found,) = nbest[2111].hypotheses
    assert found.log_prob == pytest.approx(-1.39722 * 6 * math.log(2), abs=1e-3)
