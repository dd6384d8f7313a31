"""What the readers of other decoders' files share."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.lists.records import MAX_CANDIDATES, MAX_ID, Hypothesis, Segment


def subwords(text: str) -> list[str]:
    """Split at spaces and tabs only, as toolkits do. A no-break space belongs to a token."""
    return re.findall(r"[^ \t]+", text)


def join_subwords(text: str) -> str:
    """Undo BPE's `@@ ` or SentencePiece's `▁`.

    >>> join_subwords("un@@ do this"), join_subwords("▁un do ▁this")
    ('undo this', 'undo this')
    """
    if "▁" in text:
        return text.replace(" ", "").replace("▁", " ").strip()
    return re.sub(r"@@( |$)", "", text)


def parse_score(text: str, where: str, *, finite: bool = False) -> float:
    """Read a score. Unless it must be `finite`, one such as -1e20 means minus infinity."""
    try:
        value = float(text)
    except ValueError:
        raise JaxdebiasError(f"{where}: expected a score, not {text.strip()[:40]!r}") from None
    if value < -1e9 and not finite:
        return -math.inf
    if not -1e9 <= value <= 1e9:
        raise JaxdebiasError(f"{where}: the score {text.strip()[:40]} is not a finite, usable one")
    return value


def parse_id(text: str, where: str, first: int = 0) -> int:
    """Read an id from a file that counts from `first`, and return it counted from 0."""
    if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or not first <= int(text) <= MAX_ID:
        raise JaxdebiasError(
            f"{where}: expected an id from {first} to {MAX_ID:,}, not {text[:40]!r}"
        )
    return int(text) - first


def from_normalized(text: str, score: float, divisor: Callable[[int], float]) -> Hypothesis:
    """Undo a length penalty. `score` is the log-probability over `divisor(length with EOS)`."""
    length = len(subwords(text)) + 1
    return Hypothesis(text, score * divisor(length), length)


def without_impossible(segments: Iterable[Segment], origin: str) -> Iterator[Segment]:
    """Drop the hypotheses with a probability of 0, with which decoders pad a short list."""
    dropped = 0
    for segment in segments:
        possible = tuple(h for h in segment.hypotheses if h.log_prob > -math.inf)
        dropped += len(segment.hypotheses) - len(possible)
        yield replace(segment, hypotheses=possible)
    if dropped:
        warn(f"{origin}: left out {dropped:,} hypothesis(es) with a score of minus infinity")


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
