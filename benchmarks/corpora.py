"""The development and test sets of the quality benchmarks, each with its model."""

import random
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from sacrebleu import get_reference_files, get_source_file
from typer import Option

from benchmarks import multi30k
from benchmarks.common import MODEL
from jaxdebias.files.reading import read_text

Split = Literal["dev", "test"]
LeaveOut = Annotated[Path | None, Option(help="A file of sources to keep out of the sample.")]


class Corpus(NamedTuple):
    name: str
    model: str
    source_lang: str
    target_lang: str
    sources: tuple[str, ...]
    references: tuple[str, ...]
    dtype: str = "float32"

    def first(self, count: int) -> "Corpus":
        return self._replace(sources=self.sources[:count], references=self.references[:count])


def news(
    data: Path | None, split: Split, language: str, count: int, leave_out: Path | None = None
) -> Corpus:
    """Random English sentences of newstest2013, or else of 2014, or for Romanian of 2016.

    A larger sample extends a smaller.
    """
    year = 2013 if split == "dev" else 2016 if language == "ro" else 2014
    name, pair = f"newstest{year}", f"en-{language}"
    files: list[str | Path]
    if data is None:
        known_as = {2013: "wmt13", 2014: "wmt14/full", 2016: "wmt16"}[year]
        files = [get_source_file(known_as, pair), get_reference_files(known_as, pair)[0]]
    else:
        stem = name if split == "dev" else f"{name}.{pair}"
        files = [data / f"{stem}.en", data / f"{stem}.{language}"]
    pairs = list(zip(*map(read_text, files), strict=True))
    random.Random(0).shuffle(pairs)
    seen = set(read_text(leave_out) if leave_out else ())
    sources, references = zip(*[p for p in pairs if p[0] not in seen][:count], strict=True)
    return Corpus(f"{name} {pair}", MODEL, "en", language, sources, references)


def captions(data: Path | None, split: Split) -> Corpus:
    """The whole of Multi30k's set, for the model that we train on it."""
    part = "val" if split == "dev" else multi30k.TEST
    model = str(multi30k.model(data))
    sources, references = map(tuple, multi30k.text(data, part))
    return Corpus(f"Multi30k {part} en-de", model, "en", "de", sources, references)


def ntrex(data: Path, students: Path, split: Split, pair: tuple[str, str], count: int) -> Corpus:
    """Random lines of NTREX-128 (Federmann et al. 2022), for one of Firefox's models in int8.

    `data` holds `dev.en`, `test.pt` and so on, and `students` the folders `enpt` and `pten`.
    """
    pairs = list(zip(*(read_text(data / f"{split}.{code}") for code in pair), strict=True))
    random.Random(0).shuffle(pairs)
    sources, references = zip(*pairs[:count], strict=True)
    model = str(students / "".join(pair))
    return Corpus(f"NTREX {'-'.join(pair)}", model, *pair, sources, references, "int8")
