"""An ensemble's time, over the sum of its members' times."""

import functools
import warnings
from typing import Annotated

import typer

import jaxdebias as jd
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import in_turns, ratio, spread


def main(
    data: Data = None,
    other: str = "google-t5/t5-base",
    dtype: str = "int8",
    sentences: int = 32,
    beam: int = 4,
    steps: Annotated[int, typer.Option(help="A low limit gives all three as many.")] = 24,
    repeats: int = 5,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    load = functools.partial(
        jd.Translator.from_pretrained, source_lang="en", target_lang="fr", dtype=dtype
    )
    models = {
        "First": load(MODEL),
        "Second": load(other),
        "Ensemble": load(MODEL, ensemble=[other]),
    }
    texts = newstest(data, sentences)[0]
    works = {
        name: functools.partial(m.search, texts, beam_size=beam, max_length=steps)
        for name, m in models.items()
    }
    in_turns(works, 1)
    seconds = in_turns(works, repeats)
    summed = [
        first + second for first, second in zip(seconds["First"], seconds["Second"], strict=True)
    ]
    row = {name: spread(times) for name, times in seconds.items()}
    publish("ensembles", [row | {"Over the sum": ratio(seconds["Ensemble"], summed)}])


if __name__ == "__main__":
    typer.run(main)
