"""Shi et al. say that HSR needs no tuning. How far is each fixed reranker from the best tuned one?

Each command measures some models, keeps their rows in `results/rerankers/`, and prints the table
over all rows that are there. Lists are kept too, so a stopped run resumes.
"""

import json
import statistics
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import jaxdebias as jd
from benchmarks import corpora, multi30k
from benchmarks.common import RESULTS, Data, publish
from benchmarks.quality.saved import compared
from jaxdebias.files.reading import read_text

app = typer.Typer(help=__doc__, add_completion=False)

TUNED = ("length-norm", "gnmt", "word-reward", "bp-norm", "c-hsr", "s-hsr")
FIXED = (
    "raw",
    "length-norm",
    "gnmt",
    "word-reward",
    "bounded-reward",
    "bp-norm",
    "c-hsr",
    "s-hsr",
    "s-hsr:regressor=linear",
    "guard:search=false s-hsr",
    "guard:search=false length-norm",
    "guard:search=false bp-norm",
    "guard:search=false length-norm mbr:temperature=0.05",
)
"""Each at its default weights. The last is what `rescore` uses when it is given no method."""
_ROWS = RESULTS / "rerankers"

Beams = Annotated[str, Option(metavar="N,N")]
TuneUpTo = Annotated[int, Option(help="A wider beam takes the weights of the beam before it.")]


@app.command()
def students(
    data: Annotated[Path, Argument(help="NTREX-128, as dev.en, dev.pt, test.en and test.pt.")],
    models: Annotated[Path, Argument(help="Firefox's tiny models, in enpt/ and pten/.")],
    beams: Beams = "4,32,200",
    tune_up_to: TuneUpTo = 200,
    pairs: str = "en-pt,pt-en",
    sentences: int = 300,
    dev_sentences: int = 200,
) -> None:
    """The two students in int8, between English and Portuguese."""
    for source, target in (each.split("-") for each in pairs.split(",")):
        pair = source, target
        test = corpora.ntrex(data, models, "test", pair, sentences)
        _measure(test, corpora.ntrex(data, models, "dev", pair, dev_sentences), beams, tune_up_to)
    table()


@app.command()
def news(data: Data = None, beams: Beams = "4,32,200", sentences: int = 300) -> None:
    """`t5-small` in int8, on newstest2014 English-French."""
    test, dev = corpora.news(data, "test", "fr", sentences), corpora.news(data, "dev", "fr", 200)
    _measure(test._replace(dtype="int8"), dev._replace(dtype="int8"), beams)
    table()


@app.command()
def captions(data: multi30k.Data = None, beams: Beams = "4,32,200", sentences: int = 300) -> None:
    """Our Multi30k model, which is trained first if need be."""
    test, dev = corpora.captions(data, "test"), corpora.captions(data, "dev")
    _measure(test.first(sentences), dev.first(200), beams)
    table()


@app.command()
def lists(name: str, dev: Path, test: Path, beams: Beams = "4,200") -> None:
    """Another decoder's lists, in DEV.b4.jsonl.gz, DEV.src, DEV.ref, and the same for TEST."""

    def load(stem: Path, beam: int) -> tuple[jd.NBest, list[str]]:
        nbest = jd.NBest.load(f"{stem}.b{beam}.jsonl.gz").with_sources(read_text(f"{stem}.src"))
        return nbest, read_text(f"{stem}.ref")

    for beam in map(int, beams.split(",")):
        development, (nbest, references) = load(dev, beam), load(test, beam)
        specs = {f"tuned {m}": jd.tune(m, *development).spec for m in TUNED} | {m: m for m in FIXED}
        report = jd.evaluate({m: nbest.rescore(spec) for m, spec in specs.items()}, references)
        _keep(name, beam, report, specs)
    table()


def _measure(test: corpora.Corpus, dev: corpora.Corpus, beams: str, tune_up_to: int = 1024) -> None:
    specs = {m: m for m in FIXED}
    for beam in sorted(map(int, beams.split(","))):
        if (path := _path(test.name, beam)).exists():
            kept = json.loads(path.read_text())
            if kept["lines"] == len(test.sources) and (kept["tuned"] or beam > tune_up_to):
                specs = kept["specs"]
                continue
        if is_tuned := beam <= tune_up_to or len(specs) == len(FIXED):
            tuned = compared(test, TUNED, [beam], dev).specs
            specs |= {f"tuned {method}": tuned[method][beam] for method in TUNED}
        _keep(test.name, beam, compared(test, specs, [beam]), specs, is_tuned=is_tuned)


def _path(name: str, beam: int) -> Path:
    return _ROWS / f"{name}.{beam:04}.json"


def _keep(
    name: str, beam: int, report: jd.Report, specs: dict[str, str], *, is_tuned: bool = True
) -> None:
    bleu = {method: row.bleu.value for method, row in zip(specs, report.systems, strict=True)}
    facts = {"name": name, "beam": beam, "lines": report.lines, "tuned": is_tuned}
    _ROWS.mkdir(parents=True, exist_ok=True)
    _path(name, beam).write_text(json.dumps(facts | {"specs": specs, "bleu": bleu}, indent=1))


def shortfalls(cases: list[dict[str, float]]) -> dict[str, tuple[float, float]]:
    """For each fixed reranker, its BLEU less the best tuned method's: at worst, and on average."""
    best = [max(bleu[f"tuned {method}"] for method in TUNED) for bleu in cases]
    gaps = {m: [bleu[m] - top for bleu, top in zip(cases, best, strict=True)] for m in FIXED}
    return {method: (min(own), statistics.mean(own)) for method, own in gaps.items()}


@app.command()
def table() -> None:
    """The table over all that has been measured."""
    cases = [json.loads(path.read_text()) for path in sorted(_ROWS.glob("*.json"))]
    if not cases:
        raise typer.BadParameter("nothing has been measured yet")
    gaps, rows = shortfalls([case["bleu"] for case in cases]), list[dict[str, Any]]()
    for method in (*(f"tuned {m}" for m in TUNED), *FIXED):
        row = {f"{case['name']}, {case['beam']}": case["bleu"][method] for case in cases}
        summary = zip(("At worst", "On average"), gaps.get(method, ()), strict=False)
        rows.append({"Method": f"`{method}`"} | row | {k: f"{gap:+.2f}" for k, gap in summary})
    publish("rerankers", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    app()
