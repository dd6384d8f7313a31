"""HSR on scores other than the model's own: for translations, and for summaries by BART.

The summaries' score is ROUGE-2's F-measure on lower-cased words, with no stemming.
"""

import csv
import re
import statistics
import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import RESULTS, publish
from benchmarks.quality.saved import translator
from jaxdebias.evaluation.searches import saved_search

_LINEAR = "s-hsr:regressor=linear"
_LEAD = 250
"""The words of an article that the model is given."""


def main(
    data: Annotated[Path, typer.Argument(help="A folder with wmt/ and summaries/.")],
    sentences: int = 150,
    articles: int = 30,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    if sentences:
        publish("other-scores-translation", _translations(data, sentences))
    if articles:
        publish("other-scores-summaries", _summaries(data, articles))


def _rankings(nbest: jd.NBest, *features: str) -> dict[str, jd.NBest]:
    """By each score as it is, and with what length explains taken out."""
    return {
        f"{name}{label}": nbest.rescore(f"{_LINEAR},of={name},alpha={alpha}")
        for name in ("log_prob", *features)
        for label, alpha in (("", 0), (", by S-HSR", 1))
    }


def _translations(data: Path, count: int) -> list[dict[str, Any]]:
    corpus = corpora.news(data / "wmt", "test", "fr", count)._replace(dtype="int8")
    options: dict[str, Any] = {"samples": 12, "epsilon": 0.02}
    nbest = saved_search(translator(corpus), corpus.sources, RESULTS / "lists", **options)
    language_model = jd.Translator.from_pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", dtype="auto"
    )
    nbest = nbest.with_feature("lm", language_model.scorer(with_source=False))
    nbest = nbest.with_feature("match", jd.Match.from_pretrained(dtype="auto"))
    return [
        {
            "Score": s.name,
            "BLEU": s.bleu.value,
            "chrF": s.chrf.value,
            "Length ratio": s.length_ratio,
        }
        for s in jd.evaluate(_rankings(nbest, "lm", "match"), corpus.references).systems
    ]


def _summaries(data: Path, count: int) -> list[dict[str, Any]]:
    with (data / "summaries" / "cnn-dailymail.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[:count]
    sources = [" ".join(row["article"].split()[:_LEAD]) for row in rows]
    references = [row["highlights"] for row in rows]
    model = jd.Translator.from_pretrained("facebook/bart-large-cnn", dtype="auto")
    options: dict[str, Any] = {"samples": 8, "epsilon": 0.02, "max_length": 141}
    nbest = saved_search(model, sources, RESULTS / "lists", **options)
    nbest = nbest.with_feature("match", jd.Match.from_pretrained(dtype="auto"))
    words = sum(len(reference.split()) for reference in references)
    return [
        {
            "Score": name,
            "ROUGE-2": 100 * statistics.fmean(map(_rouge_2, ranked.best_texts(), references)),
            "Length ratio": sum(len(text.split()) for text in ranked.best_texts()) / words,
        }
        for name, ranked in _rankings(nbest, "match").items()
    ]


def _rouge_2(summary: str, reference: str) -> float:
    ours, theirs = (Counter(pairwise(re.findall(r"\w+", t.lower()))) for t in (summary, reference))
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


if __name__ == "__main__":
    typer.run(main)
