"""Examine one pair of texts: its findings, and the signals from which its scores are made."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from jaxdebias.checks import Checks, Fault
from jaxdebias.checks.wording import without_asides
from jaxdebias.features.token_states import Embedded
from jaxdebias.markup import mark_spans
from jaxdebias.reviewing import coverage, gaps, languages
from jaxdebias.reviewing.coverage import Coverage
from jaxdebias.reviewing.findings import Finding, Kind
from jaxdebias.text.words import SPACED_LETTER, is_spaced_letter

_WORD_BEFORE = regex.compile(rf"(?r){SPACED_LETTER}{{0,40}}")
_WORD_AFTER = regex.compile(rf"{SPACED_LETTER}{{0,40}}")
_LOWEST_LOG_PROB, _LONGEST = -2.0, 64
"""Limits on the mean log-probability and on the tokens. The calibration saw little beyond them."""


class Pair(NamedTuple):
    source: str
    translation: str
    log_prob: float | None = None
    """The mean over the translation's tokens."""
    kept: Sequence[str] = ()
    """What was carried over untranslated on purpose, such as a line of code."""


class Context(NamedTuple):
    """What holds for all pairs. An unknown language is detected in each text."""

    source_lang: str | None = None
    target_lang: str | None = None
    keep: Sequence[regex.Pattern[str]] = ()
    """The user's own patterns for what is protected."""
    terms_in: Callable[[str], Sequence[tuple[str, str]]] | None = None
    """Returns the glossary terms in a source, each with its target."""
    has_default_encoder: bool = True
    """Any other encoder is assumed to support every language."""


class Examined(NamedTuple):
    findings: tuple[Finding, ...]
    signals: dict[str, float]
    """Empty if nothing had to be translated."""
    unsupported_languages: tuple[str, ...] = ()


def examine(pair: Pair, embedded: dict[str, Embedded], context: Context) -> Examined:
    source, translation = pair.source, pair.translation
    kept = _kept(pair, context)
    prose = Checks(source, kept=kept).translated(translation)
    detected = _languages(*prose, context)
    terms = context.terms_in(prose[0]) if context.terms_in else ()
    checks = Checks(source, *detected, kept=kept, terms=terms)
    suspects, prose = checks.suspects(translation), checks.translated(translation)
    faults = [each for each in suspects if each.is_sure]
    faults += _foreign_words(suspects, without_asides(translation), *detected)
    if not any(map(str.isalnum, "".join(prose))) and source.strip() and translation.strip():
        return Examined(tuple(map(_finding, faults)), {})

    source_tokens = _prose_tokens(prose[0], source, embedded[source])
    target_tokens = _prose_tokens(prose[1], translation, embedded[translation])
    of_source = coverage.coverage_of(source_tokens, target_tokens, coverage.SOURCE)
    of_target = coverage.coverage_of(target_tokens, source_tokens, coverage.TARGET)
    unsupported = languages.unsupported(*detected) if context.has_default_encoder else ()
    findings = list(map(_finding, faults))
    # Any encoder can judge a pair with a blank side.
    if not (unsupported and of_source.spans and of_target.spans):
        names = [each for each in suspects if each.kind == "name"]
        lost = [name for name in names if name.in_source]
        omitted = gaps.omitted_runs(source, translation, of_source, of_target, lost)
        findings += _whole_words("omission", source, of_source, omitted)
        findings += _whole_words("addition", translation, of_target, of_target.runs())
        findings += map(_finding, gaps.new_names(names, of_source, of_target))
    findings.sort(key=lambda each: (each.kind != "omission", each.start))
    return Examined(tuple(findings), _signals(pair, of_source, of_target, faults), unsupported)


def _signals(
    pair: Pair, of_source: Coverage, of_target: Coverage, faults: Sequence[Fault]
) -> dict[str, float]:
    uncovered = _whole_words("omission", pair.source, of_source, of_source.runs())
    untranslated = _share(faults, "untranslated", pair.translation)
    signals = {
        "precision": of_target.match * (1 - untranslated),  # A copy matches perfectly.
        "untranslated": untranslated,
        "omission": _share(uncovered, "omission", pair.source),
        "length": math.log(min(max(len(of_target.spans), 1), _LONGEST)),
        "omitted": math.log1p(4 * of_source.severity),
        "added": math.log1p(4 * of_target.severity),
        "losses": math.log1p(of_target.losses.sum()),
        "repetition": _share(faults, "repetition", pair.translation),
        "number": float(any(each.kind in ("number", "placeholder") for each in faults)),
    }
    if pair.log_prob is not None:
        signals["log_prob"] = max(pair.log_prob, _LOWEST_LOG_PROB)
    return signals


def _kept(pair: Pair, context: Context) -> list[str]:
    """The protected spans that the translation kept, and options such as `--all`, which it must."""
    spans = (span.text for span in mark_spans(pair.source, context.keep).spans.values())
    kept = (text for text in spans if text in pair.translation or text.startswith("--"))
    return [text for text in (*kept, *pair.kept) if any(map(str.isalnum, text))]


def _languages(source: str, translation: str, context: Context) -> tuple[str | None, str | None]:
    """Detect the languages. If both are the same, it is a copy or a mistake, and is ignored."""
    source_lang = context.source_lang or languages.identified(source)
    target_lang = context.target_lang or languages.identified(translation)
    return (source_lang, target_lang) if source_lang != target_lang else context[:2]


def _foreign_words(
    suspects: Sequence[Fault], unquoted: str, source_lang: str | None, target_lang: str | None
) -> Iterator[Fault]:
    """The words that both texts share, and that only the source language has."""
    shared = [each for each in suspects if each.kind == "untranslated"]
    is_marked = bytearray(len(unquoted))
    for each in shared:  # The sure ones come first.
        if each.is_sure:
            is_marked[each.start : each.stop] = b"\1" * (each.stop - each.start)
            continue
        is_prose = each.text.islower() and len(each.text) > 3 and unquoted[each.start] != " "
        is_new = is_prose and not is_marked[each.start]
        if is_new and languages.is_foreign(each.text, source_lang, target_lang):
            yield each


def _prose_tokens(prose: str, text: str, embedded: Embedded) -> Embedded:
    """The tokens of a text, without those that are blanked out in `prose`."""
    if prose == text:
        return embedded
    kept = [at for at, (start, stop) in enumerate(embedded.spans) if prose[start:stop].strip()]
    return Embedded(embedded.states[kept], [embedded.spans[at] for at in kept])


def _whole_words(kind: Kind, text: str, tokens: Coverage, runs: list[range]) -> Iterator[Finding]:
    """A finding for each run of tokens, widened to whole words, unless it is only punctuation."""
    for run in runs:
        start, stop = tokens.spans[run.start][0], tokens.spans[run.stop - 1][1]
        start = stop - len(text[start:stop].lstrip())
        if any(map(str.isalnum, text[start:stop])):
            before, after = _WORD_BEFORE.match(text, 0, start), _WORD_AFTER.match(text, stop)
            start = before.start() if before and is_spaced_letter(text[start]) else start
            stop = after.end() if after and is_spaced_letter(text[stop - 1]) else stop
            yield Finding(kind, start, stop, text[start:stop])


def _finding(fault: Fault) -> Finding:
    """Any fault that marks the source becomes an omission, and its message says what is missing."""
    kind = "omission" if fault.in_source or fault.kind == "missing_term" else fault.kind
    return Finding(kind, fault.start, fault.stop, fault.text, fault.message)


def _share(marks: Iterable[Finding | Fault], kind: Kind, whole: str) -> float:
    marked = sum(len(each.text) for each in marks if each.kind == kind)
    return min(marked / max(len(whole), 1), 1)
