"""Train the `tiny` preset on Multi30k En-De, unless the cache has it, and score it."""

import urllib.request
from pathlib import Path
from typing import Annotated

import typer

import jaxdebias as jd
from benchmarks.common import publish
from benchmarks.timing import timed
from jaxdebias.files.reading import read_text
from jaxdebias.runtime.caches import cache_folder

_ORIGIN = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw"
TEST = "test_2016_flickr"
_STEPS = 2000
"""A third of the preset's. It keeps the replication within reach of a laptop."""

Data = Annotated[
    Path | None,
    typer.Option(help="A folder with train.en, val.de and so on. By default they are fetched."),
]


def text(data: Path | None, part: str, language: str = "de") -> tuple[list[str], list[str]]:
    def side(name: str) -> list[str]:
        if data is not None:
            return read_text(data / name)
        if not (path := cache_folder() / "multi30k" / f"{name}.gz").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft, _ = urllib.request.urlretrieve(f"{_ORIGIN}/{path.name}", f"{path}.part")
            Path(draft).replace(path)
        return read_text(path)

    return side(f"{part}.en"), side(f"{part}.{language}")


def model(data: Path | None) -> Path:
    folder = cache_folder() / "multi30k-en-de"
    if not (folder / "config.json").exists():
        valid_sources, valid_targets = text(data, "val")
        jd.train(
            *text(data, "train"),
            valid_sources=valid_sources,
            valid_targets=valid_targets,
            output=folder,
            source_lang="en",
            target_lang="de",
            preset="tiny",
            max_steps=_STEPS,
            on_validation=lambda validation: print(validation, flush=True),
        )
    return folder


def main(data: Data = None) -> None:
    seconds, folder = timed(lambda: model(data))
    sources, references = text(data, TEST)
    nbest = jd.Translator.from_pretrained(folder).search(sources, beam_size=4)
    (system,) = jd.evaluate(nbest.rescore("length-norm"), references).systems
    row = {"Minutes of training in this run": seconds / 60, "BLEU": system.bleu.value}
    publish("multi30k", [row | {"chrF": system.chrf.value}])


if __name__ == "__main__":
    typer.run(main)
