"""Warm throughput beside CTranslate2 and `transformers`, each at its best settings."""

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

Work = Callable[[], list[list[int]]]
"""Gives the best tokens of each source."""

_ROWS_TO_TRY = {"cpu": (64, 256), "gpu": (1024, 4096)}
_PEER_TYPES = {"tensorfloat32": "float32", "bfloat16": "float16"}
_ALONE = 6
"""Sentences that are translated one at a time, at beam 4."""


def main(
    data: Data = None,
    model: str = MODEL,
    synthetic: Annotated[
        str | None,
        typer.Option(help="Download nothing: random weights as t5-small, t5-base or opus-mt."),
    ] = None,
    vocabulary: Annotated[int | None, typer.Option(help="Tokens of a random opus-mt.")] = None,
    beams: Annotated[
        str, typer.Option(help="`alone` is one sentence at a time.")
    ] = "alone,1,4,32,200",
    rows: Annotated[
        int | None, typer.Option(help="Sentences times beam. By default 768, or 32,768 on a GPU.")
    ] = None,
    repeats: int = 3,
    peers: Annotated[str, typer.Option(help="ctranslate2, transformers or both.")] = "ctranslate2",
    fast: bool = True,
    dtype: Annotated[str, typer.Option(help="One or several.")] = "auto,float32",
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    rows = rows or (768 if jax.default_backend() == "cpu" else 32_768)
    counts = {b: _ALONE if b == "alone" else -(-rows // max(int(b), 4)) for b in beams.split(",")}
    table: list[dict[str, Any]] = []
    for each in dtype.split(","):
        workload = load(model, synthetic, data, max(counts.values()), each, vocabulary)
        for beam, count in counts.items():
            table += race(workload, count, beam, peers.split(","), repeats, fast)
            name = f"speed-{workload.name.rpartition('/')[2].replace(' ', '-')}"
            publish(name, table, quietly=True)
    publish(name, table)


def load(
    model: str,
    synthetic: str | None,
    data: Data,
    count: int,
    dtype: str,
    vocabulary: int | None = None,
) -> Workload:
    if synthetic is None:
        return workloads.real(model, data, count, dtype)
    if synthetic == "opus-mt" and others.installed("transformers", "torch"):
        return others.random_opus_mt(count, dtype, vocabulary)
    return workloads.synthetic(synthetic, count, dtype)


def race(
    workload: Workload, count: int, label: str, peers: Sequence[str], repeats: int, fast: bool
) -> list[dict[str, Any]]:
    alone, sources = label == "alone", workload.sources[:count]
    beam, calls = (4, [[source] for source in sources]) if alone else (int(label), [sources])

    def ours(fast: bool, work: Workload = workload) -> list[list[int]]:
        found = (work.search(call, beam_size=beam, fast=fast, n_best=1) for call in calls)
        return [list(segment.hypotheses[0].tokens or ()) for nbest in found for segment in nbest]

    works: dict[str, Work] = {"ours": functools.partial(ours, False)}
    if fast and beam >= 16:
        works["fast"] = functools.partial(ours, True)
    elif fast and workload.fast_output:
        works["fast"] = functools.partial(ours, False, workload.previewing())
    first = {name: timed(work) for name, work in works.items()}
    for setups in _setups(workload, calls, beam, peers):
        trials = {name: timed(work) for name, work in setups.items()}
        best = min(trials, key=lambda name: trials[name][0])
        works[best], first[best] = setups[best], trials[best]

    seconds = in_turns(works, repeats)
    our_output = first["ours"][1]
    return [
        {
            "Type": workload.model.facts.dtype,
            "Beam": label,
            "Sentences": len(sources),
            "Decoder": name,
            "Sentences a second": spread([len(sources) / time for time in times]),
            **{
                f"Speed of {mode} over it": ratio(times, seconds[mode])
                for mode in ("ours", "fast")
                if mode in seconds and name not in (mode, "fast")
            },
            "Same winner": f"{statistics.mean(map(list.__eq__, first[name][1], our_output)):.0%}",
            "Output tokens": sum(map(len, first[name][1])),
            "First run's extra seconds": round(first[name][0] - statistics.median(times)),
        }
        for name, times in seconds.items()
    ]


def _setups(
    workload: Workload, calls: Sequence[Sequence[list[int]]], beam: int, peers: Sequence[str]
) -> list[dict[str, Work]]:
    """For each peer, the ways of running it that may be its fastest."""
    if not (workload.checkpoint and others.installed("transformers", "torch")):
        return []
    rows = _ROWS_TO_TRY[jax.default_backend()]
    sizes = sorted({min(max(1, each // beam), len(calls[0])) for each in rows})

    def work(decode: others.Decoder, batch: int) -> Work:
        return lambda: [tokens for call in calls for tokens in decode(call, beam, batch)]

    found = []
    if "ctranslate2" in peers and others.installed("ctranslate2"):
        kind = _PEER_TYPES.get(workload.model.facts.dtype, workload.model.facts.dtype)
        several, one = (others.ctranslate2(workload, kind, one_worker=w) for w in (False, True))
        setups = {f"CTranslate2 {kind}, batch {size}": work(several, size) for size in sizes}
        setups[f"CTranslate2 {kind}, batch {sizes[-1]}, one worker"] = work(one, sizes[-1])
        found.append(setups)
    if "transformers" in peers:
        decode = others.transformers(workload)
        found.append({f"transformers, batch {size}": work(decode, size) for size in sizes})
    return found


if __name__ == "__main__":
    typer.run(main)
