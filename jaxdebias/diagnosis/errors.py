"""Is the loss a search error or a model error?"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxdebias.diagnosis.losses import Loss, Losses, costs
from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Row, Table
from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.records import Segment, join_line

if TYPE_CHECKING:
    from jaxdebias.translate.translator import Translator

_Texts = list[dict[str, float]]
"""For each line, some texts with their log-probabilities, the most probable last."""

_KINDS = "search", "ranking", "model"
_QUESTION = "Is the loss a search error or a model error?"
_NOTE = (
    "If the model prefers an output to the better text, its loss is a model error. Otherwise it is "
    "a search error, or a ranking error if the system's list held that text. If no list holds it, "
    "only the model can decide. Costs are in chrF. “Missed” counts the lines on which a known text "
    "is more probable than all that the system found, be it better or not."
)
_ROUNDING = 1e-3


def candidates_of(study: Study) -> tuple[dict[str, _Texts], _Texts]:
    """Those of each system that has lists, and those of all together."""
    found = {name: list(map(_candidates, nbest.lines())) for name, nbest in study.lists.items()}
    return found, [_pooled([own[line] for own in found.values()]) for line in study.lines]


def error_tables(
    study: Study,
    found: dict[str, _Texts],
    known: _Texts,
    losses: Losses,
    translator: "Translator | None",
) -> tuple[Table, Table]:
    """The counts and costs for each system, and the verdict on each line."""
    if translator:
        found = {k: found.get(k) or [{text: 0.0} for text in v] for k, v in study.outputs.items()}
        known = _rescored(study, translator, found, losses)
    verdicts = {name: [*_verdicts(study, name, found[name], known, losses[name])] for name in found}
    note, systems = _NOTE if found else "It needs n-best lists, or a model.", tuple(study.outputs)
    return (
        Table(
            "errors",
            _QUESTION,
            note,
            [_counted(study, *each) for each in verdicts.items()],
            systems,
        ),
        Table(
            "verdicts", _QUESTION, note, [row for own in verdicts.values() for row in own], systems
        ),
    )


def _candidates(parts: list[Segment]) -> dict[str, float]:
    """A line's texts with their log-probabilities. A split one gives its winner and likeliest.

    A line that came from a memory has none, since the model never scored it.
    """
    if any(part.recalled for part in parts):
        return {}
    lists = [part.hypotheses for part in parts if part.hypotheses]
    likeliest = [max(each, key=lambda h: h.log_prob) for each in lists]
    choices = [[h] for h in lists[0]] if len(lists) == 1 else [[e[0] for e in lists], likeliest]
    return _pooled([
        {join_line(parts, (h.text for h in choice)): sum(h.log_prob for h in choice)}
        for choice in choices
    ])  # fmt: skip


def _pooled(candidates: list[dict[str, float]]) -> dict[str, float]:
    """Each text with its highest log-probability."""
    return dict(sorted((each for own in candidates for each in own.items()), key=lambda e: e[1]))


def _rescored(
    study: Study, translator: "Translator", found: dict[str, _Texts], losses: Losses
) -> _Texts:
    """The model's log-probabilities, for the few texts of each line that decide the verdicts."""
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
    study: Study, name: str, found: _Texts, known: _Texts, losses: dict[int, Loss]
) -> Iterator[Row]:
    for line, (output, own, log_probs) in enumerate(
        zip(study.outputs[name], found, known, strict=True)
    ):
        reached = max((log_probs[text] for text in own if text in log_probs), default=math.inf)
        loss = losses.get(line)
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


def _counted(study: Study, name: str, verdicts: list[Row]) -> Row:
    lines = Counter(row["verdict"] for row in verdicts)
    lost = costs(study, ((row["verdict"], row["chrf_lost"] or 0) for row in verdicts))
    figures: Row = {f"{kind}_cost": lost.get(f"{kind} error", 0.0) for kind in _KINDS}
    figures |= {f"{kind}_errors": lines[f"{kind} error"] for kind in _KINDS}
    figures |= {"undecided": lines["undecided"], "no_loss": lines["no loss"]}
    counts = {"missed": sum(row["missed"] for row in verdicts), "lines": len(verdicts)}
    return {"system": name} | (figures if study.metrics else dict.fromkeys(figures)) | counts
