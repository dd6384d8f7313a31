"""Examine one pair of texts: its findings, and the signals from which its scores are made."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import regex

from jaxdebias.features.token_states import Embedded
from jaxdebias.reviewing import coverage
from jaxdebias.reviewing.findings import Finding, Kind
from jaxdebias.text.checks import Checks
from jaxdebias.text.words import SPACED_LETTER

_WORD_BEFORE = regex.compile(rf"(?r){SPACED_LETTER}{{0,40}}")
_WORD_AFTER = regex.compile(rf"{SPACED_LETTER}{{0,40}}")
_LOWEST_LOG_PROB, _LONGEST = -2.0, 64
"""For one token, and in tokens. The calibration has seen hardly anything beyond these."""


class Examined(NamedTuple):
    findings: tuple[Finding, ...]
    signals: dict[str, float]


def examine(
    source: str, translation: str, embedded: dict[str, Embedded], log_prob: float | None
) -> Examined:
    theirs, ours = embedded[source], embedded[translation]
    recalled = coverage.coverage_of(theirs.states, ours.states, coverage.SOURCE)
    precise = coverage.coverage_of(ours.states, theirs.states, coverage.TARGET)
    spans: dict[Kind, list[tuple[int, int]]] = {
        "omission": list(_whole_words(source, theirs, recalled.runs)),
        "addition": list(_whole_words(translation, ours, precise.runs)),
    }
    faults = [each for each in Checks(source).faults(translation) if not each.in_source]
    for kind in "untranslated", "repetition", "number":
        spans[kind] = [(each.start, each.stop) for each in faults if each.kind == kind]
    findings = tuple(
        Finding(kind, start, stop, (source if kind == "omission" else translation)[start:stop])
        for kind, each in spans.items()
        for start, stop in each
    )

    def share(kind: Kind) -> float:
        whole = source if kind == "omission" else translation
        return min(sum(stop - start for start, stop in spans[kind]) / max(len(whole), 1), 1)

    signals = {
        "precision": precise.match * (1 - share("untranslated")),  # A copy matches perfectly.
        "untranslated": share("untranslated"),
        "omission": share("omission"),
        "length": math.log(min(max(len(ours.states), 1), _LONGEST)),
        "omitted": math.log1p(4 * recalled.severity),
        "added": math.log1p(4 * precise.severity),
        "repetition": share("repetition"),
        "number": float(bool(spans["number"])),
    }
    known = {} if log_prob is None else {"log_prob": max(log_prob, _LOWEST_LOG_PROB)}
    return Examined(findings, signals | known)


def _whole_words(text: str, embedded: Embedded, runs: list[range]) -> Iterator[tuple[int, int]]:
    """The characters of each run of tokens, unless they are only punctuation."""
    for run in runs:
        start, stop = embedded.spans[run.start][0], embedded.spans[run.stop - 1][1]
        start = stop - len(text[start:stop].lstrip())
        if any(map(str.isalnum, text[start:stop])):
            before, after = _WORD_BEFORE.match(text, 0, start), _WORD_AFTER.match(text, stop)
            yield (
                before.start() if before and text[start].isalnum() else start,
                after.end() if after and text[stop - 1].isalnum() else stop,
            )
