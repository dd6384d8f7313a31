"""Sockeye's JSON output. Its scores are costs, which by default are divided by the length."""

import json
from collections.abc import Iterable, Iterator

import msgspec

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.formats import Line
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.foreign import from_normalized, parse_id, parse_score
from jaxdebias.lists.records import Segment


class _Record(msgspec.Struct):
    sentence_id: int
    translation: str
    score: float
    translations: list[str] | None = None
    scores: list[float | list[float]] | None = None
    """With target factors, each hypothesis has several scores. The first is for its words."""


def read(lines: Iterable[Line], conventions: Conventions) -> Iterator[Segment]:
    for where, line in lines:
        try:  # Python's own parser, since Sockeye writes `-Infinity` for a blank line.
            record = msgspec.convert(json.loads(line), _Record)
            listed = [s[0] if isinstance(s, list) else s for s in record.scores or [record.score]]
            pairs = list(zip(record.translations or [record.translation], listed, strict=True))
        except (ValueError, IndexError, RecursionError, msgspec.ValidationError) as error:
            raise JaxdebiasError(f"{where}: not a whole record of Sockeye's: {error}") from None
        scores = [
            (text, parse_score(str(-cost), where)) for text, cost in pairs if cost != -float("inf")
        ]
        if any(score > 1e-3 for _, score in scores):
            raise JaxdebiasError(
                f"{where}: a cost is negative, so it comes from no probability. With --greedy, "
                "Sockeye writes -1 in place of each score. Decode with --beam-size 1 instead"
            )
        hypotheses = tuple(from_normalized(*each, conventions.divisor) for each in scores)
        yield Segment(id=parse_id(str(record.sentence_id), where, first=1), hypotheses=hypotheses)
