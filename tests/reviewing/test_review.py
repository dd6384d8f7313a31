import json
import random
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.cli import main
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
    assert coverage.coverage_of(states, np.delete(states, gap, 0), coverage.SOURCE).runs == [gap]


def test_the_worst_run_equals_brute_force():
    rng = random.Random(0)
    for _ in range(200):
        values = [rng.uniform(-1, 1) for _ in range(rng.randint(1, 30))]
        best = max(sum(values[a:b]) for b in range(len(values) + 1) for a in range(b + 1))
        sums = [sum(values[run.start : run.stop]) for run in coverage._runs(values, 2)]
        assert bool(sums) == (best > 2)
        assert all(2 < each <= best + 1e-9 for each in sums)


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
    assert (first["version"], first["line"], first["findings"]) == (1, 1, [])
    assert second["findings"][0]["kind"] == "omission"
    page = _Page(Path("review.html").read_text("utf-8"))
    assert "mark" in page.tags
    assert not page.tags & {"script", "img", "link"}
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
