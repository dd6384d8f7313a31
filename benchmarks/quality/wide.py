"""BLEU against the beam, raw and with the preset `wide`, and the search errors of the raw beams.

Exact search says how many of the raw winners are not the model's most probable output.
"""

import warnings
from typing import Annotated, Any

import typer

import jaxdebias as jd
from benchmarks import corpora
from benchmarks.common import RESULTS, Data, publish, save_figure
from benchmarks.quality.saved import translator
from benchmarks.timing import timed
from jaxdebias import plots
from jaxdebias.evaluation.searches import saved_search, search_file

_LISTS = RESULTS / "lists"
_WIDEST_RAW = 200


def main(
    data: Data = None,
    sentences: int = 80,
    beams: str = "4,32,200",
    only: Annotated[str, typer.Option(help="Which tables.")] = "curve,exact",
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    corpus = corpora.news(data, "test", "fr", sentences)._replace(dtype="int8")
    sizes = list(map(int, beams.split(",")))
    if "curve" in only:
        _curve(corpus, sizes)
    if "exact" in only:
        _exact(corpus, sizes)


def _searched(corpus: corpora.Corpus, **options: Any) -> tuple[jd.NBest, float]:
    """The lists, and the seconds that they took when they were first made."""
    arguments = translator(corpus), corpus.sources, _LISTS
    seconds, nbest = timed(lambda: saved_search(*arguments, **options))
    if not (noted := search_file(*arguments, **options).with_suffix(".seconds")).exists():
        noted.write_text(str(seconds))
    return nbest, float(noted.read_text())


def _curve(corpus: corpora.Corpus, beams: list[int]) -> None:
    cured = {"method": None, "preset": "wide", "protect": True}
    curves: dict[str, dict[int, float]] = {}
    rows: list[dict[str, Any]] = []
    for name, options in (("Plain beam search", {}), ('preset="wide"', cured)):
        for beam in (beam for beam in beams if options or beam <= _WIDEST_RAW):
            nbest, _ = _searched(corpus, beam_size=beam, **options)
            (found,) = jd.evaluate(nbest, corpus.references, sources=corpus.sources).systems
            curves.setdefault(name, {})[beam] = found.bleu.value
            scores = {"BLEU": found.bleu.value, "chrF": found.chrf.value}
            rows.append(
                {
                    "Search": name,
                    "Beam": beam,
                    **scores,
                    "Empty": found.empty,
                    "Copied": found.copied,
                }
            )
            publish("wide", rows, quietly=True)
    publish("wide", rows)
    ax = plots.bleu_by_beam(curves)
    ax.set_title(f"t5-small, {len(corpus.sources)} sentences of {corpus.name}")
    save_figure("beams", ax)


def _exact(corpus: corpora.Corpus, beams: list[int]) -> None:
    exact, seconds = _searched(corpus, exact=True)
    raw = {beam: _searched(corpus, beam_size=beam) for beam in (1, *beams) if beam <= _WIDEST_RAW}
    systems = {"exact": exact} | {f"beam {beam}": nbest for beam, (nbest, _) in raw.items()}
    errors = jd.diagnose(systems, method="s-hsr:regressor=linear").errors.records()
    proven = [segment for segment in exact if segment.proven]
    times = [seconds, *(own for _, own in raw.values())]
    rows = [
        {
            "Search": name,
            "Search errors": f"{row['missed'] / row['lines']:.0%}",
            "Empty": f"{nbest.best_texts().count('') / len(nbest):.0%}",
            "BLEU": jd.evaluate(nbest, corpus.references).systems[0].bleu.value,
            "Seconds": round(time),
        }
        for (name, nbest), row, time in zip(systems.items(), errors, times, strict=True)
    ]
    rows[0]["Proven"] = f"{len(proven) / len(exact):.0%}"
    rows[0]["Empty, of the proven"] = f"{jd.NBest(proven).best_texts().count('') / len(proven):.0%}"
    publish("exact", rows)


if __name__ == "__main__":
    typer.run(main)
