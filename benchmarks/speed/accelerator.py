"""Check a GPU or TPU against the CPU, and time it. It downloads nothing.

The table is written after each row, and rows that no longer fit into `--minutes` are left out.
On a machine with only a CPU, it is a small rehearsal.
"""

import dataclasses
import functools
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import typer

import jaxdebias as jd
from benchmarks import peers, workload
from benchmarks.common import publish
from benchmarks.speed import search as speed
from benchmarks.timing import timed
from jaxdebias.checkpoints.load import arithmetic_for
from jaxdebias.models.prefix_tree import prefix_tree
from jaxdebias.regression import REGRESSORS
from jaxdebias.search import engine, planning

Row = dict[str, Any]
_TOLERANCES = {"float32": 1e-3, "tensorfloat32": 0.1, "bfloat16": 0.5, "int8": 0.5}
"""Of a 16-token log-probability."""


def main(minutes: float = 7.0) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    deadline, longest, table = time.monotonic() + 60 * minutes, 0.0, []
    for name, job in _jobs(rows=32 if jax.default_backend() == "cpu" else 16_384):
        if time.monotonic() + longest > deadline:
            table.append({"What": name, "Result": "not run, for lack of time"})
            continue
        began = time.monotonic()
        try:
            table += [{"What": name} | row for row in job()]
        except Exception as error:  # A variant that fails on this card must not hide the others.
            table.append({"What": name, "Result": f"FAILED: {str(error).splitlines()[0][:200]}"})
        longest = max(longest, time.monotonic() - began)
        publish("accelerator", table, quietly=True)
    publish("accelerator", table)
    raise typer.Exit(any(row.get("Result", "").startswith("FAILED") for row in table))


def _jobs(rows: int) -> Iterator[tuple[str, Callable[[], list[Row]]]]:
    """The most telling first."""
    for dtype in _TOLERANCES:
        yield f"{dtype} against the CPU", functools.partial(_check, dtype)
    yield "Attention by gathers against the CPU", functools.partial(_check, "float32", gathers=True)
    yield "Regressors", functools.partial(_regressors, rows // 4)
    variants: dict[str, dict[str, Any]] = {
        "bfloat16": {},
        "bfloat16, attention by gathers": {"gathers": True},
        "bfloat16, a wide beam": {"beam": 200},
        "bfloat16, a wide beam, attention over the pool": {"beam": 200, "gathers": False},
        "bfloat16, a check at every step": {"steps_per_check": 1},
        "bfloat16, fast": {"fast": True},
        **{dtype: {"dtype": dtype} for dtype in ("int8", "tensorfloat32", "float32")},
    }
    for name, variant in variants.items():
        yield f"t5-small, {name}", functools.partial(_time, rows, **variant)
    for beam in ("32", "4", "200"):
        yield "OPUS-MT beside the peers", functools.partial(_race, rows // 4, beam)


def _load(count: int, dtype: str, layers: int, gathers: bool | None) -> workload.Workload:
    """In an accelerator's form, even for a rehearsal."""
    config = workload.SHAPES["t5-small"]
    stack = dataclasses.replace(config.decoder, layers=layers)
    device = jax.devices()[0]
    arithmetic = arithmetic_for(dtype, device)
    arithmetic.update(accelerator=True, kernels=False)
    config = dataclasses.replace(
        config, encoder=stack, decoder=stack, gathers_paths=gathers, **arithmetic
    )
    return workload.of_config("t5-small", config, count, device)


def _check(dtype: str, gathers: bool | None = None) -> list[Row]:
    """The CPU scores, in float32, what the device's search found. A second run must equal it."""
    work, cpu = _load(2, dtype, 1, gathers), jax.devices("cpu")[0]
    search = functools.partial(
        work.search, [source[:8] for source in work.sources], beam_size=4, max_length=16,
        method="cs s-hsr mbr", devices=jax.devices()[:1],
    )  # fmt: skip
    found = search()
    plain = dataclasses.replace(work.model.network.config, **arithmetic_for("float32", cpu))  # type: ignore[attr-defined]
    reference = workload.of_config("", plain, 0, cpu).model
    error = 0.0
    for source, segment in zip(work.sources, found, strict=True):
        hypotheses = sorted(segment.hypotheses, key=lambda h: h.tokens or ())
        tree, paths = prefix_tree(work.start, [h.tokens or () for h in hypotheses], 80)
        arrays = np.resize(source[:8], 8), np.arange(8) < len(source), tree
        arrays = jax.device_put(jax.tree.map(lambda array: array[None], arrays), cpu)
        scores = np.asarray(jax.jit(type(reference).score_targets)(reference, *arrays).log_probs)[0]
        errors = (abs(scores[p].sum() - h.log_prob) for p, h in zip(paths, hypotheses, strict=True))
        error = np.max([error, *errors])
    if not error < _TOLERANCES[dtype] or search() != found:
        raise AssertionError(f"log-probabilities differ by {error:.2g}, or a second run differs")
    return [{"Result": f"log-probabilities within {error:.1g}, and the same again"}]


def _time(
    rows: int,
    dtype: str = "bfloat16",
    fast: bool = False,
    steps_per_check: int = 4,
    beam: int = 32,
    gathers: bool | None = None,
) -> list[Row]:
    rehearsal = jax.default_backend() == "cpu"
    work, usual = (
        _load(-(-rows // beam), dtype, 1 if rehearsal else 6, gathers),
        planning.capacity_of,
    )
    work = work._replace(output_length=4) if rehearsal else work
    search = functools.partial(work.search, work.sources, beam_size=beam, fast=fast, n_best=1)
    engine.capacity_of = lambda *given: usual(*given)._replace(steps_per_check=steps_per_check)
    try:
        first, *later = (timed(search)[0] for _ in range(3))
    finally:
        engine.capacity_of = usual
    rate = len(work.sources) / statistics.median(later)
    return [
        {
            "Beam": beam,
            "Sentences a second": rate,
            "First run's extra seconds": round(first - later[0]),
        }
    ]


def _race(rows: int, beam: str) -> list[Row]:
    count, dtype = -(-rows // int(beam)), "auto"
    work = speed.load("", "opus-mt", None, count, dtype)
    work = work._replace(output_length=4) if jax.default_backend() == "cpu" else work
    present = [name for name in ("ctranslate2", "transformers") if peers.installed(name)]
    return speed.race(work, count, beam, present, repeats=1, fast=False)


def _regressors(sentences: int) -> list[Row]:
    rng, cpu, rows = np.random.default_rng(0), jax.devices("cpu")[0], []
    lengths = rng.integers(1, 30, (sentences, 200)).astype(np.float32)
    log_probs = (-0.5 * lengths + rng.normal(size=lengths.shape)).astype(np.float32)
    for name in REGRESSORS:
        debias = functools.partial(jd.hsr, log_probs, lengths, regressor=name)
        found, seconds = np.asarray(debias()), timed(lambda: np.asarray(debias()))[0]  # noqa: B023
        with jax.default_device(cpu):
            error = np.abs(jd.hsr(log_probs[:8], lengths[:8], regressor=name) - found[:8]).max()
        verdict = f"{'' if error < 0.05 else 'FAILED: '}{name} is within {error:.1g} of the CPU's"
        rows.append({"Result": verdict, "Sentences a second": sentences / seconds})
    return rows


if __name__ == "__main__":
    typer.run(main)
