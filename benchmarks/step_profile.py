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
from jaxdebias.models.encoder_decoder import AttentionChoice, Stepper
from jaxdebias.scoring.method import as_method
from jaxdebias.search import programs
from jaxdebias.search.engine import SHORTLIST_SIZE
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.slots import Request, run_batch

_STEPS = 32
_PARTS = {
    r"/output/": "Output projection",
    r"jit\(project\)": "Layer projections",
    r"attend_to_ancestors": "Self-attention",
    r"cross_attention": "Cross-attention",
    r"/select/": "Softmax and top-k",
    r"/extend/": "Beam bookkeeping and coverage",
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
    stepper, stack = Stepper(work.model, AttentionChoice()), work.model.config.decoder
    shape = programs.Shape(max(1, 128 // beam), beam, source_length=64, steps=208)
    shortlist = range(0)
    if fast:
        shape = shape._replace(shortlist_size=SHORTLIST_SIZE)
        shortlist = range(SHORTLIST_SIZE)
    rules = SearchOptions(beam_size=beam).rules(
        as_method("raw"), [work.eos], stack.vocab_size, jax.devices()[0]
    )
    sources = [source for source in work.sources if 44 < len(source) <= 64][: shape.slots]
    requests = [
        Request(s, range(len(s) - 1), work.start, _STEPS, shortlist=shortlist) for s in sources
    ]

    state = programs.empty_state.jitted.eval_shape(stepper, shape=shape)
    text = (
        programs.advance.jitted.lower(stepper, rules, state, jnp.int32(0)).compile().as_text() or ""
    )
    scopes = dict(re.findall(r'%(\S+) = .*op_name="([^"]*)"', text))
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            list(run_batch(stepper, rules, requests, shape))
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))

    spent = Counter(dict.fromkeys([*_PARTS.values(), "Norms, activations and the rest"], 0))
    for event in (e for plane in trace.planes for line in plane.lines for e in line.events):
        is_leaf = not event.name.startswith(("while", "call", "end:"))
        if is_leaf and dict(event.stats).get("hlo_module") in ("jit_advance", "jit_stored_advance"):
            matches = (p for key, p in _PARTS.items() if re.search(key, scopes.get(event.name, "")))
            spent[next(matches, "Norms, activations and the rest")] += int(event.duration_ns)
    milliseconds = {part: nanoseconds / 1e6 / _STEPS for part, nanoseconds in spent.items()}
    return milliseconds | {"Total": sum(milliseconds.values())}


if __name__ == "__main__":
    typer.run(main)
