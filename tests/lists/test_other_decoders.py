"""The files of CTranslate2, Sockeye and OpenNMT-py, and the odd forms of Moses's and fairseq's."""

import math

import pytest

import jaxdebias as jd
from benchmarks import peers
from benchmarks.common import MODEL
from jaxdebias.checkpoints.load import load_checkpoint


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "lists").write_text(text, "utf-8")
        nbest = jd.NBest.load(tmp_path / "lists", **options)
        return [[(h.text, round(h.log_prob, 4), h.length) for h in s.hypotheses] for s in nbest]

    return load


@pytest.mark.parametrize("penalty", [0, 1])
def test_ctranslate2s_file_equals_its_python_results(tmp_path, penalty):
    import ctranslate2

    translator = ctranslate2.Translator(str(peers.converted(MODEL)), compute_type="float32")
    vocabulary = load_checkpoint(MODEL, dtype="int8").tokenizer.source
    texts = [f"translate English to French: {t}" for t in ("The bridge is old.", "We leave soon.")]
    sources = [[*map(vocabulary.piece, vocabulary.encode(text)), "</s>"] for text in texts]
    (tmp_path / "in").write_text("".join(f"{' '.join(source)}\n" for source in sources), "utf-8")
    options = {"beam_size": 4, "num_hypotheses": 4, "length_penalty": penalty}
    translator.translate_file(
        str(tmp_path / "in"), str(tmp_path / "out"), with_scores=True, **options
    )
    read = jd.NBest.load(tmp_path / "out", list_size=4, length_penalty=penalty)

    found = [result.hypotheses for result in translator.translate_batch(sources, **options)]
    forced = [translator.score_batch([s] * 4, row) for s, row in zip(sources, found, strict=True)]
    given = jd.NBest.from_lists(
        [[" ".join(tokens) for tokens in row] for row in found],
        [[sum(each.log_probs) for each in row] for row in forced],
        [[len(each.log_probs) for each in row] for row in forced],
    )
    for method in ("raw", "length-norm", "s-hsr:regressor=linear"):
        for ours, theirs in zip(read.rescore(method), given.rescore(method), strict=True):
            assert [(h.text, h.length, h.log_prob) for h in ours.hypotheses] == [
                (h.text, h.length, pytest.approx(h.log_prob, abs=1e-3)) for h in theirs.hypotheses
            ]


CTRANSLATE2 = "-0.5 ||| a b\n-1 ||| \n0 ||| \n0 ||| \n-0.25 ||| c\n-2e+00 ||| d\n"
SOCKEYE = (
    '{"score": 0.5, "scores": [[0.5], [1.0]], "sentence_id": 1, "translation": "a b", '
    '"translations": ["a b", "c"]}\n{"score": -Infinity, "sentence_id": 2, "translation": ""}\n'
)
OPENNMT = """[2024-01-01 10:00:00,000 INFO] Translating shard 0.
SENT 1: ['x', "y'"]
PRED 1: a b
PRED SCORE: -1.5000

BEST HYP:
[-1.5000] ['a', 'b']
[-2.0000] []
[2024-01-01 10:00:01,000 INFO]
SENT 2: None
PRED 2: c
PRED SCORE: -0.2500
"""
FAIRSEQ = "S-0\tx\nH-0\t-0.5\ta\nP-0\t-0.75 -0.25\n"


def test_each_file_gives_sums_of_natural_logarithms(load):
    assert load(CTRANSLATE2, list_size=2, length_penalty=1) == [
        [("a b", -1.5, 3), ("", -1, 1)], [], [("c", -0.5, 2), ("d", -4, 2)]
    ]  # fmt: skip
    assert load(SOCKEYE) == [[("a b", -1.5, 3), ("c", -2, 2)], []]
    assert load(SOCKEYE, length_penalty=0)[0] == [("a b", -0.5, 3), ("c", -1, 2)]
    assert load(OPENNMT, length_penalty=0) == [[("a b", -1.5, 3), ("", -2, 1)], [("c", -0.25, 2)]]
    with pytest.warns(jd.JaxdebiasWarning, match="--length-penalty"):
        assert load(OPENNMT)[1] == [("c", -0.75, 2)]  # It divides by start token, "c" and EOS.


def test_a_length_penalty_may_have_an_offset(load):
    wu = load(OPENNMT, length_penalty=2, length_offset=5)
    assert wu[0][0] == ("a b", -1.5 * ((5 + 4) / 6) ** 2, 3)
    assert load(SOCKEYE, length_penalty=2, length_offset=1)[0] == [("a b", -2, 3), ("c", -2.25, 2)]


def test_ctranslate2_answers_a_blank_line_with_the_target_prefix(load):
    text = (
        "0 ||| fra_Latn\n0 ||| fra_Latn\n-0.5 ||| fra_Latn a\n-1 ||| fra_Latn b\n0 ||| x\n0 ||| x"
    )
    found = load(text, list_size=2, length_penalty=1)
    assert found == [[], [("fra_Latn a", -1.5, 3), ("fra_Latn b", -3, 3)], []]


def test_eole_may_print_token_ids(load):
    log = "SENT 1: ['x']\nPRED 1: 5 81\nPRED SCORE: -0.5000\nESTIM SCORE: 1.0000\n\nBEST HYP:\n"
    with pytest.warns(jd.JaxdebiasWarning, match="token ids"):
        found = load(f"{log}[-0.5000] [5, 81]\n[-1.0000] [7]\n", length_penalty=1)
    assert found == [[("5 81", -2, 3), ("7", -3, 2)]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CTRANSLATE2, {}, "line 1: .* --list-size"),
        (CTRANSLATE2, {"list_size": 2}, "--length-penalty"),
        (CTRANSLATE2, {"list_size": 3, "length_penalty": 0}, "line 3: .* a list begins here"),
        (CTRANSLATE2 + "-1 ||| e", {"list_size": 2, "length_penalty": 0}, "1 of 2 lines"),
        (SOCKEYE.replace(', "c"', ""), {}, "line 1: not a whole record"),
        ('{"score": -1.0, "sentence_id": 1, "translation": "a"}', {}, "line 1: .* --greedy"),
        (SOCKEYE, {"length_offset": -1}, "offset must be from 0"),
        (CTRANSLATE2, {"length_offset": 5}, "--length-offset does not apply to CTranslate2"),
        (SOCKEYE, {"list_size": 2}, "--list-size does not apply to Sockeye"),
        (OPENNMT.replace("SENT 2", "SENT 1"), {"length_penalty": 0}, "id 0 occurs twice"),
        (OPENNMT + "SENT 3: ['z']", {"length_penalty": 0}, "line 13: no prediction"),
        (FAIRSEQ, {"log_base": "10"}, "unknown base"),
    ],
)
def test_what_cannot_be_read_is_named(load, text, options, message):
    with pytest.raises(jd.JaxdebiasError, match=message):
        load(text, **options)


def test_fairseqs_base_is_told_from_the_log_or_named_as_a_doubt(load):
    natural, in_bits = [[("a", -1, 2)]], [[("a", round(-math.log(2), 4), 2)]]
    assert (
        load(f"| [en] dictionary: 900 types\n{FAIRSEQ}") == load(FAIRSEQ, log_base="e") == natural
    )
    assert load(FAIRSEQ.replace("P-0", "D-0\t-0.5\ta\nP-0")) == in_bits
    with pytest.warns(jd.JaxdebiasWarning, match="--log-base e"):
        assert load(FAIRSEQ) == in_bits


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (FAIRSEQ + "H-0\t-inf\tb\nP-0\t-inf -0.1\n", {"log_base": "e"}),
        ("0 ||| a ||| F0= -1 ||| -1\n0 ||| b ||| F0= -inf ||| -inf\n", {}),
    ],
)
def test_an_impossible_hypothesis_is_left_out(load, text, options):
    with pytest.warns(jd.JaxdebiasWarning, match="left out 1 hypothesis"):
        assert load(text, **options) == [[("a", -1, 2)]]


@pytest.mark.parametrize(
    "text",
    [
        "0 ||| a ||| LM0= -14.2 WordPenalty0= -4 ||| -1.5 |||  ||| \n",
        "0 ||| a ||| F0=-1.5 ||| -0.75\n",
        '{"version":1.0,"id":0.0,"hypotheses":[{"text":"a","log_prob":-1.5,"length":2.0}]}',
    ],
)
def test_forms_that_other_tools_write(load, text):
    assert load(text) == [[("a", -1.5, 2)]]
