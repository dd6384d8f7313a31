"""The presets on any models, with and without the fast mode.

NTREX holds the test set of Federmann et al. (2022), as `test.en`, `test.fr` and so on. Each model
is given with its languages, as in `google-t5/t5-base:en:fr`.
"""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks.common import publish
from benchmarks.corpora import Corpus
from benchmarks.quality.saved import translated
from jaxdebias.files.reading import read_text


def main(
    ntrex: Path,
    models: list[str],
    calls: Annotated[
        str, typer.Option(help="Presets. With `-exact` after one, it has `fast=False`.")
    ] = "quick,default",
    split: str = "test",
    lines: int | None = None,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    rows: list[dict[str, Any]] = []
    for model, *languages in (each.rsplit(":", 2) for each in models):
        sources, references = (tuple(read_text(ntrex / f"{split}.{c}")[:lines]) for c in languages)
        corpus = Corpus("NTREX", model, languages[0], languages[1], sources, references, "int8")
        outputs = {call: translated(corpus, **options_of(call)) for call in calls.split(",")}
        for system in jd.evaluate(outputs, references, sources=sources).systems:
            rows.append({
                "Model": f"{Path(model).name}, {'-'.join(languages)}",
                "Call": system.name,
                "BLEU": system.bleu.value,
                "chrF": system.chrf.value,
                "Length ratio": f"{system.length_ratio:.3f}",
                "Empty, copied, looping": f"{system.empty}, {system.copied}, {system.looping}",
            })  # fmt: skip
    publish("models", rows)


def options_of(call: str) -> dict[str, Any]:
    preset = call.removesuffix("-exact")
    return {"preset": preset} | ({} if preset == call else {"fast": False})


if __name__ == "__main__":
    typer.run(main)
