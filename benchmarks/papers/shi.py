"""Shi et al.: the length corrections at each beam, the regressors, and alpha."""

import functools
from collections.abc import Sequence

import numpy as np

import jaxdebias as jd
from benchmarks.papers import checks
from benchmarks.papers.study import Expected, Study, resamples
from benchmarks.quality.saved import decoded
from benchmarks.timing import timed
from jaxdebias import plots
from jaxdebias.regression import REGRESSORS
from jaxdebias.scoring.method import FOR_OTHER_LISTS

_CORRECTIONS = [
    "length-norm:alpha=1",
    "gnmt",
    "word-reward",
    "bounded-reward",
    "adaptive-reward",
    "bp-norm",
    "c-hsr",
    "s-hsr",
]
_OURS = "guard and MBR"
_ALPHAS = [step / 10 for step in range(11)]

Outputs = dict[str, dict[int, list[str]]]
"""By method, then by beam."""


def run(study: Study, beams: Sequence[int]) -> None:
    outputs = _corrections(study, beams)
    narrow, wide = min(beams), max(beams)
    _regressors(study, (narrow, wide))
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


def _tuned_output(study: Study, spec: str, beam: int) -> tuple[str, list[str]]:
    spec = study.tuned(spec, decoded(study.dev, beam))
    return spec, decoded(study.test, beam).rescore(spec).best_texts()


def _corrections(study: Study, beams: Sequence[int]) -> Outputs:
    outputs: Outputs = {}
    weights = []
    for beam in beams:
        outputs.setdefault("raw", {})[beam] = decoded(study.test, beam).best_texts()
        for method in _CORRECTIONS:
            spec, texts = _tuned_output(study, method, beam)
            outputs.setdefault(jd.stage(spec).name, {})[beam] = texts
            weights.append({"Beam": beam, "Spec": f"`{spec}`"})
        ours = decoded(study.test, beam).rescore(FOR_OTHER_LISTS)
        outputs.setdefault(_OURS, {})[beam] = ours.best_texts()

    curves = {
        name: {beam: study.bleu(texts) for beam, texts in by_beam.items()}
        for name, by_beam in outputs.items()
    }
    rows = [
        {"Method": name} | {str(beam): study.interval(texts) for beam, texts in by_beam.items()}
        for name, by_beam in outputs.items()
    ]
    study.publish("beams", rows)
    study.publish("weights", weights)
    shown = ("raw", "length-norm", "c-hsr", "s-hsr", _OURS)
    study.save("beams", plots.bleu_by_beam({name: curves[name] for name in shown}))
    return outputs


def _regressors(study: Study, beams: Sequence[int]) -> None:
    """The paper's nine rows, with `mlp-paper` for its MLP, and two more for our `mlp`."""
    rows = []
    for scope in ("c-hsr", "s-hsr"):
        for name in (n for n, r in REGRESSORS.items() if scope == "s-hsr" or r.fits_corpus):
            row: dict = {"Method": scope, "Regressor": name}
            for beam in beams:
                spec, texts = _tuned_output(study, f"{scope}:regressor={name}", beam)
                rescore = functools.partial(decoded(study.test, beam).rescore, spec)
                seconds = min(timed(rescore)[0] for _ in range(3))
                row[f"BLEU, beam {beam}"] = study.bleu(texts)
                row[f"Sentences a second, beam {beam}"] = round(len(texts) / seconds)
            rows.append(row)
    study.publish("regressors", rows)


def _alphas(study: Study, beams: Sequence[int]) -> None:
    curves = {}
    for beam in beams:
        nbest = decoded(study.test, beam)
        outputs = {alpha: nbest.rescore(f"s-hsr:alpha={alpha}").best_texts() for alpha in _ALPHAS}
        curves[f"S-HSR, beam {beam}"] = {a: study.bleu(texts) for a, texts in outputs.items()}
        if beam in (min(beams), max(beams)):
            what = f"alpha 1 - alpha 0.7, S-HSR, beam {beam}"
            expected: Expected = "more" if beam == max(beams) else "less"
            study.compare(5, what, outputs[1.0], outputs[0.7], expected)
    study.save("alphas", plots.bleu_by_alpha(curves))


def _claims(study: Study, outputs: Outputs, narrow: int, wide: int) -> None:
    raw = outputs["raw"]
    for name in (name for name in outputs if name not in ("raw", _OURS)):
        texts = outputs[name]
        study.compare(1, f"{name} - raw, beam {wide}", texts[wide], raw[wide])
        study.compare(
            1, f"beam {wide} - beam {narrow}, {name}", texts[wide], texts[narrow], "level"
        )
    single, corpus = outputs["s-hsr"], outputs["c-hsr"]
    study.compare(2, f"s-hsr - c-hsr, beam {wide}", single[wide], corpus[wide])
    study.compare(2, f"s-hsr - c-hsr, beam {narrow}", single[narrow], corpus[narrow], "less")
    _, linear = _tuned_output(study, "s-hsr:regressor=linear", wide)
    for name in (name for name in REGRESSORS if name != "linear"):
        _, other = _tuned_output(study, f"s-hsr:regressor={name}", wide)
        study.compare(3, f"{name} - linear, S-HSR, beam {wide}", other, linear, "level")
    normalised = outputs["length-norm"][narrow]
    study.compare(4, f"length-norm - raw, beam {narrow}", normalised, raw[narrow], "less")

    pairs = zip(outputs["bp-norm"][wide], study.test.references, strict=True)
    excess = np.array([len(text.split()) - len(reference.split()) for text, reference in pairs])
    means = resamples(len(excess)) @ excess / len(excess)
    study.note(4, f"Words, bp-norm - reference, beam {wide}", excess.mean(), means)
