"""Shi et al.: the length corrections at each beam, the regressors, and alpha."""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from benchmarks.common import RESULTS
from benchmarks.papers import checks
from benchmarks.papers.study import Expected, Study, resamples
from benchmarks.quality.saved import compared, decoded
from benchmarks.timing import timed
from jaxdebias import plots
from jaxdebias.regression import REGRESSORS

_OURS = "guard and MBR"
_TUNED = ("gnmt", "word-reward", "bounded-reward", "adaptive-reward", "bp-norm", "c-hsr", "s-hsr")
_METHODS = {
    "raw": "raw",
    "length-norm": "length-norm:alpha=1",
    **{name: name for name in _TUNED},
    _OURS: "guard:search=false length-norm:alpha=1 mbr:temperature=0.05,beta=1",
}
_ALPHAS = [step / 10 for step in range(11)]

Outputs = dict[str, dict[int, list[str]]]
"""By method, then by beam."""


def run(study: Study, beams: Sequence[int]) -> None:
    outputs = _corrections(study, beams)
    narrow, wide = min(beams), max(beams)
    outputs |= _regressors(study, sorted({narrow, wide}))
    _alphas(study, [beam for beam in beams if beam in (narrow, 32, wide)])
    _claims(study, outputs, narrow, wide)
    checks.regressors(study, wide)
    systems = {
        f"{name}, beam {beam}": outputs[name][beam]
        for name in ("length-norm", "c-hsr", "s-hsr")
        for beam in (narrow, wide)
    }
    checks.faults(study, "length", systems)
    shown = {name: outputs[name][wide] for name in ("raw", "length-norm", "s-hsr")}
    study.save("lengths", plots.length_ratios(shown, study.test.references))


def _corrections(study: Study, beams: Sequence[int]) -> Outputs:
    table = compared(study.test, _METHODS, beams, study.dev)
    (RESULTS / f"{study.name}-beams.tex").write_text(table.to_latex(), "utf-8")
    study.publish("beams", table.records())
    study.save("beams", table.plot())
    return table.outputs


def _regressors(study: Study, beams: Sequence[int]) -> Outputs:
    """The paper's nine rows, with `mlp-paper` for its MLP, and two more for our `mlp`."""
    methods = [f"c-hsr:regressor={name}" for name, r in REGRESSORS.items() if r.fits_corpus]
    methods += [f"s-hsr:regressor={name}" for name in REGRESSORS]
    table, rows = compared(study.test, methods, beams, study.dev), []
    for cell in table.records():
        rescore = functools.partial(decoded(study.test, cell["beam"]).rescore, cell["spec"])
        speed = round(table.lines / min(timed(rescore)[0] for _ in range(3)))
        rows.append(
            {key: cell[key] for key in ("spec", "beam", "bleu")} | {"lines a second": speed}
        )
    study.publish("regressors", rows)
    return table.outputs


def _alphas(study: Study, beams: Sequence[int]) -> None:
    methods = {str(alpha): f"s-hsr:alpha={alpha}" for alpha in _ALPHAS}
    table, curves = compared(study.test, methods, beams), defaultdict[str, dict](dict)
    for cell in table.records():
        curves[f"S-HSR, beam {cell['beam']}"][float(cell["method"])] = cell["bleu"]
    for beam in sorted({min(beams), max(beams)}):
        what = f"alpha 1 - alpha 0.7, S-HSR, beam {beam}"
        expected: Expected = "more" if beam == max(beams) else "less"
        study.compare(5, what, table.outputs["1.0"][beam], table.outputs["0.7"][beam], expected)
    study.save("alphas", plots.bleu_by_alpha(curves))


def _claims(study: Study, outputs: Outputs, narrow: int, wide: int) -> None:
    raw = outputs["raw"]
    for name in ("length-norm", *_TUNED):
        texts = outputs[name]
        study.compare(1, f"{name} - raw, beam {wide}", texts[wide], raw[wide])
        study.compare(
            1, f"beam {wide} - beam {narrow}, {name}", texts[wide], texts[narrow], "level"
        )
    single, corpus = outputs["s-hsr"], outputs["c-hsr"]
    study.compare(2, f"s-hsr - c-hsr, beam {wide}", single[wide], corpus[wide])
    study.compare(2, f"s-hsr - c-hsr, beam {narrow}", single[narrow], corpus[narrow], "less")
    linear = outputs["s-hsr:regressor=linear"][wide]
    for name in (name for name in REGRESSORS if name != "linear"):
        other = outputs[f"s-hsr:regressor={name}"][wide]
        study.compare(3, f"{name} - linear, S-HSR, beam {wide}", other, linear, "level")
    normalised = outputs["length-norm"][narrow]
    study.compare(4, f"length-norm - raw, beam {narrow}", normalised, raw[narrow], "less")

    pairs = zip(outputs["bp-norm"][wide], study.test.references, strict=True)
    excess = np.array([len(text.split()) - len(reference.split()) for text, reference in pairs])
    means = resamples(len(excess)) @ excess / len(excess)
    study.note(4, f"Words, bp-norm - reference, beam {wide}", excess.mean(), means)
