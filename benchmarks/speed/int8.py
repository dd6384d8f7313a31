"""What int8 costs in quality, here and in CTranslate2, from text to text."""

import functools
import statistics
import warnings
from typing import Annotated, Any

import jax
import typer

import jaxdebias as jd
from benchmarks import corpora, peers, workload
from benchmarks.common import Data, publish
from benchmarks.timing import timed
from jaxdebias.checkpoints.load import load_checkpoint


def main(
    data: Data = None,
    sentences: int = 1000,
    exact: Annotated[int, typer.Option(help="How many of them float32 translates too.")] = 1000,
    beam: int = 4,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    corpus = corpora.news(data, "dev", "fr", sentences)
    checkpoints = {kind: load_checkpoint(corpus.model, dtype=kind) for kind in ("float32", "int8")}

    def ours(kind: str, count: int) -> list[str]:
        translator = jd.Translator(checkpoints[kind], jax.devices(), "en", "fr")
        return translator.search(corpus.sources[:count], beam_size=beam).best_texts()

    def theirs() -> list[str]:
        checkpoint = checkpoints["int8"]
        work = workload.of_text(corpus.model, checkpoint, corpus.sources, "en", "fr")
        found = peers.ctranslate2(work, "int8")(work.sources, beam, max(1, 128 // beam))
        return list(map(checkpoint.tokenizer.target.decode, found))

    runs = {
        "float32": timed(functools.partial(ours, "float32", exact)),
        "int8": timed(functools.partial(ours, "int8", sentences)),
        "CTranslate2 int8": timed(theirs),
    }
    rows: list[dict[str, Any]] = []
    for name, (seconds, texts) in runs.items():
        row = {"Decoder": name, "Sentences a second": len(texts) / seconds}
        for count in (count for count in sorted({exact, sentences}) if count <= len(texts)):
            (system,) = jd.evaluate(texts[:count], corpus.references[:count]).systems
            row |= {f"BLEU on {count}": system.bleu.value, f"chrF on {count}": system.chrf.value}
        same = statistics.mean(map(str.__eq__, texts, runs["float32"][1]))
        model = checkpoints[name].model if name in checkpoints else None
        size = sum(leaf.nbytes for leaf in jax.tree.leaves(model)) // 10**6
        rows.append(row | {"Same winner as float32": f"{same:.1%}", "Weights, MB": size or None})
    publish("int8", rows)


if __name__ == "__main__":
    typer.run(main)
