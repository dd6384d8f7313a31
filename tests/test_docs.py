"""The manual's examples run, and its table of methods is complete."""

import ast
import inspect
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias import plots
from jaxdebias.scoring.method import STAGES
from jaxdebias.training.settings import PRESETS, Settings
from tests.support.metrics import save_comet

DOCS = Path(__file__).parent.parent / "docs"
pytestmark = pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")


def run_examples(page, **names):
    text = (DOCS / page).read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert blocks
    for block in blocks:
        exec(block, names)
    return names


def test_the_own_model_example_scores_as_the_network_does():
    names = run_examples("own-model.md")
    network = names["network"]
    for source, segment in zip(names["sources"], names["nbest"], strict=True):
        assert (segment.search[:3], segment.method[:6], len(segment.hypotheses)) == (
            "cs:",
            "s-hsr:",
            16,
        )
        best, memory = (
            segment.hypotheses[0],
            network.encode(np.array(source), np.ones(len(source), bool)),
        )
        state, log_prob, coverage = network.first_state(memory, None), 0, 0
        for previous, token in zip((0, *best.tokens), best.tokens, strict=False):
            logits, state, attention = network.decode(memory, state, np.array(previous), None)
            log_prob, coverage = log_prob + jax.nn.log_softmax(logits)[token], coverage + attention
        np.testing.assert_allclose(
            [best.log_prob, *best.coverage], [log_prob, *coverage[:-1]], atol=1e-4
        )


def test_the_usage_examples(tiny, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jd.Translator, "from_pretrained", lambda *_, **__: tiny)
    assert len(run_examples("usage.md")["best"]) == 2


@pytest.mark.parametrize(
    ("page", "count"), [("review.md", 1), ("memory.md", 2), ("../README.md", 2)]
)
def test_an_example_gives_what_its_comments_say(page, count, t5_small, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jd.Translator, "from_pretrained", lambda *_, **__: t5_small)
    names, text = run_examples(page), (DOCS / page).read_text("utf-8")
    claims = re.findall(r"(?m)^([\w.\[\](), ]+)  # ([\d'\"\[].*)$", text)
    assert len(claims) == count
    for expression, shown in claims:
        assert eval(expression, names) == ast.literal_eval(shown)


def test_the_examples_of_diagnosis(t5_small, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jd.Translator, "from_pretrained", lambda *_, **__: t5_small)
    names = run_examples("diagnosis.md")
    assert names["segment"].proven
    assert names["best_of_length_6"][0].hypotheses[0].length == 6
    assert (tmp_path / "diagnosis.html").exists()


def test_the_example_of_hsr_leaves_what_a_line_does_not_explain():
    residuals = run_examples("methods.md")["debiased"][0]
    np.testing.assert_allclose(residuals, np.array([-1, 2, -1]) / 15, atol=1e-5)


def test_the_examples_of_glossaries_and_phrases(t5_small):
    names = run_examples("text.md", translator=t5_small)
    assert "vestiaire" in names["with_term"].text
    assert "petite" not in names["with_phrases"].text


def test_the_example_of_a_metric(monkeypatch, tmp_path):
    metric = jd.NeuralMetric.from_pretrained(save_comet(tmp_path, "da"))
    monkeypatch.setattr(jd.NeuralMetric, "from_pretrained", lambda *_: metric)
    assert run_examples("metrics.md")["comet"].needs_reference


def test_the_examples_of_extending(tiny, monkeypatch):
    monkeypatch.setattr(jd.Translator, "from_pretrained", lambda *_, **__: tiny)
    names = run_examples("extending.md")
    assert "add:gap=" in names["tuned"].spec
    best = names["steered"][0].hypotheses[0]
    expected = np.log(np.maximum(best.coverage, 0.2)).sum()
    assert best.features["coverage"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", STAGES)
def test_the_table_of_methods_has_each_weights_default(name):
    rows = (DOCS / "methods.md").read_text("utf-8").splitlines()
    row = next(row for row in rows if row.startswith(f"| `{name}` |"))
    for key in STAGES[name].ranges():
        default = STAGES[name].fields()[key].default
        assert (f"`{key}`" if default is None else f"`{key}={default:g}`") in row


def test_the_table_of_training_settings_has_each_presets_values():
    page = (DOCS / "training.md").read_text("utf-8")
    for key in Settings.__struct_fields__:
        values = " | ".join(str(getattr(preset, key)) for preset in PRESETS.values())
        assert f"| `{key}` | {values} |" in page


def public(kind):
    found = {name: getattr(module, name) for module in (jd, plots) for name in module.__all__}
    for name, cls in [pair for pair in found.items() if inspect.isclass(pair[1])]:
        found |= {f"{name}.{key}": getattr(cls, key) for key in vars(cls) if key[0] != "_"}
    return {name: thing for name, thing in found.items() if kind(thing)}


@pytest.mark.parametrize("name", public(inspect.isclass))
def test_a_public_class_has_a_docstring_that_someone_wrote(name):
    (definition,) = ast.parse(inspect.getsource(public(inspect.isclass)[name])).body
    assert ast.get_docstring(definition)


@pytest.mark.parametrize("name", public(inspect.isroutine))
def test_a_public_function_says_what_it_takes_and_returns(name):
    function = public(inspect.isroutine)[name]
    text, signature = inspect.getdoc(function) or "", inspect.signature(function)
    wanted = set(signature.parameters) - {"self", "keywords"}
    assert set(re.findall(r"(?m)^    ([a-z_]+): \S", text)) == wanted
    assert ("Returns:" in text) == (signature.return_annotation is not None)


def test_the_api_page_names_every_public_name():
    page = (DOCS / "api.md").read_text("utf-8")
    assert [name for name in jd.__all__ if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text)
    assert len(links) == text.count("](") - text.count("](http")
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
