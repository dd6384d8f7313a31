"""Firefox's models from text to text, beside Marian in int8 with its shortlist.

It needs `pymarian`, which is Marian itself. STUDENTS holds a folder for each pair, such as `enpt`.
NTREX holds the test set of Federmann et al. (2022), as `test.en`, `test.pt` and so on.
"""

import functools
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import sacrebleu
import typer

import jaxdebias as jd
from benchmarks.common import publish
from benchmarks.timing import in_turns, ratio, spread, timed
from jaxdebias.checkpoints.native_marian.folder import MarianFolder
from jaxdebias.files.reading import read_text
from jaxdebias.kernels import selection
from jaxdebias.runtime.devices import usable_cores

_CALLS: dict[int, dict[str, Any]] = {1: {"preset": "quick", "beam_size": 1}, 4: {}}
"""Ours, by the beam of Marian's that it is set beside."""
_COMPARED = 200
"""Sentences, for the agreement in float32."""


def main(
    students: Path,
    ntrex: Path,
    pairs: str = "enpt,pten",
    split: str = "test",
    batches: Annotated[str, typer.Option(help="Marian gets the best of these.")] = "16,32,64,128",
    repeats: int = 3,
    agreement: Annotated[bool, typer.Option(help="Compare results in float32 instead.")] = False,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    rows: list[dict[str, Any]] = []
    for pair in pairs.split(","):
        sources, references = (read_text(ntrex / f"{split}.{c}") for c in (pair[:2], pair[2:]))
        with tempfile.TemporaryDirectory() as scratch:
            marian = _Marian(MarianFolder(students / pair), Path(scratch))
            if agreement:
                found = [_agreement(marian, sources[:_COMPARED], references[:_COMPARED])]
            else:
                sizes = list(map(int, batches.split(",")))
                found = list(_speeds(marian, sources, references, sizes, repeats))
        rows += [{"Pair": pair} | row for row in found]
    publish("marian-agreement" if agreement else "marian", rows)


class _Marian:
    """Marian cannot read Bergamot's 8 bits, so it gets the same weights as an `.npz`."""

    def __init__(self, folder: MarianFolder, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch
        *_, (name, content) = folder.with_arrays({}).items()
        self.float32 = scratch / name
        self.float32.write_bytes(content)
        self.vocabs = ["--vocabs", *map(str, folder.pieces)]

    def run(self, *arguments: str | Path) -> str:
        command = [sys.executable, "-m", "pymarian", *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    @functools.cached_property
    def int8(self) -> Path:
        kind = "packed8avx2" if selection.in_use() == "avx2" else "packed8avx512"
        path = self.scratch / "int8.bin"
        self.run("convert", "--from", self.float32, "--to", path, "--gemm-type", kind)
        return path

    def decoder(self, beam: int, batch: int, *, fast: bool) -> Callable[[list[str]], list[str]]:
        import pymarian

        model = self.int8 if fast else self.float32
        return pymarian.Translator(
            " ".join(self.vocabs),
            models=model,
            shortlist=[self.folder.shortlist, "false"] if fast else None,
            beam_size=beam,
            skip_cost=beam == 1,
            normalize=1,
            mini_batch=batch,
            maxi_batch=1000,
            maxi_batch_sort="src",
            cpu_threads=usable_cores(),
            quiet=True,
        ).translate


def _speeds(
    marian: _Marian, sources: list[str], references: list[str], batches: list[int], repeats: int
) -> Iterator[dict[str, Any]]:
    translator = jd.Translator.from_pretrained(marian.folder.path, dtype="int8")

    def ours(options: dict[str, Any]) -> list[str]:
        return [result.text for result in translator.translate(sources, **options)]

    def warm_seconds(decode: Callable[[list[str]], list[str]]) -> float:
        decode(sources[:32])
        return timed(functools.partial(decode, sources))[0]

    for beam, options in _CALLS.items():
        decoders = {batch: marian.decoder(beam, batch, fast=True) for batch in batches}
        batch = min(batches, key=lambda batch: warm_seconds(decoders[batch]))
        works = {
            f"Marian, beam {beam}, batch {batch}": functools.partial(decoders[batch], sources),
            "`quick`, beam 1" if options else "The default": functools.partial(ours, options),
        }
        outputs = {name: work() for name, work in works.items()}
        seconds = in_turns(works, repeats)
        for name, texts in outputs.items():
            yield {
                "Decoder": name,
                "Sentences a second": spread([len(sources) / time for time in seconds[name]]),
                "Speed over Marian's": ratio(next(iter(seconds.values())), seconds[name]),
                "BLEU": sacrebleu.corpus_bleu(texts, [references]).score,
                "chrF": sacrebleu.corpus_chrf(texts, [references]).score,
            }


def _agreement(marian: _Marian, sources: list[str], references: list[str]) -> dict[str, Any]:
    translator = jd.Translator.from_pretrained(marian.folder.path)
    ours = translator.search(sources, beam_size=1).best_texts()
    theirs = marian.decoder(1, 32, fast=False)(sources)
    # We read a typographic quote that the vocabulary lacks as its ASCII form. Marian does not.
    sides = [translator._checkpoint.tokenizer.source, translator._checkpoint.tokenizer.target]
    alike = [
        pair
        for pair in zip(sources, references, strict=True)
        if all(v.encode_all([t]) == v.encode_exactly([t]) for v, t in zip(sides, pair, strict=True))
    ]
    sources, references = map(list, zip(*alike, strict=True))
    files = [marian.scratch / side for side in ("source", "target")]
    for path, lines in zip(files, (sources, references), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    how = "--model", str(marian.float32), "--cpu-threads", "1", "--mini-batch", "8"
    scores = marian.run("score", *how, *marian.vocabs, "--train-sets", *files).split()
    forced = [scored.log_prob for scored in translator.score(sources, references)]
    differences = np.abs(np.array(scores, float) - forced)
    return {
        "Same greedy output": f"{np.mean(np.array(ours) == theirs):.1%}",
        "Pairs scored": len(alike),
        "Forced scores within 0.001": f"{np.mean(differences <= 1e-3):.1%}",
        "Largest difference": float(differences.max()),
    }


if __name__ == "__main__":
    typer.run(main)
