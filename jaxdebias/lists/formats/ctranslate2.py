"""What CTranslate2's `translate_file` writes with `with_scores=True`: `score ||| tokens`."""

import itertools
import re
from collections.abc import Iterable, Iterator

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.formats import Line
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.foreign import from_normalized, parse_score
from jaxdebias.lists.records import Segment

RECORD = re.compile(r"\s*(-[\d.]+(e[-+]?\d+)?|-inf)\s*\|\|\||0 \|\|\|(?!.*\|\|\|)")
"""A leading 0 could also be an id in a Moses file, but then more fields would follow."""


def read(lines: Iterable[Line], conventions: Conventions) -> Iterator[Segment]:
    """Yield a list for every `list_size` lines, since the file has no ids."""
    size, penalty, remaining = conventions.list_size, conventions.length_penalty, iter(lines)
    for number in itertools.count():
        if not (rows := list(itertools.islice(remaining, size or 1))):
            return
        if size is None or penalty is None:
            raise JaxdebiasError(
                f"{rows[0][0]}: CTranslate2's output does not say how it was made. Give its "
                "num_hypotheses as --list-size, and its length_penalty, by default 1, as "
                "--length-penalty"
            )
        if len(rows) < size:
            raise JaxdebiasError(
                f"{rows[-1][0]}: the last list has {len(rows)} of {size} lines. Is the file cut "
                "short, or --list-size wrong?"
            )
        scored = [_scored(where, line) for where, line in rows]
        for (before, _), (score, _), (where, _) in zip(scored, scored[1:], rows[1:], strict=False):
            if score > before:
                raise JaxdebiasError(
                    f"{where}: this score is higher than the one before, so a list begins here. "
                    f"Is --list-size {size} wrong?"
                )
        # CTranslate2 answers a blank line with scores of 0, and with only the target prefix.
        is_blank = all(score == 0 for score, _ in scored)
        found = (from_normalized(text, score, conventions.divisor) for score, text in scored)
        yield Segment(id=number, hypotheses=() if is_blank else tuple(found))


def _scored(where: str, line: str) -> tuple[float, str]:
    score, bars, text = line.partition("|||")
    if not bars:
        raise JaxdebiasError(f"{where}: expected a score, ||| and the tokens")
    return parse_score(score, where), text.strip(" \t")
