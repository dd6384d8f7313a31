"""Where a search's time goes on a CPU."""

import re
import tempfile
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import typer

from benchmarks import workload
from benchmarks.common import MODEL, Data, publish
from jaxdebias.scoring.method import as_method
from jaxdebias.search import programs, shortlists
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Request
from jaxdebias.search.rules import rules_for
from jaxdebias.search.slots import run_batch
from jaxdebias.search.state import Shape, new_task

_STEPS = 32
_PARTS = {
    r"jit\(encode\)": "Encoder",
    r"/output/": "Output projection",
    r"jit\(project\)": "Layer projections",
    r"attend_to_ancestors": "Self-attention",
    r"cross_attention": "Cross-attention",
    r"/propose/": "Top-k",
    r"/select/": "Beam bookkeeping and coverage",
}


def main(
    data: Data = None,
    model: str = MODEL,
    beams: str = "4,200",
    fast: bool = False,
    dtype: str = "auto",
) -> None:
    """Run it pinned to one core, as with `taskset -c 0`, so that the parts add up."""
    work = workload.real(model, data, 200, dtype)
    columns = {f"Beam {beam}": _profile(work, int(beam), fast) for beam in beams.split(",")}
    parts = next(iter(columns.values()))
    rows = [{"Milliseconds a step": p} | {n: c[p] for n, c in columns.items()} for p in parts]
    publish("step-profile-fast" if fast else "step-profile", rows)


def _profile(work: workload.Workload, beam: int, fast: bool) -> dict[str, float]:
    size = shortlists.SIZE if fast else 0
    shape = Shape(max(1, 128 // beam), beam, source_length=64, steps=208, shortlist_size=size)
    options, vocab_size = SearchOptions(beam_size=beam), work.model.facts.vocab_size
    rules = jax.device_put(rules_for(as_method("raw"), options, [work.eos], vocab_size, True))
    sources = [source for source in work.sources if 44 < len(source) <= 64][: shape.slots]
    requests = [
        Request(s, range(len(s) - 1), work.start, _STEPS, shortlist=range(size)) for s in sources
    ]

    state = programs.empty_state.eval_shape(work.model, rules, shape=shape)
    arrivals = new_task([], shape.refill, shape, rules), jnp.zeros(shape.refill, jnp.int32)
    lowered = programs.advance.lower(work.model, rules, state, *arrivals, 0, shape=shape)
    text = lowered.compile().as_text() or ""
    scopes = dict(re.findall(r'%(\S+) = .*op_name="([^"]*)"', text))
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            list(run_batch(work.model, rules, dict(enumerate(requests)), shape))
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))

    spent = Counter(dict.fromkeys([*_PARTS.values(), "Norms, activations and the rest"], 0))
    for event in (e for plane in trace.planes for line in plane.lines for e in line.events):
        is_leaf = not event.name.startswith(("while", "call", "end:"))
        if is_leaf and dict(event.stats).get("hlo_module") in ("jit_advance", "jit_stored_advance"):
            matches = (p for key, p in _PARTS.items() if re.search(key, scopes.get(event.name, "")))
            spent[next(matches, "Norms, activations and the rest")] += int(event.duration_ns)
    milliseconds = {part: nanoseconds / 1e6 / _STEPS for part, nanoseconds in spent.items()}
    total, facts = sum(milliseconds.values()), work.model.facts
    products = len(requests) * beam * facts.width * facts.vocab_size / work.model.output_share  # type: ignore[attr-defined]
    rate = products / (total - milliseconds["Encoder"]) / 1e6
    return milliseconds | {"Total": total, "The decoder's billions of multiply-adds a second": rate}


if __name__ == "__main__":
    typer.run(main)
