"""What do the outputs lose, and to which fault? A paraphrase is no loss."""

import statistics
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Chart, Row, Table

_MARGIN = 15
"""Two right translations of a sentence often differ by nearly this much chrF."""
_SHORTER = 0.8
"""Below this share of the better text's length, a loss is blamed on stopping short."""
_NOTE = (
    "An output has a loss if it has a fault that a better text lacks, or else if a better text "
    f"leads by over {_MARGIN} chrF. Less is taken for a paraphrase. The better text is another "
    "system's output, or the most probable candidate without a fault. The cost is in sentence "
    "chrF, as a mean over all lines."
)


class Loss(NamedTuple):
    """How much chrF an output loses against a better text, and why."""

    fault: str
    chrf: float
    better: str


Losses = dict[str, dict[int, Loss]]
"""By system, then by line."""


def find_losses(study: Study) -> Losses:
    """Compare each output with the best text without a fault that is known for its line."""
    losses: Losses = {name: {} for name in study.outputs}
    if study.metrics is None:
        return losses
    outputs = [(line, texts[line]) for line in study.lines for texts in study.outputs.values()]
    usual = statistics.median(study.chrf([o for o in outputs if not study.fault(*o)]) or [100])
    for line in study.lines:
        candidates = reversed(study.all_candidates[line])
        likeliest = next((text for text in candidates if not study.fault(line, text)), None)
        texts = dict.fromkeys([likeliest, *(own[line] for own in study.outputs.values())])
        sound = [(line, text) for text in texts if text and not study.fault(line, text)]
        best = max(zip(study.chrf(sound), (text for _, text in sound), strict=True), default=None)
        for name, own in study.outputs.items():
            if loss := _loss(study, line, own[line], best, usual):
                losses[name][line] = loss
    return losses


def _loss(
    study: Study, line: int, output: str, best: tuple[float, str] | None, usual: float
) -> Loss | None:
    (ours,), fault = study.chrf([(line, output)]), study.fault(line, output)
    if best and best[0] - ours > (0 if fault else _MARGIN):
        cause = fault or ("short" if len(output) < _SHORTER * len(best[1]) else "wording")
        return Loss(cause, best[0] - ours, best[1])
    # If nothing better was found, the reference stands for a translation of the usual quality.
    # Without a fault, only output that has next to nothing in common with it has a loss.
    reference = study.references(line)[0]
    if best in (None, (ours, output)) and ours < (usual if fault else usual / 3) and reference:
        return Loss(fault or "wording", usual - ours, reference)
    return None


def loss_table(study: Study, losses: Losses) -> Table:
    rows: list[Row] = []
    for name, own in losses.items():
        lines = Counter(loss.fault for loss in own.values())
        rows += (
            {"system": name, "fault": fault, "lines": lines[fault], "chrf_lost": cost}
            for fault, cost in costs(study, ((e.fault, e.chrf) for e in own.values())).items()
        )
    rows.sort(key=lambda row: -row["chrf_lost"])
    note = _NOTE if study.metrics else "It needs the references."
    chart = Chart("bars", "", "chrF lost", study.points(rows, "fault", "chrf_lost"))
    return Table("What does each fault cost?", note, rows, chart)


def costs(study: Study, losses: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return the chrF that each cause costs, as a mean over all lines."""
    total: dict[str, float] = {}
    for cause, chrf in losses:
        total[cause] = total.get(cause, 0) + chrf / len(study.lines)
    return total
