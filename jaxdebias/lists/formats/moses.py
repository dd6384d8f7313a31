"""The `id ||| text ||| features ||| score` lists of Moses, Marian and Nematus."""

import math
import re
import statistics
from collections.abc import Iterable, Iterator
from itertools import filterfalse

from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import one_line
from jaxdebias.files.writing import Output
from jaxdebias.lists.formats import Line
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.foreign import parse_id, parse_score, subwords
from jaxdebias.lists.records import Hypothesis, Segment, join_line

_ALIGNMENT = re.compile(r"\d+[-=]\d[-=\d ]*")
_MEMBER = re.compile(r"F\d+")
_WRITABLE_NAME = re.compile(r"[^\s=:|]+")
_FEATURE_NAME = re.compile(r"(?:^|\s)(?![-\d,]+=)([^\s=:]+)(?:=|:(?=\s|$))")


def read(lines: Iterable[Line], conventions: Conventions) -> Iterator[Segment]:
    """Yield a segment for each hypothesis. The caller joins those that share an id."""
    field_count = None
    for where, line in lines:
        fields = [field.strip(" \t") for field in line.split("|||")]
        field_count = field_count or len(fields)
        if not 3 <= len(fields) <= 6 or len(fields) != field_count:
            expected = field_count if 3 <= field_count <= 6 else "3 to 6"
            raise JaxdebiasError(
                f"{where}: expected {expected} fields between |||, not {len(fields)}. The line "
                "may be cut short, or its text may hold |||"
            )
        hypothesis = _hypothesis(fields[1], fields[2:], where, conventions.normalized_costs)
        yield Segment(id=parse_id(fields[0], where), hypotheses=(hypothesis,))


def _hypothesis(text: str, fields: list[str], where: str, normalized_costs: bool) -> Hypothesis:
    while len(fields) > 2 and (not fields[-1] or _ALIGNMENT.fullmatch(fields[-1])):
        fields = fields[:-1]  # Moses prints alignments after the score, and they may be empty.
    if fields[-1] == ("inf" if normalized_costs else "-inf"):
        return Hypothesis(text, -math.inf, 1)
    named: dict[str, list[float]] = {}
    for field in fields[:-1]:
        named |= _features(field, where)
    score = parse_score(fields[-1], where, finite=True)
    is_marians = "F0" in named and "Length" not in named

    length = len(named.pop("WordScores", [])) or len(subwords(text)) + 1
    if counted := named.pop("Length", None):  # Our own files have it, as they are detokenised.
        length = max(int(counted[0]), 1)
    if normalized_costs:
        if score < 0 or "F0" in named:
            raise JaxdebiasError(f"{where}: this is no positive cost. Leave out --normalized-costs")
        log_prob = -score * length
    else:
        # Marian's last field may be divided by the length already, but F0 is always the raw sum.
        log_prob = (named.pop("F0", None) or [score])[0]
        if is_marians:  # An ensemble's other members are F1, F2, ..., and it ranks by their sum.
            others = [v for name in filter(_MEMBER.fullmatch, named) for v in named[name]]
            log_prob = statistics.fmean([log_prob, *others])
        if log_prob > 1e-3 and len(fields) == 1:
            raise JaxdebiasError(
                f"{where}: the score {score:g} is positive, so it is no log-probability. If these "
                "are length-normalised costs, as Nematus writes, give --normalized-costs"
            )
    features = {
        name if len(values) == 1 else f"{name}_{index}": value
        for name, values in named.items()
        for index, value in enumerate(values)
    }
    return Hypothesis(text, log_prob, length, features=features or None)


def _features(field: str, where: str) -> dict[str, list[float]]:
    """Parse `lm: -4.1 -3.2 w= -9` into values by name. Alignments and bare numbers are skipped."""
    unnamed, *named = _FEATURE_NAME.split(field)
    if not re.fullmatch(r"[-+=,.\de\s]*", unnamed):
        raise JaxdebiasError(f"{where}: {field[:40]!r} is no score. Does the text hold |||?")
    return {
        name: [parse_score(value, where, finite=True) for value in values.split()]
        for name, values in zip(named[::2], named[1::2], strict=True)
    }


def write(segments: Iterable[Segment], file: Output) -> None:
    for segment in segments:
        if segment.part is not None:
            raise JaxdebiasError(
                f"id {segment.id} was split into sentences, which the Moses format cannot hold. "
                "Write the native format, or translate with --no-split"
            )
        untranslated = [Hypothesis("", 0.0, 1)] if segment.before or segment.after else []
        for h in segment.hypotheses or untranslated:
            if "|||" in (text := join_line([segment], [h.text])):
                raise JaxdebiasError(f"id {segment.id}: the Moses format cannot hold ||| in a text")
            if name := next(filterfalse(_WRITABLE_NAME.fullmatch, h.features or ()), None):
                raise JaxdebiasError(f"the Moses format cannot hold a feature named {name!r}")
            values = {"F0": h.log_prob, "Length": h.length, **(h.features or {})}
            features = " ".join(f"{name}= {value}" for name, value in values.items())
            score = h.log_prob if h.score is None else h.score
            file.write(f"{segment.id} ||| {one_line(text)} ||| {features} ||| {score}\n".encode())
