"""Warm throughput beside CTranslate2 and `transformers`, each at its best batch size."""

import functools
import statistics
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import jax
import typer

import jaxdebias as jd
from benchmarks import peers as others
from benchmarks import workload as workloads
from benchmarks.common import MODEL, Data, publish
from benchmarks.timing import in_turns, ratio, spread, timed
from benchmarks.workload import Workload

_ROWS_TO_TRY = {"cpu": (64, 256), "gpu": (1024, 4096)}
_SLOW = "transformers"


def main(
    data: Data = None,
    model: str = MODEL,
    synthetic: Annotated[
        str | None,
        typer.Option(help="Download nothing: random weights as t5-small, t5-base or opus-mt."),
    ] = None,
    beams: str = "4,32,200",
    rows: Annotated[
        int | None, typer.Option(help="Sentences times beam. By default 768, or 32,768 on a GPU.")
    ] = None,
    repeats: int = 3,
    peers: str = "ctranslate2,transformers",
    fast: bool = True,
    dtype: str = "float32",
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    rows = rows or (768 if jax.default_backend() == "cpu" else 32_768)
    counts = {beam: -(-rows // beam) for beam in map(int, beams.split(","))}
    most, wanted = max(counts.values()), peers.split(",")
    if synthetic is None:
        workload = workloads.real(model, data, most, dtype)
    elif synthetic == "opus-mt" and others.installed("transformers", "torch"):
        workload = others.random_opus_mt(most, dtype)
    else:
        workload = workloads.synthetic(synthetic, most, dtype)

    decoders: dict[str, others.Decoder] = {}
    if workload.checkpoint and others.installed("transformers", "torch"):
        if "ctranslate2" in wanted and others.installed("ctranslate2"):
            reduced = "int8" if jax.default_backend() == "cpu" else "float16"
            for kind in ("float32", reduced) if fast else ("float32",):
                decoders[f"CTranslate2 {kind}"] = others.ctranslate2(workload, kind)
        if "transformers" in wanted:
            decoders[_SLOW] = others.transformers(workload)

    table: list[dict[str, Any]] = []
    for beam, count in counts.items():
        table += _race(workload, decoders, workload.sources[:count], beam, repeats, fast)
        publish(f"speed-{workload.name.rpartition('/')[2].replace(' ', '-')}", table)


def _race(
    workload: Workload,
    decoders: dict[str, others.Decoder],
    sources: Sequence[list[int]],
    beam: int,
    repeats: int,
    fast: bool,
) -> list[dict[str, Any]]:
    def ours(fast: bool) -> list[list[int]]:
        nbest = workload.search(sources, beam_size=beam, fast=fast)
        return [list(segment.hypotheses[0].tokens or ()) for segment in nbest]

    works: dict[str, Callable[[], list[list[int]]]] = {"exact": functools.partial(ours, False)}
    if fast and beam >= 16:
        works["fast"] = functools.partial(ours, True)
    else:
        decoders = {name: decode for name, decode in decoders.items() if "int8" not in name}
    first, outputs, batches = {}, {}, {}
    for name, work in works.items():
        first[name], outputs[name] = timed(work)
    for name, decode in decoders.items():
        sizes = {max(1, rows // beam) for rows in _ROWS_TO_TRY[jax.default_backend()]}
        trials = {size: timed(functools.partial(decode, sources, beam, size)) for size in sizes}
        batches[name] = min(trials, key=lambda size: trials[size][0])
        first[name], outputs[name] = trials[batches[name]]
        works[name] = functools.partial(decode, sources, beam, batches[name])

    # `transformers` compiles nothing and is far behind, so its best trial stands for it.
    seconds = in_turns({name: work for name, work in works.items() if name != _SLOW}, repeats)
    seconds |= {_SLOW: [first[_SLOW]]} if _SLOW in works else {}
    exact = outputs["exact"]
    return [
        {
            "Beam": beam,
            "Sentences": len(sources),
            "Decoder": f"{name}, batch {batches[name]}" if name in batches else name,
            "Runs": len(times),
            "Sentences a second": spread([len(sources) / time for time in times]),
            **{
                f"Speed-up of {mode}": ratio(times, seconds[mode])
                for mode in ("exact", "fast")
                if mode in seconds and name not in (mode, "fast")
            },
            "Same winner": f"{statistics.mean(map(list.__eq__, outputs[name], exact)):.0%}",
            "Output tokens": sum(map(len, outputs[name])),
            "First run's extra seconds": (
                None if name in batches else round(first[name] - statistics.median(times))
            ),
        }
        for name, times in seconds.items()
    ]


if __name__ == "__main__":
    typer.run(main)
