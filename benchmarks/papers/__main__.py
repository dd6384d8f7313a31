"""Repeat both papers' studies: on our Multi30k model, on `t5-small`, or on a model of your own."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import jaxdebias as jd
from benchmarks import corpora, multi30k
from benchmarks.common import Data
from benchmarks.papers import li, shi
from benchmarks.papers.study import Study
from jaxdebias.files.reading import read_text

app = typer.Typer(help=__doc__, add_completion=False)

_SHI_BEAMS, _LI_BEAMS = "4,8,16,32,64,100,200", "10,100,500"
Pair = Annotated[tuple[Path, Path], Option(metavar="SOURCE REFERENCE")]


@app.command()
def captions(data: multi30k.Data = None, sentences: int = 300, dev_sentences: int = 200) -> None:
    """Our Multi30k model, on its 2016 test set."""
    test, dev = corpora.captions(data, "test"), corpora.captions(data, "dev")
    study = Study("multi30k", test.first(sentences), dev.first(dev_sentences))
    _run(study, "4,32,200", "4,200", li.AS_PUBLISHED)


@app.command()
def news(data: Data = None, sentences: int = 300, dev_sentences: int = 200) -> None:
    """`t5-small` in int8, on newstest2014 English-French."""
    test = corpora.news(data, "test", "fr", sentences)._replace(dtype="int8")
    dev = corpora.news(data, "dev", "fr", dev_sentences)._replace(dtype="int8")
    _run(Study("news", test, dev), "4,32,200", "4,200", li.AS_PUBLISHED)


@app.command()
def own(
    model: str,
    source_lang: Annotated[str, Option("--from")],
    target_lang: Annotated[str, Option("--to")],
    dev: Pair,
    test: Pair,
    shi_beams: str = _SHI_BEAMS,
    li_beams: str = _LI_BEAMS,
) -> None:
    """The full grid, on your model and your files."""

    def corpus(source: Path, reference: Path) -> corpora.Corpus:
        texts = tuple(read_text(source)), tuple(read_text(reference))
        if len(texts[0]) != len(texts[1]):
            raise typer.BadParameter(f"{source} and {reference} differ in their number of lines")
        return corpora.Corpus(source.name, model, source_lang, target_lang, *texts)

    _run(Study("own", corpus(*test), corpus(*dev)), shi_beams, li_beams)


def _run(
    study: Study, shi_beams: str, li_beams: str, searches: Mapping[str, str] = li.SEARCHES
) -> None:
    if len(study.test.sources) < li.LENGTH_BINS:
        raise typer.BadParameter(f"a study needs at least {li.LENGTH_BINS} test sentences")
    shi.run(study, list(map(int, shi_beams.split(","))))
    li.run(study, list(map(int, li_beams.split(","))), searches)
    study.publish_claims()


if __name__ == "__main__":
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    app()
