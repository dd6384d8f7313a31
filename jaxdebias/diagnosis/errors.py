"""Is the loss a search error or a model error?"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxdebias.diagnosis.losses import Loss, Losses, costs
from jaxdebias.diagnosis.study import LogProbs, Study
from jaxdebias.diagnosis.table import Chart, Row, Table
from jaxdebias.errors import JaxdebiasError

if TYPE_CHECKING:
    from jaxdebias.translate.translator import Translator

_KINDS = "search", "ranking", "model"
_QUESTION = "Is the loss a search error or a model error?"
_NOTE = (
    "If the model prefers an output to the better text, its loss is a model error. Otherwise it is "
    "a search error, or a ranking error if the system's list held that text. If no list holds it, "
    "only the model can decide. Costs are in chrF. “Missed” counts the lines on which a known text "
    "is more probable than all that the system found, be it better or not."
)
_ROUNDING = 1e-3


def error_tables(
    study: Study, losses: Losses, translator: "Translator | None"
) -> tuple[Table, Table]:
    """Return a table of each system's counts and costs, and one of the verdict on each line."""
    found, known = study.candidates, study.all_candidates
    if translator:
        found = {k: found.get(k) or [{text: 0.0} for text in v] for k, v in study.outputs.items()}
        known = _rescored(study, translator, found, losses)
    verdicts = {name: [*_verdicts(study, name, found[name], known, losses[name])] for name in found}
    totals = {name: _totals(study, name, rows) for name, rows in verdicts.items()}
    by_line = [row for rows in verdicts.values() for row in rows]

    shown = {kind: f"{kind}_cost" for kind in _KINDS} if study.metrics else {"missed": "missed"}
    heights = {name: {bar: row[key] for bar, key in shown.items()} for name, row in totals.items()}
    labels = ("Kind of error", "chrF lost") if study.metrics else ("", "Lines")
    bars = Chart("bars", *labels, dict.fromkeys(study.outputs) | heights)
    histograms = Chart("histograms", "chrF lost", "Lines", study.values(by_line, "chrf_lost"))
    note = _NOTE if found else "It needs n-best lists, or a model."
    errors = Table(_QUESTION, note, list(totals.values()), bars)
    return errors, Table(_QUESTION, note, by_line, histograms)


def _rescored(
    study: Study, translator: "Translator", found: dict[str, LogProbs], losses: Losses
) -> LogProbs:
    """Have the model score the few texts of each line that decide the verdicts."""
    if study.sources is None:
        raise JaxdebiasError("to score with a model, the diagnosis needs the sources")
    texts = [
        {*study.references(line)[:1], *(own[line].better for own in losses.values() if line in own)}
        | {study.outputs[name][line] for name in found}
        | {max(own[line], key=own[line].__getitem__) for own in found.values() if own[line]}
        for line in study.lines
    ]
    pairs = [(line, text) for line in study.lines for text in sorted(texts[line])]
    scored = translator.scorer()([study.sources[line] for line, _ in pairs], [t for _, t in pairs])
    log_probs = dict(zip(pairs, scored, strict=True))
    return [{text: log_probs[line, text] for text in texts[line]} for line in study.lines]


def _verdicts(
    study: Study, name: str, found: LogProbs, known: LogProbs, losses: dict[int, Loss]
) -> Iterator[Row]:
    for line, output in enumerate(study.outputs[name]):
        own, log_probs, loss = found[line], known[line], losses.get(line)
        reached = max((log_probs[text] for text in own if text in log_probs), default=math.inf)
        if not own:
            verdict = "recalled"
        elif loss is None:
            verdict = "no loss"
        elif loss.better not in log_probs:
            verdict = "undecided"
        elif log_probs[loss.better] <= log_probs[output] + _ROUNDING:
            verdict = "model error"
        else:
            verdict = "ranking error" if loss.better in own else "search error"
        yield {
            "system": name,
            "line": line + 1,
            "log_prob": log_probs.get(output),
            "missed": any(each > reached + _ROUNDING for each in log_probs.values()),
            "verdict": verdict if study.metrics or not own else None,
            "chrf_lost": (loss.chrf if loss else 0.0) if study.metrics else None,
        }


def _totals(study: Study, name: str, verdicts: list[Row]) -> Row:
    lines = Counter(row["verdict"] for row in verdicts)
    lost = costs(study, ((row["verdict"], row["chrf_lost"] or 0) for row in verdicts))
    figures: Row = {f"{kind}_cost": lost.get(f"{kind} error", 0.0) for kind in _KINDS}
    figures |= {f"{kind}_errors": lines[f"{kind} error"] for kind in _KINDS}
    figures |= {"undecided": lines["undecided"], "no_loss": lines["no loss"]}
    counts = {"missed": sum(row["missed"] for row in verdicts), "lines": len(verdicts)}
    return {"system": name} | (figures if study.metrics else dict.fromkeys(figures)) | counts
