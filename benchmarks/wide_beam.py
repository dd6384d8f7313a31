"""The default method at each beam, against the baseline, on three test sets."""

import warnings
from collections import defaultdict
from statistics import mean
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks import baseline, corpora, multi30k
from benchmarks.common import Data, publish
from benchmarks.saved import decoded
from jaxdebias.evaluation.report import Score
from jaxdebias.scoring.method import DEFAULT_METHOD


def main(
    data: Data = None,
    captions: multi30k.Data = None,
    leave_out: corpora.LeaveOut = None,
    dev: Annotated[bool, typer.Option(help="Use the development sets.")] = False,
    method: str = DEFAULT_METHOD,
    sentences: Annotated[int, typer.Option(help="Of each news set.")] = 300,
    beams: str = "4,16,32,64,200",
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    split: corpora.Split = "dev" if dev else "test"
    sets = [corpora.news(data, split, language, sentences, leave_out) for language in ("fr", "de")]
    rows, scores = [], defaultdict(list)
    for corpus in (*sets, corpora.captions(captions, split)):
        systems = {baseline.NAME: baseline.baseline(corpus)} | {
            f"Ours, beam {beam}": decoded(corpus, beam, method).rescore(method).best_texts()
            for beam in map(int, beams.split(","))
        }
        for system in jd.evaluate(systems, corpus.references, sources=corpus.sources).systems:
            scores[system.name].append((system.bleu.value, system.chrf.value))
            rows.append({
                "Set": corpus.name,
                "System": system.name,
                "BLEU": _with_p(system.bleu),
                "chrF": _with_p(system.chrf),
                "Length ratio": f"{system.length_ratio:.3f}",
                "Empty, copied, looping": f"{system.empty}, {system.copied}, {system.looping}",
            })  # fmt: skip
    publish(f"wide-beam-{split}", [*rows, *map(_mean_row, scores, scores.values())])


def _with_p(score: Score) -> str:
    return str(Score(score.value, p_value=score.p_value))


def _mean_row(system: str, scores: list[tuple[float, float]]) -> dict[str, Any]:
    bleu, chrf = map(mean, zip(*scores, strict=True))
    return {"Set": "Mean", "System": system, "BLEU": bleu, "chrF": chrf}


if __name__ == "__main__":
    typer.run(main)
