"""The log of `fairseq-generate` or `fairseq-interactive`."""

import math
import re
from collections.abc import Iterable, Iterator

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.foreign import parse_id, parse_score, subwords
from jaxdebias.lists.records import Hypothesis, Segment

RECORD = re.compile(r"([SHDP])-(\d+)(?:\t(.*))?", re.DOTALL)
OLD_HEADER = re.compile(r"\| \[\S+\] dictionary: ")
"""Until 2020, fairseq's messages had no time stamp, and its logarithms were natural."""


def read(lines: Iterable[tuple[str, str]], conventions: Conventions) -> Iterator[Segment]:
    """Yield each source and hypothesis alone. `P-` is summed, since `H-` is length-normalised."""
    nats, in_doubt = 1 if conventions.log_base == "e" else math.log(2), not conventions.log_base
    pending: dict[int, tuple[str, str]] = {}
    tokens: dict[int, int] = {}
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
            parse_score(score, where, may_be_impossible=True)
            pending[number], tokens[number] = (where, text), len(subwords(text))
        elif number not in pending:
            raise JaxdebiasError(f"{where}: no H-{number} line comes before this one")
        elif kind == "D":  # The same text, detokenised. It came after the change to base 2.
            in_doubt = False
            pending[number] = (pending[number][0], body.partition("\t")[2])
        else:
            bits = [
                parse_score(score, where, may_be_impossible=True) for score in body.split() or [""]
            ]
            if len(bits) < tokens.pop(number):
                raise JaxdebiasError(f"{where}: fewer scores than tokens. Is the line cut short?")
            hypothesis = Hypothesis(pending.pop(number)[1], math.fsum(bits) * nats, len(bits))
            yield Segment(id=number, hypotheses=(hypothesis,))
    if pending:
        where, _ = next(iter(pending.values()))
        raise JaxdebiasError(f"{where}: no P- line follows, and the log-probability needs it")
    if in_doubt:
        warn(
            "this fairseq log has no D- lines, so it may be from before 2020, when scores were "
            "natural logarithms. It is read as base 2. Give --log-base 2 or --log-base e"
        )
