"""How often the review finds a planted error, and how often it marks a right translation.

DEMETR is by Karpinska et al. (2022) and their annotators, in `marzenakrp/demetr`. NTREX-128 is by
Federmann et al. (2022), in `MicrosoftTranslator/NTREX`. The review is not told the languages.
"""

import json
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import jaxdebias as jd
from benchmarks.common import publish
from jaxdebias.checks import Checks
from jaxdebias.files.reading import iter_lines, read_text


def main(
    data: Annotated[Path, typer.Argument(help="A folder with demetr/ and ntrex/.")],
    part: Annotated[str, typer.Option(help="dev or test.")] = "test",
    encoder: Annotated[bool, typer.Option(help="If not, only the checks are run.")] = True,
) -> None:
    warnings.simplefilter("ignore", jd.JaxdebiasWarning)
    if encoder:
        rows = list(map(json.loads, iter_lines(data / "demetr" / f"{part}.jsonl.gz")))
        publish("findings-demetr", list(_planted_errors(rows)))
    sources = read_text(data / "ntrex" / f"{part}.en")
    files = sorted(path for path in (data / "ntrex").glob(f"{part}.*") if path.suffix != ".en")
    table = [_false_alarms(sources, read_text(path), path.suffix[1:], encoder) for path in files]
    publish("findings-ntrex", table)


def _flagged(sources: Sequence[str], translations: Sequence[str]) -> np.ndarray:
    return np.array([bool(each.findings) for each in jd.review(sources, translations)])


def _planted_errors(rows: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    right = _flagged([row["source"] for row in rows], [row["translation"] for row in rows])
    yield {"Error": "none", "Lines": len(rows), "A finding": f"{right.mean():.1%}"}
    for kind in sorted({kind for row in rows for kind in row["spoiled"]}):
        own = [at for at, row in enumerate(rows) if kind in row["spoiled"]]
        found = _flagged(
            [rows[at]["source"] for at in own], [rows[at]["spoiled"][kind] for at in own]
        )
        yield {
            "Error": kind,
            "Lines": len(own),
            "A finding": f"{found.mean():.1%}",
            "And none on the right translation": f"{(found & ~right[own]).mean():.1%}",
        }


def _false_alarms(
    sources: Sequence[str], translations: Sequence[str], language: str, encoder: bool
) -> dict[str, Any]:
    row = {"Language": language}
    if encoder:
        row["A finding"] = f"{_flagged(sources, translations).mean():.1%}"
    for _ in range(2):  # The first pass loads the language's words.
        seconds, faults = [], []
        for source, translation in zip(sources, translations, strict=True):
            start = time.thread_time()
            faults.append(bool(Checks(source, "en", language).faults(translation)))
            seconds.append(time.thread_time() - start)
    return row | {
        "A fault, by the quick checks": f"{np.mean(faults):.1%}",
        "Their median, µs": round(1e6 * np.median(seconds)),
        "Mean, µs": round(1e6 * np.mean(seconds)),
    }


if __name__ == "__main__":
    typer.run(main)
