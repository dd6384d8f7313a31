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


def test_t5_tells_an_acronym_from_a_word_in_capitals(t5_small):
    lines = ["THE US AND CHINA SIGN A TRADE DEAL", "PLEASE JOIN US FOR DINNER", "THE UK LEAVES"]
    expected = ["ÉTATS-UNIS", "NOUS", "ROYAUME-UNI"]
    for word, output in zip(expected, texts(t5_small, lines), strict=True):
        assert word in output


def test_t5_chooses_the_capital_that_it_cannot_write(t5_small):
    lines = ["Your changes have been saved.", "The price of oil has doubled."]
    changes, oil = t5_small.translate(lines, target_lang="de", **QUICK)
    assert (changes.text.split()[1], oil.text.split()[1]) == ("Änderungen", "Ölpreis")


def test_without_protection_the_model_gets_the_line_as_it_is(t5_small):
    with pytest.warns(jd.JaxdebiasWarning, match="unknown tokens"):
        assert texts(t5_small, ["  Are you ready?"], protect=False)[0].startswith("tes-vous")


def test_what_t5_used_to_drop_or_invent(t5_small):
    expected = {
        '"I do not know. Ask him."': r'"Je ne .*\. Demand.*\."',
        "Good food 🍕 The waiter was slow 🐌 We paid by card": r".* 🍕 Le serveur .* 🐌 .* carte",
        "We can&rsquo;t find your order.": r"Nous ne pouvons (pas )?trouver votre commande\.",
        "The rent is ₹18,000 a month.": r"Le loyer est de ₹18,000 par mois\.",
        "Home - About - Contact": r"Accueil - À propos - .*",
        "ha ha ha ha ha ha": r"ha( ha){,5}",
        "Se&ttings": r"Paramè&tres",
        "{n, plural, other {# days}}": r"\{n, plural, other \{# jours\}\}",
        "File not found.\n": r"\w+ non trouvé\.\n",
    }
    for pattern, output in zip(expected.values(), texts(t5_small, list(expected)), strict=True):
        assert re.fullmatch(pattern, output), output
    (streamed,) = t5_small.stream(["File not found.\n"], **QUICK)
    assert streamed.text.endswith("trouvé.")


def test_patterns_of_your_own(t5_small):
    assert "Green House" in texts(t5_small, ["We saw the Green House."], keep=[r"Green \w+"])[0]
    assert t5_small.signature(keep="a") not in (t5_small.signature(), t5_small.signature(keep="b"))
    with pytest.raises(jd.JaxdebiasError, match="keep has no effect while protect is off"):
        t5_small.translate("OK", keep="a", protect=False)


def test_an_entry_replaces_the_models_word_and_nothing_is_added(t5_small):
    glossary = {"coach": "sélectionneur", "house": "demeure", "car": "automobile", "area": "coin"}
    expected = {
        "The coach is tired.": "Le sélectionneur est fatigué.",
        "The houses are small.": "Les demeures sont petites.",
        "The car is red.": "L'automobile est rouge.",
        "House": "Demeure",
    }
    *outputs, misread = texts(t5_small, [*expected, "This area is quiet."], glossary=glossary)
    assert outputs == list(expected.values())
    assert re.fullmatch(r"\w+ coin est \w+\.", misread)  # The model takes `coin` for English.
    with pytest.raises(jd.JaxdebiasError, match="forbidden, but the glossary demands it"):
        texts(t5_small, ["The house."], glossary=glossary, forbidden=["demeure"])


def test_a_required_phrase_replaces_a_word_or_is_reported(t5_small):
    lines, required = ["The house is small."] * 3, [["demeure"], ["petite"], ["éléphant"]]
    with pytest.warns(jd.JaxdebiasWarning, match="could not be placed on line 3$"):
        outputs = texts(t5_small, lines, required=required)
    assert outputs == ["La demeure est petite.", *["La maison est petite."] * 2]
    (output,) = texts(t5_small, lines[:1], required=["minuscule"], forbidden=["maison"])
    assert ("minuscule" in output, "maison" in output) == (True, False)


def test_with_no_room_spans_and_entries_are_put_in(tiny):
    lines = ["The {a} is {b}.", "The house."]
    first, second = texts(tiny, lines, max_length=2, glossary={"house": "petite maison calme"})
    assert (first.count("{a}"), first.count("{b}")) == (1, 1)
    assert "petite maison calme" in second.lower()


@pytest.mark.filterwarnings("ignore:unknown tokens")
def test_saved_lists_rescore_to_the_same_text(tiny, tmp_path):
    source, output, lists = (tmp_path / name for name in ("in.txt", "out", "lists"))
    source.write_text(
        "1\n00:00:04,100 --> 00:00:06,750\n<i>The {x} is</i> small.\t- OK\n\n", "utf-8"
    )
    with pytest.warns(jd.JaxdebiasWarning, match="line 2 looks like subtitles") as seen:
        tiny.translate_file(source, output, nbest_out=lists, beam_size=4, max_length=12)
    assert sum("subtitles" in str(each.message) for each in seen) == 1
    written = output.read_text("utf-8").splitlines()
    assert written[:2] == ["1", "00:00:04,100 --> 00:00:06,750"]
    assert jd.NBest.load(lists).rescore().best_texts() == written
