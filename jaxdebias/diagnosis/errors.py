"""Is the loss a search error or a model error?"""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from jaxdebias.diagnosis.study import Study
from jaxdebias.diagnosis.table import Row, Table
from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.records import Segment, join_line

if TYPE_CHECKING:
    from jaxdebias.translate.translator import Translator

VERDICTS = ("no loss", "search error", "ranking error", "model error")
_QUESTION = "Is the loss a search error or a model error?"
_NOTE = (
    "A line has a loss if some known text has a higher chrF than its output. Known are all outputs "
    "and candidates, and with a model the references. If the model prefers the output to the best "
    "of those, that is a model error. Otherwise it is a search error, or a ranking error if the "
    "system's list held that text. `missed` counts the lines on which a known text is more "
    "probable than all that the system found, be it better or not. A line that came from a "
    "translation memory has the verdict `recalled`, and counts under none of these."
)
_ROUNDING = 1e-3


def error_tables(study: Study, translator: "Translator | None") -> tuple[Table, Table]:
    """The counts for each system, and the verdict on each line."""
    found = {name: list(map(_candidates, nbest.lines())) for name, nbest in study.lists.items()}
    if translator:
        plain = {k: [{text: 0.0} for text in v] for k, v in study.outputs.items() if k not in found}
        found = {name: (found | plain)[name] for name in study.outputs}
    known = [_pooled([own[line] for own in found.values()]) for line in study.lines]
    best = _best_texts(study, known, with_references=translator is not None)
    if translator:
        known = _rescored(study, translator, found, best)
    verdicts = [row for name in found for row in _verdicts(study, name, found[name], known, best)]
    rows = [_counted(name, [row for row in verdicts if row["system"] == name]) for name in found]
    note = _NOTE if found else "It needs n-best lists, or a model."
    return Table("errors", _QUESTION, note, rows), Table("verdicts", _QUESTION, note, verdicts)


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


def _best_texts(study: Study, known: list[dict[str, float]], with_references: bool) -> list[str]:
    """Each line's known text with the highest chrF. With no references there are none."""
    if study.metrics is None or not any(known):
        return []
    if with_references:
        return study.metrics.references[0]
    chrf = (study.chrf([(line, text) for text in texts]) for line, texts in enumerate(known))
    rated = (zip(s, k.values(), k, strict=True) for s, k in zip(chrf, known, strict=True))
    return [max(each, default=(0, 0, ""))[2] for each in rated]


def _rescored(
    study: Study,
    translator: "Translator",
    found: dict[str, list[dict[str, float]]],
    best: list[str],
) -> list[dict[str, float]]:
    """The model's log-probabilities, for the few texts of each line that decide the verdicts."""
    if study.sources is None:
        raise JaxdebiasError("to score with a model, the diagnosis needs the sources")
    texts = [
        {*best[line : line + 1]}
        | {study.outputs[name][line] for name in found}
        | {max(own[line], key=own[line].__getitem__) for own in found.values() if own[line]}
        for line in study.lines
    ]
    pairs = [(line, text) for line in study.lines for text in sorted(texts[line])]
    scored = translator.scorer()([study.sources[line] for line, _ in pairs], [t for _, t in pairs])
    log_probs = dict(zip(pairs, scored, strict=True))
    return [{text: log_probs[line, text] for text in texts[line]} for line in study.lines]


def _verdicts(
    study: Study,
    name: str,
    found: list[dict[str, float]],
    known: list[dict[str, float]],
    best: list[str],
) -> Iterator[Row]:
    for line, (output, own, all_known) in enumerate(
        zip(study.outputs[name], found, known, strict=True)
    ):
        if not own:
            unsearched: Row = {"missed": False, "verdict": "recalled", "chrf_lost": None}
            yield {"system": name, "line": line + 1, "log_prob": all_known.get(output)} | unsearched
            continue
        reached = max(all_known[text] for text in own if text in all_known)
        row: Row = {"system": name, "line": line + 1, "log_prob": all_known[output]}
        row["missed"] = max(all_known.values()) > reached + _ROUNDING
        row |= {"verdict": None, "chrf_lost": None}
        if best:
            ours, theirs = study.chrf([(line, output), (line, best[line])])
            is_preferred = all_known[best[line]] > all_known[output] + _ROUNDING
            if theirs <= ours:
                verdict = "no loss"
            elif not is_preferred:
                verdict = "model error"
            else:
                verdict = "ranking error" if best[line] in own else "search error"
            row |= {"verdict": verdict, "chrf_lost": max(theirs - ours, 0.0)}
        yield row


def _counted(name: str, verdicts: list[Row]) -> Row:
    counts = Counter(row["verdict"] for row in verdicts)
    keys = "no_loss", "search_errors", "ranking_errors", "model_errors"
    return {
        "system": name,
        "lines": len(verdicts),
        "missed": sum(row["missed"] for row in verdicts),
        **{
            key: None if None in counts else counts[v]
            for key, v in zip(keys, VERDICTS, strict=True)
        },
    }
