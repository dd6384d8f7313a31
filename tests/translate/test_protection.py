"""Users' text comes through whole, with `t5-small` and with a Marian that we trained."""

import random
import re
from pathlib import Path

import pytest

import jaxdebias as jd
from tests.support.checkpoints import CORPUS
from tests.support.spans import is_well_nested, with_random_spans

pytestmark = pytest.mark.filterwarnings("ignore:the length limit")
QUICK = {"beam_size": 4, "method": "length-norm", "batch_size": 8}

KEPT = {
    "About 10⁶ cells were counted.": ["10⁶"],
    "Add ½ cup of milk.": ["½"],
    "Dvořák was born near Prague 🎉": ["Dvořák", "🎉"],
    "Welcome back, {name}! Could not open %s or %(count)d files.": ["{name}", "%s", "%(count)d"],
    "Press the <b>green</b> button.": ["<b>", "</b>"],
    "# Run `make clean` before the **red** light.": ["# ", "`make clean`", " **"],
    r"See https://example.com/a-b, /~team/ and C:\Users now.": [
        "https://example.com/a-b",
        "/~team/",
        r"C:\Users",
    ],
    "    The garden is quiet.\tThe apple is red.\t12": ["    ", "\t12"],
}
UNTOUCHED = ["👍", "https://example.com/green-house", "```", "the code", "```", "12\t{x}"]


@pytest.fixture(scope="module", params=["t5", "marian"])
def translator(request):
    if request.param == "t5":
        return request.getfixturevalue("t5_small")
    run = Path(__file__).parents[1] / "stored" / "v1" / "run"
    return jd.Translator.from_pretrained(run, source_lang="en", target_lang="de")


def texts(translator, lines, **options):
    return [each.text for each in translator.translate(lines, **QUICK | options)]


@pytest.mark.filterwarnings("ignore:unknown tokens")
def test_each_kind_comes_back_once(translator):
    outputs = texts(translator, [*KEPT, *UNTOUCHED])
    for spans, output in zip(KEPT.values(), outputs, strict=False):
        assert [output.count(span.strip() or span) for span in spans if "*" not in span] == [
            1 for span in spans if "*" not in span
        ], output
    assert (outputs[5].count("**"), outputs[7].count("\t")) == (2, 2)
    assert outputs[len(KEPT) :] == UNTOUCHED


@pytest.mark.filterwarnings("ignore:unknown tokens")
def test_random_spans_in_real_sentences(translator):
    rng = random.Random(0)
    cases = [with_random_spans(rng.choice(CORPUS[:3]), rng) for _ in range(20)]
    for (_, spans), output in zip(
        cases, texts(translator, [line for line, _ in cases]), strict=True
    ):
        assert [output.count(span) for span in spans] == [1] * len(spans), output
        assert is_well_nested(output)


def test_what_t5_makes_of_them(t5_small):
    lines = [
        "Press the <b>green</b> button to start.",
        "Are you ready?",
        "The old bridge is closed.",
        "THE OLD BRIDGE IS CLOSED.",
    ]
    tagged, ready, plain, capitals = texts(t5_small, lines)
    assert "le bouton <b>vert</b> pour" in tagged
    assert ready.startswith("Êtes-vous prêt")
    assert capitals == plain.upper()
    assert texts(t5_small, ["It is good."], target_prefix="Ça")[0].startswith("Ça ")
    with pytest.raises(jd.JaxdebiasError, match="cannot write 🎉"):
        t5_small.translate("It is good.", target_prefix="🎉")


def test_without_protection_the_model_gets_the_line_as_it_is(t5_small):
    with pytest.warns(jd.JaxdebiasWarning, match="unknown tokens"):
        assert texts(t5_small, ["  Are you ready?"], protect=False)[0].startswith("tes-vous")


def test_a_glossary_and_phrases(t5_small):
    glossary = {"DRESSING ROOM": "vestiaire", "room": "chambre", "masterpiece": "chef-d'œuvre"}
    lines = ["He left the dressing room early.", "This film is a masterpiece."]
    first, second = texts(t5_small, lines, glossary=glossary)
    assert re.search(r"vestiaire \w+", first)  # Not added at the end.
    assert ("chambre" in first, "chef-d'œuvre" in second) == (False, True)
    (output,) = texts(
        t5_small, ["The house is small."], required=["minuscule"], forbidden=["maison"]
    )
    assert ("minuscule" in output, "maison" in output) == (True, False)


def test_with_no_room_a_span_is_put_in_and_a_term_is_named(tiny):
    with pytest.warns(jd.JaxdebiasWarning, match="could not be placed on line 2$"):
        outputs = texts(
            tiny,
            ["The {a} is {b}.", "The house."],
            max_length=2,
            glossary={"house": "petite maison calme"},
        )
    assert (outputs[0].count("{a}"), outputs[0].count("{b}")) == (1, 1)


@pytest.mark.filterwarnings("ignore:unknown tokens")
def test_saved_lists_rescore_to_the_same_text(tiny, tmp_path):
    source, output, lists = (tmp_path / name for name in ("in.srt", "out", "lists"))
    source.write_text(
        "1\n00:00:04,100 --> 00:00:06,750\n<i>The {x} is</i> small.\t- OK\n\n", "utf-8"
    )
    with pytest.warns(jd.JaxdebiasWarning, match="line 2 looks like subtitles") as seen:
        tiny.translate_file(source, output, nbest_out=lists, beam_size=4, max_length=12)
    assert sum("subtitles" in str(each.message) for each in seen) == 1
    written = output.read_text("utf-8").splitlines()
    assert written[:2] == ["1", "00:00:04,100 --> 00:00:06,750"]
    assert jd.NBest.load(lists).rescore().best_texts() == written
