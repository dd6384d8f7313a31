"""The presets against the baseline, CTranslate2 float32 at beam 4, by quality and by time."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import MODEL, Data, publish
from benchmarks.corpora import Corpus
from benchmarks.quality import baseline, saved
from benchmarks.timing import in_turns, ratio
from jaxdebias.evaluation.report import Score

_SYSTEMS: dict[str, tuple[str, dict[str, Any]]] = {
    "quick": (MODEL, {"preset": "quick"}),
    "default": (MODEL, {"preset": "default"}),
    "quick-exact": (MODEL, {"preset": "quick", "fast": False}),
    "default-exact": (MODEL, {"preset": "default", "fast": False}),
    "best": (MODEL, {"preset": "best"}),
    "wide": (MODEL, {"preset": "wide"}),
}
_LARGER = {"t5-base, quick": ("google-t5/t5-base", {"preset": "quick"})}
"""On English-French only."""
_PLAIN = "Plain beam 4"
_REPORTED_BEFORE = 700
"""The first sentences of the shuffled newstest2014, from which other tables draw."""


def main(
    data: Data = None,
    leave_out: corpora.LeaveOut = None,
    sentences: Annotated[int, typer.Option(help="Of each test set.")] = 1000,
    timed: Annotated[int, typer.Option(help="English-French sentences to time.")] = 128,
    repeats: int = 2,
    only: Annotated[
        str | None, typer.Option(help="Score only these presets, against the first. Time nothing.")
    ] = None,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    sets = []
    for language in ("fr", "de", "ro"):
        skipped = _REPORTED_BEFORE * (language != "ro")
        whole = corpora.news(data, "test", language, skipped + max(sentences, timed), leave_out)
        sets.append(
            whole._replace(sources=whole.sources[skipped:], references=whole.references[skipped:])
        )
    if sentences:
        _quality([corpus.first(sentences) for corpus in sets], only)
    if timed and not only:
        _time(sets[0].first(timed), repeats)


def _in_int8(corpus: Corpus, model: str) -> Corpus:
    return corpus._replace(model=model, dtype="int8")


def _quality(sets: Sequence[Corpus], only: str | None) -> None:
    rows: list[dict[str, Any]] = []
    scores = defaultdict(list)
    for corpus in sets:
        outputs = {} if only else {baseline.NAME: baseline.baseline(corpus)}
        systems = {name: _SYSTEMS[name] for name in (only or "quick,default,best").split(",")}
        systems |= _LARGER if corpus is sets[0] and not only else {}
        for name, (model, options) in systems.items():
            outputs[name] = saved.translated(_in_int8(corpus, model), **options)
        for system in jd.evaluate(outputs, corpus.references, sources=corpus.sources).systems:
            scores[system.name].append((system.bleu.value, system.chrf.value))
            rows.append({
                "Set": corpus.name,
                "System": system.name,
                "BLEU": str(Score(system.bleu.value, p_value=system.bleu.p_value)),
                "chrF": str(Score(system.chrf.value, p_value=system.chrf.p_value)),
                "Length ratio": f"{system.length_ratio:.3f}",
                "Empty, copied, looping": f"{system.empty}, {system.copied}, {system.looping}",
            })  # fmt: skip
        publish("presets", rows, quietly=True)
    for name in (name for name in scores if name not in _LARGER):
        bleu, chrf = map(mean, zip(*scores[name], strict=True))
        rows.append({"Set": "Mean", "System": name, "BLEU": bleu, "chrF": chrf})
    publish("presets", rows)


def _time(corpus: Corpus, repeats: int) -> None:
    plain = MODEL, {"method": "raw", "beam_size": 4}
    jobs: dict[str, Callable[[], object]] = {baseline.NAME: baseline.job(corpus)}
    for name, (model, options) in {_PLAIN: plain, **_SYSTEMS, **_LARGER}.items():
        translator = saved.translator(_in_int8(corpus, model))
        jobs[name] = partial(translator.translate, corpus.sources, **options)
    seconds = {name: turns[1:] for name, turns in in_turns(jobs, 1 + repeats).items()}
    rows = [
        {"System": name}
        | {f"Time over {other}": ratio(times, seconds[other]) for other in (_PLAIN, baseline.NAME)}
        for name, times in seconds.items()
    ]
    publish("presets-time", rows)


if __name__ == "__main__":
    typer.run(main)
