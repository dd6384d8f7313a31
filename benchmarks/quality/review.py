"""The review against people's judgements: WMT23's MQM error spans, and MLQE's direct assessments.

MQM is by Freitag et al. (2023) and their professional raters, in `wmt-conference/
ErrorSpanAnnotation`. MLQE is by Fomicheva et al. (2020) and their annotators, in
`sheffieldnlp/mlqe-pe`.
"""

import csv
import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import matplotlib.pyplot as plt
import numpy as np
import typer
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.common import publish, save_figure
from benchmarks.papers.correlations import PAIRS
from jaxdebias.features.match import DEFAULT_ENCODER
from jaxdebias.files.reading import iter_lines, read_text
from jaxdebias.reviewing import calibration
from jaxdebias.reviewing.findings import Review
from jaxdebias.reviewing.reviewer import Reviewer, load_reviewer
from jaxdebias.reviewing.signals import Examined, Pair

Row = dict[str, Any]
_GOOD = 70
"""The least direct assessment, out of 100, that says that a translation keeps the meaning."""


def main(
    data: Annotated[Path, typer.Argument(help="A folder with mqm/ and mlqe/.")],
    fit: Annotated[bool, typer.Option(help="Print the weights that the dev sets give.")] = False,
) -> None:
    reviewer = load_reviewer(DEFAULT_ENCODER, None, "auto", None)
    lines = iter_lines(data / "mqm" / f"wmt23.en-de.{'dev' if fit else 'test'}.jsonl.gz")
    paragraphs = [json.loads(line) for line in lines]
    sentences = {pair: _assessed(data, pair, "dev" if fit else "test20") for pair in PAIRS}
    if fit:
        _fit(reviewer, paragraphs, [row for rows in sentences.values() for row in rows])
        return
    reviews = list(reviewer(map(_pair, paragraphs)))
    publish("review-mqm", _against_mqm(paragraphs, reviews))
    confidences = {pair: _confidences(reviewer, rows) for pair, rows in sentences.items()}
    publish("review-mlqe", [_against_mlqe(p, sentences[p], confidences[p]) for p in PAIRS])
    good = [float(row["mean"]) >= _GOOD for rows in sentences.values() for row in rows]
    both = np.concatenate(list(confidences.values()))
    _draw_reliability({
        "omission": (_has_major(paragraphs, "omission"), [each.omission for each in reviews]),
        "confidence": (good, both[:, 0]),
        "confidence, with log-probabilities": (good, both[:, 1]),
    })  # fmt: skip


def _assessed(data: Path, pair: str, part: str) -> list[Row]:
    folder, stem = data / "mlqe" / pair, f"{part}.{pair.replace('-', '')}"
    table = read_text(folder / f"{stem}.df.short.tsv.gz")
    rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [
        row | {"source": row["original"], "log_prob": statistics.fmean(map(float, line.split()))}
        for row, line in zip(rows, read_text(folder / f"word_probas.{stem}.gz"), strict=True)
    ]


def _pair(row: Row) -> Pair:
    return Pair(row["source"], row["translation"], row.get("log_prob"))


def _errors(row: Row, kind: str) -> list[Row]:
    return [error for error in row["errors"] if error["category"] == f"accuracy/{kind}"]


def _has_major(rows: Sequence[Row], kind: str) -> list[bool]:
    return [any(error["severity"] == "major" for error in _errors(row, kind)) for row in rows]


def _against_mqm(rows: Sequence[Row], reviews: Sequence[Review]) -> list[Row]:
    ratios = np.array([len(row["source"]) / max(len(row["translation"]), 1) for row in rows])
    kiwi, table = [-row["published"]["CometKiwi"] for row in rows], list[Row]()
    clean = [each for row, each in zip(rows, reviews, strict=True) if not row["errors"]]
    for kind, by_length in (("omission", ratios), ("addition", -ratios)):
        ours, major = [getattr(each, kind) for each in reviews], _has_major(rows, kind)
        met = [
            any(
                f.kind == kind and f.start < e["end"] and e["start"] < f.stop for f in each.findings
            )
            for row, each in zip(rows, reviews, strict=True)
            for e in _errors(row, kind)
        ]
        alarms = [any(f.kind == kind for f in each.findings) for each in clean]
        signals = {"AUC": ours, "Length ratio's": by_length, "CometKiwi's": kiwi}
        table.append(
            {"Error": kind, "Paragraphs": f"{sum(major)} of {len(rows):,}"}
            | {name: f"{roc_auc_score(major, values):.3f}" for name, values in signals.items()}
            | {"Marks met": f"{np.mean(met):.0%}", "On clean paragraphs": f"{np.mean(alarms):.1%}"}
        )
    flagged = np.mean([bool(each.findings) for each in clean])
    return [*table, {"Error": "any finding", "On clean paragraphs": f"{flagged:.1%}"}]


def _confidences(reviewer: Reviewer, rows: Sequence[Row]) -> np.ndarray:
    """For each row, without its log-probability and with it."""
    known = [each.signals for each in _examined(reviewer, rows)]
    unknown = [{k: v for k, v in signals.items() if k != "log_prob"} for signals in known]
    return np.array([list(map(calibration.confidence, each)) for each in (unknown, known)]).T


def _against_mlqe(pair: str, rows: Sequence[Row], confidences: np.ndarray) -> Row:
    signals = {"Mean log-probability": [row["log_prob"] for row in rows]}
    signals |= {"confidence": confidences[:, 1], "From the texts alone": confidences[:, 0]}  # type: ignore[dict-item]
    people = [float(row["z_mean"]) for row in rows]
    return {"Pair": pair} | {k: f"{np.corrcoef(v, people)[0, 1]:.3f}" for k, v in signals.items()}


def _examined(reviewer: Reviewer, rows: Sequence[Row]) -> list[Examined]:
    chunks = (list(map(_pair, rows[at : at + 500])) for at in range(0, len(rows), 500))
    return [each for chunk in chunks for each in reviewer.examine(chunk)]


def _fit(reviewer: Reviewer, paragraphs: Sequence[Row], sentences: Sequence[Row]) -> None:
    marked, assessed = _examined(reviewer, paragraphs), _examined(reviewer, sentences)
    good = [float(row["mean"]) >= _GOOD for row in sentences]
    for name, examined, labels in (
        ("OMISSION", marked, _has_major(paragraphs, "omission")),
        ("ADDITION", marked, _has_major(paragraphs, "addition")),
        ("CONFIDENCE", assessed, good),
        ("CONFIDENCE_WITH_LOG_PROB", assessed, good),
    ):
        signals = [signal for signal in getattr(calibration, name) if signal != "bias"]
        inputs = [[each.signals[signal] for signal in signals] for each in examined]
        model = LogisticRegression(C=10, max_iter=1000).fit(inputs, labels)
        weights = np.round([*model.intercept_, *model.coef_[0]], 2).tolist()
        print(name, "=", dict(zip(["bias", *signals], weights, strict=True)))


def _draw_reliability(curves: dict[str, tuple[Any, Any]]) -> None:
    ax = plt.subplots(figsize=(5, 4), layout="constrained")[1]
    ax.plot([0, 1], [0, 1], color="0.7")
    for name, (labels, probabilities) in curves.items():
        observed, stated = calibration_curve(
            labels, probabilities, n_bins=5 if name == "omission" else 10
        )
        ax.plot(stated, observed, marker="o", label=name)
    ax.set(xlabel="Stated probability", ylabel="Share of the test set for which it held")
    ax.legend()
    save_figure("reliability", ax)


if __name__ == "__main__":
    typer.run(main)
