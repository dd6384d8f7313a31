"""Quality against decoding time on newstest2014 En-Fr. Run it on a quiet machine."""

import warnings
from functools import partial
from statistics import median
from typing import Annotated, Any

import matplotlib.pyplot as plt
import typer

import jaxdebias as jd
from benchmarks import baseline, corpora
from benchmarks.common import Data, publish, save_figure
from benchmarks.saved import decoded, translator
from benchmarks.timing import in_turns
from jaxdebias.scoring.method import DEFAULT_METHOD

_SYSTEMS = {
    "raw": ("raw", False, (4, 32)),
    "s-hsr": ("s-hsr", False, (4, 32)),
    "cs": ("cs", False, (4, 32)),
    "default": (DEFAULT_METHOD, False, (4, 16, 32)),
    "default, fast": (DEFAULT_METHOD, True, (16, 32)),
}
_PEER = "CTranslate2"


def main(
    data: Data = None,
    leave_out: corpora.LeaveOut = None,
    sentences: Annotated[int, typer.Option(help="To score, from saved lists.")] = 200,
    timed: Annotated[int, typer.Option(help="How many of them to time.")] = 32,
    repeats: int = 1,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    corpus = corpora.news(data, "test", "fr", sentences, leave_out)
    model = translator(corpus.model, corpus.source_lang, corpus.target_lang)
    sample = corpus.first(timed)
    translate = partial(model.translate, sample.sources, split=False)
    outputs = {(_PEER, baseline.BEAM): baseline.baseline(corpus)}
    jobs: dict[tuple[str, int], Any] = {(_PEER, baseline.BEAM): baseline.job(sample)}
    for name, (method, fast, beams) in _SYSTEMS.items():
        for beam in beams:
            nbest = decoded(corpus, beam, method, fast=fast)
            outputs[name, beam] = nbest.rescore(method).best_texts()
            jobs[name, beam] = partial(translate, beam_size=beam, method=method, fast=fast)

    # The first turn compiles.
    seconds = {key: median(turns[1:]) for key, turns in in_turns(jobs, 1 + repeats).items()}
    rows = []
    for (name, beam), texts in outputs.items():
        (system,) = jd.evaluate(texts, corpus.references).systems
        rows.append({
            "System": name,
            "Beam": beam,
            "Time": seconds[name, beam] / seconds[_PEER, baseline.BEAM],
            "BLEU": system.bleu.value,
            "chrF": system.chrf.value,
        })  # fmt: skip
    publish("quality-by-time", rows)
    _draw(rows)


def _draw(rows: list[dict[str, Any]]) -> None:
    _, axes = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
    for ax, metric in zip(axes, ("BLEU", "chrF"), strict=True):
        for name, marker in zip(dict.fromkeys(r["System"] for r in rows), "*osD^v", strict=True):
            points = [(r["Time"], r[metric], r["Beam"]) for r in rows if r["System"] == name]
            ax.plot(*list(zip(*points, strict=True))[:2], marker=marker, label=name)
            for time, score, beam in points if name.startswith("default") else ():
                ax.annotate(beam, (time, score), (0, 5), textcoords="offset points", ha="center")
        ax.axhline(rows[0][metric], color="0.5", linestyle=":")
        ax.set(xlabel="Time, over that of CTranslate2 at beam 4", ylabel=metric, xlim=(0, None))
        ax.margins(y=0.1)
        ax.grid(alpha=0.3)
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    save_figure("quality-by-time", axes[0])


if __name__ == "__main__":
    typer.run(main)
