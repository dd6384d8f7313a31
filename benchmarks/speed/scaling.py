"""How time and peak memory grow with beam, batch and source length, each in a fresh process."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import jax
import typer

from benchmarks import workload
from benchmarks.common import MODEL, Data, publish
from benchmarks.timing import timed

_STEPS = 16
# Beam, sentences in each of two workers, source tokens.
_CASES = [(4, 1, 32), (4, 4, 32), (4, 16, 32), (4, 16, 128), (32, 2, 32), (200, 1, 32)]
_CASES += [(200, 1, 128), (500, 1, 128)]


def main(data: Data = None, model: str = MODEL) -> None:
    rows = []
    for case in _CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append(process.submit(_measure, model, data, *case).result())
    publish("scaling", rows)


def _measure(model: str, data: Data, beam: int, batch: int, length: int) -> dict:
    work = workload.real(model, data, 400)
    prefix, text = work.sources[0][:5], [token for s in work.sources for token in s[5:-1]]
    starts = range(0, 2 * batch * length, length)
    sources = [[*prefix, *text[start : start + length - 6], work.eos] for start in starts]

    # Caches are sized by the source, so a short search takes as much memory as a whole one.
    work.search(sources, beam_size=beam, batch_size=batch, max_length=1)
    seconds, _ = timed(
        lambda: work.search(sources, beam_size=beam, batch_size=batch, max_length=_STEPS)
    )
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1024, 1)[sys.platform == "darwin"]
    peak = (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", host)
    return {
        "Beam": beam,
        "Batch": batch,
        "Source tokens": length,
        "Milliseconds a step": round(1000 * seconds / _STEPS),
        "Milliseconds a row": 1000 * seconds / (_STEPS * beam * len(sources)),
        "Peak GB": peak / 1e9,
    }


if __name__ == "__main__":
    typer.run(main)
