"""Shi et al. assume that quality is independent of length. MLQE's human scores test that.

The data is by Fomicheva et al. (2020) and their annotators, in `sheffieldnlp/mlqe-pe` on GitHub.
"""

import csv
from pathlib import Path
from typing import Annotated

import typer
from scipy import stats

from benchmarks.common import publish
from jaxdebias.files.reading import read_text

PAIRS = ("en-de", "en-zh", "ro-en", "et-en", "ne-en", "si-en", "ru-en")
PARTS = ("train", "dev", "test20")


def correlations(data: Path, pair: str, part: str) -> tuple[float, float]:
    """Pearson's and Spearman's, between a translation's words and its mean z-score."""

    def lines(name: str) -> list[str]:
        found = sorted([*data.rglob(name), *data.rglob(f"{name}.gz")])
        if not found:
            raise typer.BadParameter(f"there is no {name} under {data}")
        return read_text(found[0])

    stem = f"{part}.{pair.replace('-', '')}"
    table = csv.DictReader(lines(f"{stem}.df.short.tsv"), delimiter="\t", quoting=csv.QUOTE_NONE)
    quality = [float(row["z_mean"]) for row in table]
    length = [len(line.replace("@@ ", "").split()) for line in lines(f"mt.{stem}")]
    return stats.pearsonr(length, quality).statistic, stats.spearmanr(length, quality).statistic


def main(
    data: Annotated[Path, typer.Argument(help="The unpacked direct assessments of MLQE.")],
) -> None:
    def cell(pair: str, part: str) -> str:
        return "{:.2f}, {:.2f}".format(*correlations(data, pair, part))

    publish("correlations", [{"Pair": p} | {part: cell(p, part) for part in PARTS} for p in PAIRS])


if __name__ == "__main__":
    typer.run(main)
