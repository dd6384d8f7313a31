"""The log of `fairseq-generate` or `fairseq-interactive`."""

import math
import re
from collections.abc import Iterable, Iterator

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.lists.formats import Line
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.foreign import parse_id, parse_score, subwords
from jaxdebias.lists.records import Hypothesis, Segment

RECORD = re.compile(r"([SHDP])-(\d+)(?:\t(.*))?", re.DOTALL)
OLD_HEADER = re.compile(r"\| \[\S+\] dictionary: ")
"""Until 2020, fairseq's messages had no time stamp, and its logarithms were natural."""


def read(lines: Iterable[Line], conventions: Conventions) -> Iterator[Segment]:
    """Yield each source and hypothesis alone. `P-` is summed, since `H-` is length-normalised."""
    to_nats = 1 if conventions.log_base == "e" else math.log(2)
    base_is_known = bool(conventions.log_base)
    pending: dict[int, tuple[str, str, int]] = {}  # Each H- line's place, text and token count.
    for where, line in lines:
        if not (record := RECORD.fullmatch(line)):
            continue  # References, alignments and log messages.
        kind, number, body = record[1], parse_id(record[2], where), record[3] or ""
        if kind == "S":
            yield Segment(id=number, source=body, hypotheses=())
        elif kind == "H":
            if number in pending:
                break
            score, _, text = body.partition("\t")
            parse_score(score, where)
            pending[number] = where, text, len(subwords(text))
        elif number not in pending:
            raise JaxdebiasError(f"{where}: no H-{number} line comes before this one")
        elif kind == "D":  # The same text, detokenised. Only logs in base 2 have it.
            start, _, tokens = pending[number]
            pending[number], base_is_known = (start, body.partition("\t")[2], tokens), True
        else:
            _, text, tokens = pending.pop(number)
            scores = [parse_score(score, where) for score in body.split() or [""]]
            if len(scores) < tokens:
                raise JaxdebiasError(f"{where}: fewer scores than tokens. Is the line cut short?")
            hypothesis = Hypothesis(text, math.fsum(scores) * to_nats, len(scores))
            yield Segment(id=number, hypotheses=(hypothesis,))
    if pending:
        where, *_ = next(iter(pending.values()))
        raise JaxdebiasError(f"{where}: no P- line follows, and the log-probability needs it")
    if not base_is_known:
        warn(
            "this fairseq log has no D- lines, so it may be from before 2020, when scores were "
            "natural logarithms. It is read as base 2. Give --log-base 2 or --log-base e"
        )
