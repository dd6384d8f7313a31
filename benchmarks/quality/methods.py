"""BLEU for the papers' methods at their defaults, as rerankers of saved or fresh lists."""

from pathlib import Path
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks.common import MODEL, RESULTS, Data, newstest, publish
from jaxdebias.evaluation.searches import saved_search
from jaxdebias.files.reading import read_text
from jaxdebias.regression import REGRESSORS
from jaxdebias.scoring.method import STAGES

SPECS = [
    *(name for name in STAGES if "hsr" not in name and name not in ("add", "guard", "mbr")),
    *(f"{name}:ratio=1.6" for name in STAGES if "ratio" in STAGES[name].fields()),
    "ln+cs:shared=true",
    *(f"s-hsr:regressor={name}" for name in REGRESSORS),
    *(f"c-hsr:regressor={name}" for name, regressor in REGRESSORS.items() if regressor.fits_corpus),
]


def main(
    lists: Annotated[list[Path] | None, typer.Argument(help="More columns, from files.")] = None,
    reference: Annotated[Path | None, typer.Option(help="For those files.")] = None,
    data: Data = None,
    model: str = MODEL,
    sentences: Annotated[int, typer.Option(help="To decode. With 0, only the files count.")] = 200,
    beam: int = 32,
) -> None:
    translator = jd.Translator.from_pretrained(model, source_lang="en", target_lang="fr")
    sources, references = newstest(data, sentences)
    columns = {
        f"Beam {beam}, {method} search": (
            saved_search(translator, sources, RESULTS / "lists", beam_size=beam, method=method),
            references,
        )
        for method in ("raw", "cs")
        if sentences
    }
    for path in lists or []:
        if reference is None:
            raise typer.BadParameter("saved lists need --reference")
        columns[path.name] = (jd.NBest.load(path), read_text(reference))
    rows: list[dict[str, Any]] = [
        {"Method": f"`{spec}`"} | {name: _bleu(spec, *column) for name, column in columns.items()}
        for spec in SPECS
    ]
    publish("methods", rows)


def _bleu(spec: str, nbest: jd.NBest, references: list[str]) -> float | None:
    needs = jd.stage(spec).needs
    if needs & {"coverage", "step_rewards"} and nbest[0].step_rewards is None:
        return None  # Another decoder's lists lack these.
    return jd.evaluate(nbest.rescore(spec), references).systems[0].bleu.value


if __name__ == "__main__":
    typer.run(main)
