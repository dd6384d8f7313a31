import json
import random
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.cli import main
from jaxdebias.features.token_states import Embedded
from jaxdebias.reviewing import coverage

FIRST, SECOND = "The museum opens at nine.", "Children under twelve must come with an adult."
PREMIER, SUIVANT = (
    "Le musée ouvre à neuf heures.",
    "Les enfants de moins de douze ans doivent venir avec un adulte.",
)


def test_a_missing_and_an_added_sentence_are_found_where_they_are():
    whole, short, long = jd.review(
        [f"{FIRST} {SECOND}", f"{FIRST} {SECOND}", FIRST],
        [f"{PREMIER} {SUIVANT}", PREMIER, f"{PREMIER} {SUIVANT}"],
    )
    assert whole.findings == ()
    (omitted,), (added,) = short.findings, long.findings
    assert (omitted.kind, added.kind) == ("omission", "addition")
    assert omitted.text == short.source[omitted.start : omitted.stop]
    assert SECOND[:-1] in omitted.text
    assert "museum" not in omitted.text
    assert "enfants de moins" in long.translation[added.start : added.stop]
    assert short.omission > 5 * whole.omission
    assert max(short.confidence, long.confidence) < whole.confidence
    assert short.confidence < 0.4  # Two thirds of it are missing.


def test_a_copy_gets_no_confidence_however_sure_the_model_was():
    (copy,) = jd.review(SECOND, SECOND, log_probs=[-0.01])
    assert ([each.kind for each in copy.findings], copy.confidence < 0.1) == (
        ["untranslated"],
        True,
    )


def test_blank_sides_and_bad_input():
    blank, dropped, invented = jd.review(["", "Hello", " "], ["", "", "Bonjour"])
    assert (blank.confidence, blank.findings) == (1, ())
    assert (dropped.omission, dropped.findings) == (1, (jd.Finding("omission", 0, 5, "Hello"),))
    assert (invented.confidence, invented.findings[0].kind) == (0, "addition")
    with pytest.raises(jd.JaxdebiasError, match="line counts differ"):
        jd.review(["a", "b"], ["a"])
    with pytest.raises(jd.JaxdebiasError, match="at most 0"):
        jd.review(["a"], ["a"], log_probs=[0.5])


def test_spans_count_the_characters_that_were_given():
    source = f"  Cafe\u0301 😀 prices rose. {SECOND}"
    (found,) = jd.review(source, "Les prix du café ont augmenté.")[0].findings
    assert source[found.start : found.stop].strip(". ") == SECOND[:-1]


def test_an_omission_beyond_the_encoders_positions():
    numbers = range(100, 180)
    source = " ".join(f"Room {n} is closed today." for n in numbers)
    translation = " ".join(f"La salle {n} est fermée aujourd'hui." for n in numbers)
    findings = jd.review(f"{source} {FIRST} {SECOND} Dogs stay outside.", translation)[0].findings
    assert "twelve must come" in [each for each in findings if each.kind == "omission"][-1].text


@pytest.mark.parametrize("tokens", [40, 9000])
def test_coverage_finds_a_planted_gap_at_any_length(tokens):
    states = np.random.default_rng(0).normal(size=(tokens, 256)).astype(np.float32)
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    gap = range(tokens // 2, tokens // 2 + 12)
    whole, rest = (
        Embedded(each, [(at, at + 1) for at in range(len(each))])
        for each in (states, np.delete(states, gap, 0))
    )
    covered = coverage.coverage_of(whole, rest, coverage.SOURCE)
    assert covered.runs() == [gap]
    assert np.flatnonzero(covered.losses > 0.1).tolist() == list(gap)


def test_the_worst_run_equals_brute_force():
    rng = random.Random(0)
    for _ in range(200):
        values = [rng.uniform(-1, 1) for _ in range(rng.randint(1, 30))]
        best = max(sum(values[a:b]) for b in range(len(values) + 1) for a in range(b + 1))
        sums = [sum(values[run.start : run.stop]) for run in coverage.runs_above(values, 2)]
        assert bool(sums) == (best > 2)
        assert all(2 < each <= best + 1e-9 for each in sums)


@pytest.mark.parametrize(
    ("source", "translation", "kind", "text"),
    [
        (
            "The city will spend 7 million euros.",
            "La ville dépensera 70 millions d'euros.",
            "number",
            "70 millions",
        ),
        ("The deposit is 2,000 euros.", "La caution est de 2 euros.", "number", "2"),
        (
            "Store the sample at -20 degrees.",
            "Conservez l'échantillon à 20 degrés.",
            "number",
            "20 degrés",
        ),
        ("The wall is 40 feet high.", "Die Mauer ist 40 Meter hoch.", "number", "40 Meter"),
        (
            "DO NOT FEED THE ANIMALS",
            "DO NOT FEED THE ANIMALS",
            "untranslated",
            "DO NOT FEED THE ANIMALS",
        ),
        (
            "Could not open {path} for writing.",
            "Impossible d'ouvrir {chemin} en écriture.",
            "placeholder",
            "{chemin}",
        ),
        (
            "The shop is closed because of the weather.",
            "Le magasin est fermé à cause du weather.",
            "untranslated",
            "weather",
        ),
        (
            "We met Johansson at the station last week.",
            "Nous avons rencontré Takeda à la gare la semaine dernière.",
            "name",
            "Takeda",
        ),
        (
            "The president met Johansson at the station.",
            "Le président a rencontré à la gare.",
            "omission",
            "Johansson",
        ),
    ],
)
def test_what_is_wrong_is_marked(source, translation, kind, text):
    (review,) = jd.review(source, translation)
    assert (kind, text) in [(each.kind, each.text) for each in review.findings]
    for each in review.findings:
        assert (
            each.text
            == (source if each.kind == "omission" else translation)[each.start : each.stop]
        )


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("The stadium holds 48,500 people.", "そのスタジアムは4万8500人を収容する。"),
        ("The museum is open 2-6 pm.", "Das Museum ist von 14 bis 18 Uhr geöffnet."),
        ("Our number is 0199001234.", "Notre numéro est le 01 99 00 12 34."),
        (
            "Use tar --list --verbose --file to see it.",
            "Utilisez tar --list --verbose --file pour le voir.",
        ),
        ("How much does it cost?", "多少钱？"),
        ("The tsunami caused chaos in the city.", "Le tsunami a causé le chaos dans la ville."),
        ("The chef answered with a tweet.", "O chef respondeu com um tweet."),
        (
            "The nation has a long tradition of cuisine.",
            "La nation a une longue tradition de cuisine.",
        ),
        ("They flew from Germany to the Netherlands.", "Ils ont volé de l'Allemagne aux Pays-Bas."),
    ],
)
def test_what_is_right_is_not(source, translation):
    assert jd.review(source, translation)[0].findings == ()


def test_a_block_of_code_may_stay_as_it_is():
    code = ["```", "echo this is the end of it", "```"]
    reviews = jd.review([*code, code[1]], [*code, code[1]])
    assert [(bool(each.findings), each.confidence > 0.9) for each in reviews] == [
        *[(False, True)] * 3,
        (True, False),
    ]


def test_a_language_that_the_encoder_lacks_gets_only_the_checks():
    source = f"{SECOND} It costs 40 rupees."
    nepali = "बाह्र वर्षमुनिका बालबालिका वयस्कसँग आउनुपर्छ। यसको मूल्य ७० रुपैयाँ पर्छ।"
    with pytest.warns(jd.JaxdebiasWarning, match="does not know Nepali") as warnings:
        first, second, french = jd.review([source, source, FIRST], [nepali, nepali, PREMIER])
    assert len(warnings) == 1
    assert [(each.kind, each.text) for each in first.findings] == [("number", "७०")]
    assert (second.unsupported_languages, french.unsupported_languages) == (("ne",), ())
    assert "does not know Nepali" in first._repr_html_()


def test_languages_may_be_given_for_lines_too_short_to_tell():
    (review,) = jd.review("Open folder", "Ouvrir folder", source_lang="en", target_lang="fr-CA")
    assert [(each.kind, each.text) for each in review.findings] == [("untranslated", "folder")]
    with pytest.raises(jd.JaxdebiasError, match="unknown target language"):
        jd.review("a", "b", target_lang="French")


def test_translate_tells_the_review_what_it_protected_and_took_from_a_glossary(t5_small):
    lines = [
        "```",
        "echo this is the end of it",
        "```",
        'Click <a href="/help/getting-started" class="big blue link">here</a> to open the house.',
        "The motto is keep calm and carry on.",
    ]
    glossary, keep = {"house": "home sweet home page"}, ["keep calm and carry on"]
    results = t5_small.translate(lines, review=True, glossary=glossary, keep=keep, preset="quick")
    assert "home sweet home page" in results[3].text
    assert keep[0] in results[4].text
    assert [each.review.findings for each in results] == [()] * len(lines)


class _Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_the_command_writes_json_lines_or_a_page_in_which_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    markup = '<script>alert("x")</script> <img src=x> &amp;'
    Path("src").write_text(f"{FIRST}\n{markup} {SECOND}\n", "utf-8")
    Path("out").write_text(f"{PREMIER}\n{markup}\n", "utf-8")
    for name, status in (("review.jsonl", 0), ("review.html", 0), ("src", 2)):
        with pytest.raises(SystemExit) as ending:
            main(["review", "--source", "src", "--translation", "out", "-o", name])
        assert ending.value.code == status
    first, second = map(json.loads, Path("review.jsonl").read_text("utf-8").splitlines())
    assert (first["version"], first["line"], first["findings"]) == (2, 1, [])
    assert second["findings"][0]["kind"] == "omission"
    page = _Page(Path("review.html").read_text("utf-8"))
    assert "mark" in page.tags
    assert not page.tags & {"script", "img", "link"}
    assert "missing from the translation" in page.text  # The legend.
    assert page.text.index(markup) < page.text.index(FIRST)


def test_translate_stream_and_a_file_give_the_same_review(t5_small, tmp_path):
    lines, options = [f"  {FIRST}  {SECOND}", ""], {"preset": "quick"}
    results = t5_small.translate(lines, review=True, **options)
    assert [(r.review.source, r.review.translation) for r in results] == [
        (line, result.text) for line, result in zip(lines, results, strict=True)
    ]
    assert results == list(t5_small.stream(lines, review=True, **options))
    (tmp_path / "in").write_text("\n".join(lines) + "\n")
    t5_small.translate_file(tmp_path / "in", tmp_path / "out", review=tmp_path / "r", **options)
    saved = [json.loads(line)["confidence"] for line in (tmp_path / "r").read_text().splitlines()]
    assert saved == [result.review.confidence for result in results]
    with pytest.raises(jd.JaxdebiasError, match="same file"):
        t5_small.translate_file(tmp_path / "in", tmp_path / "out", review=tmp_path / "in")
