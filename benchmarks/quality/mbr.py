"""MBR's time on saved lists, and how well a sample of the references agrees with all of them."""

from pathlib import Path

import numpy as np
import typer

import jaxdebias as jd
from benchmarks.common import publish
from benchmarks.timing import timed
from jaxdebias.scoring.mbr import expected_chrf


def main(lists: Path, references: int = 64) -> None:
    """All candidates weigh the same, as samples do, which is the hardest case."""
    rows = [[h.text for h in s.hypotheses] for s in jd.NBest.load(lists) if s.hypotheses]

    def scores(most: int) -> list[np.ndarray]:
        return [expected_chrf(texts, np.ones(len(texts)), 1.0, most) for texts in rows]

    whole, drawn = timed(lambda: scores(max(map(len, rows)))), timed(lambda: scores(references))
    table, exact = [], whole[1]
    for name, (seconds, found) in (("All", whole), (references, drawn)):
        losses = np.array([a.max() - a[b.argmax()] for a, b in zip(exact, found, strict=True)])
        table.append({
            "References": name,
            "Milliseconds a list": 1000 * seconds / len(rows),
            "Same winner": f"{np.mean(losses == 0):.1%}",
            "Mean loss of expected chrF": 100 * losses.mean(),
        })  # fmt: skip
    publish("mbr", table)


if __name__ == "__main__":
    typer.run(main)
