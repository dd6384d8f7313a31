"""`compare` against plain calls of `search`, `tune` and sacreBLEU, and its table in LaTeX."""

import json
import shutil
import subprocess

import matplotlib.pyplot as plt
import pytest
import sacrebleu

import jaxdebias as jd
from jaxdebias.cli import main
from jaxdebias.evaluation import searches

pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")

REFERENCES = [f"le chat numéro {n} dort sur le tapis" for n in range(30)]
SOURCES = [f"cat {n} sleeps" for n in range(30)]


class Cursed:
    """A model whose wide beam finds an empty output. A reward of over 0.25 a token undoes that."""

    def __init__(self, stops_after=None):
        self.searches, self._stops_after = [], stops_after

    def signature(self, *, method, beam_size, **_):
        return f"model:cursed|method:{method}|beam_size:{beam_size}"

    def search(self, lines, *, method, beam_size, **_):
        if len(self.searches) == self._stops_after:
            raise KeyboardInterrupt
        self.searches.append((str(method), beam_size, sum(map(bool, lines))))
        rows = [
            [(REFERENCES[int(line.split()[1])], -3.0, 9), ("", -1.0, 1)][:beam_size] if line else []
            for line in lines
        ]
        columns = ([[each[k] for each in row] for row in rows] for k in range(3))
        return jd.NBest.from_lists(*columns, sources=lines)


@pytest.fixture(scope="module")
def table():
    methods = {"raw": "raw", "a_b & 50%": "word-reward", "[x]": "word-reward:gamma=0.1"}
    dev, model = (SOURCES[:3], REFERENCES[:3]), Cursed()

    def words(sources, texts, references):
        return [len(text.split()) for text in texts]

    found = jd.compare(
        model, SOURCES, REFERENCES, methods=methods, beams=[1, 2], dev=dev, metric=words
    )
    assert sorted(model.searches) == [("raw", beam, n) for beam in (1, 2) for n in (3, 30)]
    return found


def test_only_open_weights_are_tuned_and_each_cell_is_tested_against_the_first(table):
    rows = [(r["beam"], round(r["bleu"]), r["empty"], r["metric"]) for r in table.records()]
    right, empty = (100, 0, 8), (0, 30, 0)
    assert rows == [(1, *right), (2, *empty), (1, *right), (2, *right), (1, *right), (2, *empty)]
    assert [r["bleu_p_value"] for r in table.records()[:3]] == [None, 1 / 1001, 1]
    assert table.specs["[x]"][2] == "word-reward:gamma=0.1"
    assert table.plot("empty").lines[0].get_xydata().tolist() == [[1, 0], [2, 30]]
    plt.close("all")


def test_the_latex_has_marks_escapes_and_signatures(table):
    latex = table.to_latex()
    assert r"{raw} & 100.00 & 0.00\rlap{$^\ddagger$} \\" in latex
    assert r"{a\_b \& 50\%} & 100.00 & 100.00 \\" in latex
    assert "tok:13a" in latex
    assert "model:cursed" in latex
    with pytest.raises(jd.JaxdebiasError, match="unknown measure"):
        table.to_latex(["blue"])


def test_a_report_has_a_plot():
    report = jd.evaluate({"$a^$": REFERENCES, "b": [""] * 30}, REFERENCES)
    ax = report.plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$a^$", "b"]
    assert [round(each.lines[0].get_xdata()[0]) for each in ax.containers] == [100, 0]
    plt.close("all")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles_any_name(table, tmp_path):
    names = ["*\\input{x} #1 $ ^ ~", '[a] <"b"> | `c` --- é \x1b †', "short"]
    report = jd.evaluate(dict.fromkeys(names, REFERENCES), REFERENCES)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    text = "\n".join([preamble, table.to_latex(), report.to_latex(), r"\end{document}"])
    (tmp_path / "a.tex").write_text(text, "utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, input=b"")


def test_a_stopped_run_resumes_within_a_search(tmp_path, monkeypatch):
    monkeypatch.setattr(searches, "_FEWEST_LINES", 12)
    options = {"methods": ["raw"], "beams": [1, 2], "work_dir": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        jd.compare(Cursed(stops_after=4), SOURCES, REFERENCES, **options)
    resumed = jd.compare(model := Cursed(), SOURCES, REFERENCES, **options)
    assert model.searches == [("raw", 2, 12), ("raw", 2, 6)]
    assert resumed.outputs == {"raw": {1: REFERENCES, 2: [""] * 30}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["raw", "s-hrs"]}, "unknown method"),
        ({"methods": ["raw", "raw"]}, "each once"),
        ({"methods": ["raw", "cs ln+cs"]}, "only one stage can steer"),
        ({"beams": [4, 0]}, "beam_size"),
        ({"beams": 4}, "a list"),
        ({"beam_size": 4}, "no beam_size"),
        ({"dev": (SOURCES, REFERENCES[1:])}, "29 lines"),
        ({"metric": "blue"}, "unknown metric"),
    ],
)
def test_bad_input_is_refused_before_any_search(tiny, monkeypatch, options, message):
    monkeypatch.setattr(tiny, "search", None)
    with pytest.raises(jd.JaxdebiasError, match=message):
        jd.compare(tiny, SOURCES, REFERENCES, **options)


def test_each_cell_is_what_a_search_by_its_method_gives(tiny, monkeypatch):
    monkeypatch.setattr(searches, "_FEWEST_LINES", 2)
    sources, options = ["OK", "", "the house"], {"max_length": 10, "target_prefix": ["", "", "la"]}
    methods, references = ["raw", "c-hsr", "cs"], ["la maison", "", "la maison"]
    found = jd.compare(tiny, sources, references, methods=methods, beams=[4], **options)
    for record in found.records():
        texts = tiny.search(sources, method=record["method"], beam_size=4, **options).best_texts()
        assert found.outputs[record["method"]][4] == texts
        assert record["chrf"] == pytest.approx(sacrebleu.corpus_chrf(texts, [references]).score)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jd.Translator, "from_pretrained", lambda *_, **__: Cursed())
    for name, lines in (("src", SOURCES), ("ref", REFERENCES)):
        (tmp_path / name).write_text("\n".join(lines) + "\n", "utf-8")
    command = "compare --model m --source src -r ref --method raw --method word-reward --beam 1,2"

    def run(flags, status="0"):
        with pytest.raises(SystemExit, match=status):
            main(f"{command} {flags}".split())
        return capsys.readouterr()

    cells = map(json.loads, run("--json --dev-source src --dev-reference ref").out.splitlines())
    assert [(cell["beam"], round(cell["bleu"])) for cell in cells][:2] == [(1, 100), (2, 0)]
    assert "| raw         | 100.00 | 0.00‡  |" in run("").out
    assert r"\toprule" in run("--latex").out
    assert "not both" in run("--json --latex", status="2").err
    assert "needs both" in run("--dev-source src", status="2").err
