"""What the fast mode costs in quality, beside an exact search that is narrowed to be as cheap."""

from statistics import mean
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks.common import MODEL, RESULTS, Data, newstest, publish
from jaxdebias.evaluation.tuning import saved_search


def main(
    data: Data = None,
    model: str = MODEL,
    sentences: int = 200,
    beam: int = 32,
    narrow: Annotated[int, typer.Option(help="The exact beam that costs as much as --fast.")] = 16,
) -> None:
    translator = jd.Translator.from_pretrained(model, source_lang="en", target_lang="fr")
    sources, references = newstest(data, sentences)
    searches: dict[str, dict[str, Any]] = {
        f"exact, beam {beam}": {"beam_size": beam},
        f"fast, beam {beam}": {"beam_size": beam, "fast": True},
        f"exact, beam {narrow}": {"beam_size": narrow},
    }
    rows = []
    for method, steering in (("s-hsr", "raw"), ("cs", "cs")):
        outputs = {
            name: saved_search(translator, sources, RESULTS / "lists", method=steering, **options)
            .rescore(method)
            .best_texts()
            for name, options in searches.items()
        }
        exact = next(iter(outputs.values()))
        rows += [
            {
                "Method": method,
                "Search": system.name,
                "BLEU": system.bleu.value,
                "chrF": system.chrf.value,
                "Same winner": f"{mean(map(str.__eq__, outputs[system.name], exact)):.1%}",
            }
            for system in jd.evaluate(outputs, references).systems
        ]
    publish(f"fast-mode-{beam}", rows)


if __name__ == "__main__":
    typer.run(main)
