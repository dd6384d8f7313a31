"""Quality against decoding time on newstest2014 En-Fr. Run it on a quiet machine."""

import functools
import warnings
from typing import Any

import matplotlib.pyplot as plt
import typer

import jaxdebias as jd
from benchmarks import baseline, corpora
from benchmarks.common import Data, publish, save_figure
from benchmarks.saved import decoded
from benchmarks.timing import timed
from jaxdebias.scoring.method import DEFAULT_METHOD

_SYSTEMS = {
    "raw": ("raw", False, (4, 32)),
    "s-hsr": ("s-hsr", False, (4, 32)),
    "cs": ("cs", False, (4, 32)),
    "default": (DEFAULT_METHOD, False, (4, 16, 32, 64, 200)),
    "default, fast": (DEFAULT_METHOD, True, (32, 200)),
}


def main(data: Data = None, leave_out: corpora.LeaveOut = None, sentences: int = 200) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    corpus = corpora.news(data, "test", "fr", sentences, leave_out)
    peer = baseline.baseline(corpus)

    def row(name: str, beam: int, texts: list[str], seconds: float) -> dict[str, Any]:
        (system,) = jd.evaluate(texts, corpus.references).systems
        scores = {"BLEU": system.bleu.value, "chrF": system.chrf.value}
        return {"System": name, "Beam": beam, "Time": seconds / peer.seconds} | scores

    rows = [row("CTranslate2", 4, *peer)]
    for name, (method, fast, beams) in _SYSTEMS.items():
        for beam in beams:
            nbest, searching = decoded(corpus, beam, method, fast=fast)
            rank = functools.partial(nbest.rescore, method)
            texts = rank().best_texts()
            rows.append(row(name, beam, texts, searching + timed(rank)[0] / len(texts)))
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
        level = rows[0][metric]
        ax.axhline(level, color="0.5", linestyle=":")
        ax.set(xscale="log", ylabel=metric, ylim=(level - 3, level + 1.5))
        ax.set_xlabel("Time, over that of CTranslate2 at beam 4")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.3)
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    save_figure("quality-by-time", axes[0])


if __name__ == "__main__":
    typer.run(main)
