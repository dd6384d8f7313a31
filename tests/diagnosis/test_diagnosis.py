import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sacrebleu
from matplotlib.colors import same_color

import jaxdebias as jd
from jaxdebias import plots
from jaxdebias.cli import main

SOURCES = ["it is raining", "the cat sleeps", "we have 3 dogs", "good " * 11 + "<b>day</b>"]
REFERENCES = ["il pleut fort", "le chat dort", "nous avons 3 chiens", "bonne journée à tous"]


def lists(*rows):
    texts, log_probs = [list(row) for row in rows], [list(row.values()) for row in rows]
    lengths = [[len(text.split()) + 1 for text in row] for row in rows]
    return jd.NBest.from_lists(texts, log_probs, lengths, sources=SOURCES)


NARROW = lists(
    {"il pleut fort": -3, "il pleut": -4},
    {"un chien": -5, "un chat": -6},
    {"nous avons 5 chiens": -4, "nous avons 3 chiens": -2},
    {"bonne journée à tous": -6, "bonne": -7},
)
WIDE = lists(
    {"": -1, "il": -2, "il pleut fort": -3},
    {"le chat dort": -2, "un chien": -5},
    {"nous avons 3 chiens": -2, "nous": -3},
    {"bonne journée à tous": -6, "bonne": -7},
)


@pytest.fixture(scope="module")
def diagnosis():
    return jd.diagnose(
        {"narrow": NARROW, "wide": WIDE}, REFERENCES, method="s-hsr:regressor=linear"
    )


def column(table, key):
    return [row[key] for row in table.records()]


def test_each_kind_of_error_on_paper(diagnosis):
    narrow = ["no loss", "search error", "ranking error", "no loss"]
    assert column(diagnosis.verdicts, "verdict") == [*narrow, "model error", *["no loss"] * 3]
    assert column(diagnosis.errors, "missed") == [2, 0]
    assert column(diagnosis.errors, "model_errors") == [0, 1]


NEWS = [
    ("the town council closed the old bridge on tuesday", "le conseil a fermé le vieux pont mardi"),
    ("prices rose faster than wages this year", "les prix ont grimpé plus vite que les salaires"),
    ("the museum stays open late in the summer", "le musée reste ouvert tard pendant tout l'été"),
    ("two houses had to be evacuated at night", "deux maisons ont dû être évacuées dans la nuit"),
]
PARAPHRASES = [
    "le conseil a fermé mardi l'ancien pont",
    "les prix ont augmenté plus vite que les revenus",
    "le musée demeure ouvert tard durant l'été",
    "deux maisons ont été évacuées pendant la nuit",
]


@pytest.mark.parametrize(
    ("spoil", "fault", "words"),
    [
        (lambda source, text: source, "copy", "copies of the source"),
        (lambda source, text: text[:12], "short", "stops short"),
    ],
)
def test_a_system_that_copies_or_stops_short_stands_out(spoil, fault, words):
    sources, references = map(list, zip(*NEWS, strict=True))
    spoiled = [*map(spoil, sources[:2], PARAPHRASES), *PARAPHRASES[2:]]
    found = jd.diagnose({"good": PARAPHRASES, "bad": spoiled}, references, sources=sources)

    def chrf(texts):
        pairs = zip(texts, references, strict=True)
        return np.mean([sacrebleu.sentence_chrf(text, [right]).score for text, right in pairs])

    cost = pytest.approx(chrf(PARAPHRASES) - chrf(spoiled))
    assert found.losses.rows == [{"system": "bad", "fault": fault, "lines": 2, "chrf_lost": cost}]
    assert "“bad” loses" in found.conclusion
    assert words in found.conclusion
    assert column(jd.diagnose(spoiled, references, sources=sources).losses, "fault") == [fault]


def test_a_paraphrase_is_no_loss_though_a_candidate_is_nearer_the_reference():
    sources, references = map(list, zip(*NEWS, strict=True))
    texts = list(zip(PARAPHRASES, references, strict=True))
    nbest = jd.NBest.from_lists(texts, [[-1, -2]] * 4, [[9, 9]] * 4, sources=sources)
    found = jd.diagnose(nbest, references, method="s-hsr:regressor=linear")
    assert column(found.verdicts, "verdict") == ["no loss"] * 4


def test_a_system_keeps_its_colour_where_another_is_missing(diagnosis):
    wide = diagnosis.lengths.plot().lines[1].get_color()
    assert same_color(diagnosis.changes.plot().patches[0].get_edgecolor(), wide)
    assert same_color(diagnosis.losses.plot().containers[1][0].get_facecolor(), wide)
    plt.close("all")


def test_the_page_marks_the_words_that_differ_and_folds_a_long_table():
    systems = {"a": ["le chat dort ici"] * 30, "b": ["le gros chien dort ici"] * 30}
    shown, folded = jd.diagnose(systems).changes._repr_html_().split("<details>")
    assert shown.count('le <mark class="after" title="after">gros chien</mark> dort') == 10
    assert folded.count(">chat</mark>") == 20


def test_quality_by_length_is_sacrebleus(diagnosis):
    short, long, *_ = diagnosis.lengths.records()
    right = sacrebleu.corpus_chrf(NARROW.best_texts()[:3], [REFERENCES[:3]]).score
    assert (short["words"], short["chrf"], long["words"]) == (
        "0 to 9",
        pytest.approx(right),
        "10 to 19",
    )


def test_changes_come_worst_first_with_their_faults(diagnosis):
    rows = [(r["line"], r["fault_before"], r["fault_after"]) for r in diagnosis.changes.records()]
    assert rows == [(1, None, "empty"), (3, "number", None), (2, None, None)]


def test_a_fit_is_numpys(diagnosis):
    row = diagnosis.fits.records()[4]
    line = np.polyfit([1, 2, 4], [-1, -2, -3], 1)
    assert row["slope"] == pytest.approx(line[0], abs=1e-4)
    assert row["fitted"] == pytest.approx({n: np.polyval(line, n) for n in (1, 2, 4)}, abs=1e-4)


def test_length_fit_draws_c_hsr():
    points = np.array([(h.length, h.log_prob) for s in WIDE for h in s.hypotheses])
    for ax in (plots.length_fit(WIDE), plots.length_fit(WIDE[0], fit=WIDE.fit("c-hsr:alpha=0.5"))):
        lengths, fitted = ax.lines[1].get_data()
        np.testing.assert_allclose(fitted, np.polyval(np.polyfit(*points.T, 1), lengths), atol=1e-4)
    plt.close("all")


def test_a_model_judges_plain_outputs_against_the_references(tiny):
    outputs = NARROW.best_texts()
    verdicts = jd.diagnose(outputs, REFERENCES, sources=SOURCES, translator=tiny).verdicts
    ours, theirs = (tiny.scorer()(SOURCES, texts) for texts in (outputs, REFERENCES))
    right = ["search error" if b > a else "model error" for a, b in zip(ours, theirs, strict=True)]
    assert column(verdicts, "verdict") == ["no loss", *right[1:3], "no loss"]


@pytest.mark.parametrize("systems", [REFERENCES, WIDE, {"a": WIDE, "b": REFERENCES}], ids=type)
def test_with_no_references_every_form_still_works(systems, tmp_path):
    diagnosis = jd.diagnose(systems)
    diagnosis.save(tmp_path / "page.html")
    assert "search error" in str(diagnosis)
    assert all(table.plot().get_ylabel() for table in vars(diagnosis).values())
    plt.close("all")


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    WIDE.save("wide")
    (tmp_path / "out").write_text("".join(f"<script>{text}\n" for text in REFERENCES))
    (tmp_path / "ref").write_text("\n".join(REFERENCES) + "\n")
    with pytest.raises(SystemExit, match="0"):
        main(["diagnose", "out", "--nbest", "wide", "-r", "ref", "-o", "page.html", "--json"])
    tables = {json.loads(line)["table"] for line in capsys.readouterr().out.splitlines()}
    assert tables == {"errors", "verdicts", "lengths", "changes", "fits", "scores", "losses"}
    page = (tmp_path / "page.html").read_text("utf-8")
    assert (page.count("data:image/png"), "<script" in page, "&lt;script" in page) == (
        5,
        False,
        True,
    )


def test_a_line_from_a_memory_has_no_probability_to_compare():
    searched = jd.NBest.from_lists([["Merci."]], [[-2.0]], [[3]])
    from_memory = jd.Hypothesis("Merci bien.", 0.0, 3)
    recalled = jd.NBest([jd.Segment(id=0, hypotheses=(from_memory,), recalled=True)])
    diagnosis = jd.diagnose({"searched": searched, "recalled": recalled}, ["Merci bien."])
    verdicts = [(r["verdict"], r["missed"], r["log_prob"]) for r in diagnosis.verdicts.records()]
    assert verdicts == [("undecided", False, -2.0), ("recalled", False, None)]
