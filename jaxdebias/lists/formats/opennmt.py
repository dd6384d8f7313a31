"""The log that OpenNMT-py's `onmt_translate` writes with `-verbose`."""

import ast
import re
from collections.abc import Iterable, Iterator

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.foreign import from_normalized, parse_id, parse_score
from jaxdebias.lists.records import Segment

RECORD = re.compile(r"SENT (\d+): (.*)")
_BEST_TEXT, _BEST_SCORE = re.compile(r"PRED \d+:(.*)"), re.compile(r"PRED SCORE: (\S+)\s*")
_LISTED = re.compile(r"\[(-?[\d.]+|-inf)\] (.*)")


def read(lines: Iterable[tuple[str, str]], conventions: Conventions) -> Iterator[Segment]:
    """`lines` begin at a `SENT` line."""
    if (penalty := conventions.length_penalty) is None:
        penalty = 1
        warn(
            "OpenNMT-py's log does not say how its scores were normalised. They are read as "
            "divided by the length, which is its default now. Give --length-penalty 1 if they "
            "are, or 0 if it ran with -length_penalty none"
        )
    block: list[tuple[str, str]] = []
    for where, line in lines:
        if block and RECORD.fullmatch(line):
            yield _segment(block, penalty)
            block = []
        block.append((where, line))
    yield _segment(block, penalty)


def _segment(block: list[tuple[str, str]], penalty: float) -> Segment:
    def matching(pattern: re.Pattern[str]) -> list[tuple[str, re.Match[str]]]:
        return [(where, found) for where, line in block if (found := pattern.fullmatch(line))]

    ((start, header),) = matching(RECORD)
    scored = [(where, found[1], _tokens(found[2], where)) for where, found in matching(_LISTED)]
    if not scored:  # With `-n_best 1`, only the best is printed.
        pairs = zip(matching(_BEST_TEXT), matching(_BEST_SCORE), strict=False)
        scored = [(where, score[1], text[1].split()) for (_, text), (where, score) in pairs]
    if not scored:
        raise JaxdebiasError(f"{start}: no prediction with a score follows. Is the log cut short?")
    source = None if header[2].strip() == "None" else _tokens(header[2], start)
    return Segment(
        id=parse_id(header[1], start, first=1),
        source=None if source is None else " ".join(source),
        source_length=None if source is None else len(source),
        hypotheses=tuple(
            from_normalized(
                " ".join(tokens), parse_score(score, where, may_be_impossible=True), penalty
            )
            for where, score, tokens in scored
        ),
    )


def _tokens(text: str, where: str) -> list[str]:
    try:
        tokens = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        tokens = None
    if not isinstance(tokens, list | tuple) or not all(isinstance(t, str) for t in tokens):
        raise JaxdebiasError(f"{where}: expected a list of tokens, not {text[:40]!r}")
    return list(tokens)
