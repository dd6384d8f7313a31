"""Spans, layout and tags, with a tokenizer that knows only ASCII and a model that is made up."""

import random
import re
import unicodedata

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.text.alignment import Alignment
from jaxdebias.text.glossary import Glossary
from jaxdebias.text.layout import with_structure
from jaxdebias.text.lines import numbered_lines
from jaxdebias.text.masking import Masker
from jaxdebias.text.segmentation import segment
from jaxdebias.text.spans import mark_spans
from jaxdebias.text.spelling import Alphabet
from tests.support.spans import SPANS, is_well_nested, with_random_spans

ASCII = Alphabet(
    lambda text: [ord(c) if c.isascii() else 0 for c in unicodedata.normalize("NFKC", text)],
    lambda tokens: "".join(map(chr, tokens)),
    unknown_token=0,
)
MASKER = Masker(ASCII, ASCII, None, protects=True)


@pytest.mark.parametrize("span", SPANS)
def test_each_kind_of_span_is_found_whole(span):
    assert [s.text for s in mark_spans(f"We saw {span}, twice.", ASCII).spans] == [span]


@pytest.mark.parametrize(
    "text",
    ["Up 5% since 24/7 and/or 100% sure", "It costs $5 & more", "f*** [sic] a*b", "a ﬁne day…"],
)
def test_ordinary_text_holds_none(text):
    assert mark_spans(text, ASCII).spans == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  - [x] Buy milk.  ", ["  - [x] ", "Buy milk.", "  "]),
        ("a\t\tb c\t12\t", [None, "a", "\t\t", "b c", "\t12\t"]),
        ("<p><b>Stop. Go.</b></p> 🎉", ["<p><b>", "Stop.", None, "Go.", "</b></p> 🎉"]),
        (
            "It is approx. 40 kg. See Eq. 2. It ended.",
            [None, "It is approx. 40 kg.", None, "See Eq. 2.", None, "It ended.", ""],
        ),
        ("See http://a.b/C. D is `x. Y`.", [None, "See http://a.b/C.", None, "D is `x. Y`.", ""]),
        ("00:00:04,100 --> 00:00:06,750", ["00:00:04,100 --> 00:00:06,750"]),
    ],
)
def test_only_sentences_reach_the_model(line, expected):
    sentences, rest = segment(next(numbered_lines(line, None)), ASCII, "en")
    assert [*(x for s in sentences for x in (s.before, str(s.marked))), rest] == expected


def test_fenced_code_is_left_and_an_open_fence_is_named():
    lines = numbered_lines(["a", "```sh", "b", "```", "c", "~~~", "d"], None)
    with pytest.warns(jd.JaxdebiasWarning, match="fence on line 6 is never closed"):
        assert [line.text for line in with_structure(lines) if not line.is_code] == ["a", "c"]


def restored(masked, output, attention):
    sizes = [[len(word) for word in text.split()] for text in (masked.text, output)]
    return masked.restore(
        output, lambda kept: Alignment(attention, masked.text, sizes[0], output, sizes[1], kept)
    )


def test_tags_follow_their_words_and_a_dropped_span_its_neighbours():
    masked = MASKER.mask(mark_spans("a <i><b>red</b> car</i> for {name} today", ASCII))
    assert masked.text == "a red car for X1 today"
    attention = np.eye(6)[[0, 2, 1, 3, 5]]
    assert (
        restored(masked, "une auto rouge pour demain", attention)
        == "une <i>auto <b>rouge</b></i> pour {name} demain"
    )


@pytest.mark.parametrize("seed", range(300))
def test_whatever_the_model_writes_each_span_comes_back_once(seed):
    rng = random.Random(seed)
    line, spans = with_random_spans("the old bridge over our river is closed today", rng)
    masked = MASKER.mask(mark_spans(line, ASCII))
    words = rng.choices(masked.text.split(), k=rng.randrange(15))
    attention = np.random.default_rng(seed).random((len(words), len(masked.text.split()))) ** 8
    output = restored(masked, " ".join(words), attention)
    assert [output.count(span) for span in spans] == [1] * len(spans)
    assert is_well_nested(output)
    assert not re.search(r"\bX\d", output)


def test_the_longest_term_wins_in_any_case_and_only_as_whole_words():
    glossary = Glossary.of({"room": "salle", "dressing room": "vestiaire", "好": "bien"})
    assert glossary.find("Dressing  ROOM, rooms, room 很好") == [
        (0, 14, "vestiaire"),
        (23, 27, "salle"),
        (29, 30, "bien"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "a, b\tx y\nc\tz\n",
        '\ufeffSource,Target\r\n"a, b",x y\r\n,\r\nc,z\r\n',
        "a, b;x y;\nc;z;\nC;z;",
        'sep=;\n"a, b";"x y"\nc;z',
    ],
)
def test_a_glossary_as_spreadsheets_save_it(tmp_path, content):
    (tmp_path / "terms").write_text(content, "utf-8", newline="")
    assert (
        Glossary.of(tmp_path / "terms").digest() == Glossary.of({"a, b": "x y", "c": "z"}).digest()
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tx\nb\ty\nA\tz\n", "line 3: 'A' is 'z' here, but 'x' at .*line 1"),
        ("a\tx\nb\n", "line 2: expected a source"),
    ],
)
def test_a_bad_glossary_names_its_lines(tmp_path, content, message):
    (tmp_path / "terms").write_text(content)
    with pytest.raises(jd.JaxdebiasError, match=message):
        Glossary.of(tmp_path / "terms")


@pytest.mark.filterwarnings("ignore:.*lone carriage return")
@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a,b\rc,d\r", "end in CR alone"), (b"Target,Source\nb,a\n", "must be the first column")],
)
def test_a_glossary_that_would_be_misread_is_refused(tmp_path, content, message):
    (tmp_path / "terms.csv").write_bytes(content)
    with pytest.raises(jd.JaxdebiasError, match=message):
        Glossary.of(tmp_path / "terms.csv")
