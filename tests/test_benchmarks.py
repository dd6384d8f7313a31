"""The benchmarks' shared parts, which would otherwise break unseen between their long runs."""

import re
from pathlib import Path

from benchmarks.__main__ import benchmarks
from benchmarks.common import MODEL
from benchmarks.corpora import Corpus
from benchmarks.quality.baseline import baseline


def test_the_list_holds_every_benchmark_that_the_docs_name():
    pages = (Path(__file__).parent.parent / "docs").glob("*.md")
    text = "".join(page.read_text("utf-8") for page in pages)
    named, listed = set(re.findall(r"python -m (benchmarks(?:\.\w+)+)", text)), dict(benchmarks())
    assert "benchmarks.papers" in named
    assert named <= set(listed)
    assert all(listed.values())


def test_the_baseline_loads_a_hub_model_and_agrees_with_our_search(t5_small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = ("The house is small.", "The train leaves at noon.")
    ours = t5_small.translate(sources, beam_size=4, method="length-norm")
    corpus = Corpus("two lines", MODEL, "en", "fr", sources, sources)
    assert baseline(corpus) == [translation.text for translation in ours]
