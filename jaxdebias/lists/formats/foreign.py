"""What the readers of other decoders' files share."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.records import MAX_CANDIDATES, MAX_ID, Hypothesis, Segment


def subwords(text: str) -> list[str]:
    """Toolkits part tokens by ASCII white space only: a no-break space lies within one."""
    return re.findall(r"[^ \t]+", text)


def join_subwords(text: str) -> str:
    """Undo BPE's `@@ ` or SentencePiece's `▁`.

    >>> join_subwords("un@@ do this"), join_subwords("▁un do ▁this")
    ('undo this', 'undo this')
    """
    if "▁" in text:
        return text.replace(" ", "").replace("▁", " ").strip()
    return re.sub(r"@@( |$)", "", text)


def parse_score(text: str, where: str) -> float:
    try:
        value = float(text)
    except ValueError:
        raise JaxdebiasError(f"{where}: expected a score, not {text.strip()[:40]!r}") from None
    if not math.isfinite(value) or abs(value) > 1e9:
        raise JaxdebiasError(f"{where}: the score {text.strip()[:40]} is not a finite, usable one")
    return value


def parse_id(text: str, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or int(text) > MAX_ID:
        raise JaxdebiasError(f"{where}: expected an id from 0 to {MAX_ID:,}, not {text[:40]!r}")
    return int(text)


def gather(fragments: Iterable[Segment]) -> Iterator[Segment]:
    """Join neighbours that have the same id. A fragment holds a source, or some hypotheses."""
    for line, run in itertools.groupby(fragments, lambda fragment: fragment.id):
        source, hypotheses = None, list[Hypothesis]()
        for fragment in run:
            source = source if fragment.source is None else fragment.source
            hypotheses += fragment.hypotheses
            if len(hypotheses) > MAX_CANDIDATES:
                raise JaxdebiasError(f"id {line} has over {MAX_CANDIDATES:,} candidates, the limit")
        yield Segment(
            id=line,
            source=source,
            source_length=None if source is None else len(subwords(source)),
            hypotheses=tuple(hypotheses),
        )
