"""Latency, start-up, and what coverage and S-HSR add to a search."""

import functools
import subprocess
import sys
import warnings

import typer

import jaxdebias as jd
from benchmarks import workload
from benchmarks.common import MODEL, Data, newstest, publish
from benchmarks.timing import in_turns, ratio, spread

_SENTENCE = "The house is small."


def main(data: Data = None, model: str = MODEL, repeats: int = 3) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    work, rows = workload.real(model, data, 32, "auto"), []
    translator = jd.Translator.from_pretrained(
        model, source_lang="en", target_lang="fr", dtype="auto"
    )
    texts = newstest(data, 64)[0]

    def compare(what: str, ours: object, other: object, turns: int = repeats) -> None:
        works: dict = {"ours": ours, "other": other}
        in_turns(works, 1)
        seconds = in_turns(works, turns)
        rows.append({
            "What": what,
            "Runs": turns,
            "Seconds": spread(seconds["ours"]),
            "Compared with": spread(seconds["other"]),
            "Ratio": ratio(seconds["ours"], seconds["other"]),
        })  # fmt: skip
        publish("overheads", rows)

    run = functools.partial(
        subprocess.run, input=_SENTENCE.encode(), capture_output=True, check=True
    )
    command = ["-m", "jaxdebias", "translate", "--model", model, "--from", "en", "--to", "fr"]
    for dtype in ("float32", "int8"):
        compare(
            f"The whole command for one sentence in {dtype}, over importing JAX and Flax",
            functools.partial(run, [sys.executable, *command, "--dtype", dtype]),
            functools.partial(run, [sys.executable, "-c", "import jax, flax.nnx"]),
        )
    compare(
        "The default method at beam 4, over raw",
        lambda: translator.translate(texts, beam_size=4),
        lambda: translator.translate(texts, beam_size=4, method="raw"),
    )

    # These sources outlast 12 steps, so both searches take exactly that many.
    long = [source for source in work.sources if 24 < len(source) <= 64][:4]
    steps = functools.partial(work.search, long, beam_size=32, max_length=12)
    compare(
        "A search steered by cs, over one with no accumulator",
        lambda: steps(method="cs"),
        lambda: steps(coverage=False),
        turns=5 * repeats,
    )
    for beam, count in ((4, 32), (32, 4)):
        search = functools.partial(translator.search, texts[:count], beam_size=beam)
        rescore = functools.partial(search().rescore, "s-hsr")
        compare(f"S-HSR with the MLP, over decoding at beam {beam}", rescore, search, turns=1)


if __name__ == "__main__":
    typer.run(main)
