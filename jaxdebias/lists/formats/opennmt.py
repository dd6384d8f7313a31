"""The log that OpenNMT-py, or its successor Eole, writes with `-verbose`."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.lists.formats import Line
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.formats.foreign import from_normalized, parse_id, parse_score
from jaxdebias.lists.records import MAX_ID, Hypothesis, Segment

RECORD = re.compile(r"SENT (\d+): (.*)")
_BEST_TEXT, _BEST_SCORE = re.compile(r"PRED \d+:(.*)"), re.compile(r"PRED SCORE: (\S+)\s*")
_LISTED = re.compile(r"\[(-?[\d.]+|-inf)\] (.*)")


def read(lines: Iterable[Line], conventions: Conventions) -> Iterator[Segment]:
    """Read the block of each sentence. `lines` begin at a `SENT` line."""
    if conventions.length_penalty is None:
        warn(
            "this log does not say how its scores were normalised. They are read as for "
            "-length_penalty avg with -alpha 1, the default. Give its alpha as --length-penalty, "
            "or 0 for none, and for wu also give --length-offset 5"
        )
    has_ids = False
    for block in _blocks(lines):
        yield (segment := _segment(block, conventions))
        has_ids |= any(hypothesis.tokens for hypothesis in segment.hypotheses)
    if has_ids:
        warn(
            "this log holds token ids in place of words, so its texts are those numbers. Rank them "
            "by a method without guard or mbr, and decode the winners with the model's tokenizer"
        )


def _blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    block: list[Line] = []
    for where, line in lines:
        if block and RECORD.fullmatch(line):
            yield block
            block = []
        block.append((where, line))
    yield block


def _segment(block: list[Line], conventions: Conventions) -> Segment:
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
        source=None if source is None else " ".join(map(str, source)),
        source_length=None if source is None else len(source),
        hypotheses=tuple(
            _hypothesis(tokens, parse_score(score, where), conventions)
            for where, score, tokens in scored
        ),
    )


def _hypothesis(tokens: list[Any], score: float, conventions: Conventions) -> Hypothesis:
    # The length in OpenNMT-py's penalty counts the start token as well as EOS.
    found = from_normalized(" ".join(map(str, tokens)), score, lambda n: conventions.divisor(n + 1))
    return replace(found, tokens=tuple(tokens)) if tokens and _are_ids(tokens) else found


def _tokens(text: str, where: str) -> list[Any]:
    """Read a printed list of subwords, or of ids, as Eole prints for a Hugging Face tokenizer."""
    try:
        tokens = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        tokens = None
    is_list = isinstance(tokens, list | tuple)
    if not (is_list and (all(isinstance(token, str) for token in tokens) or _are_ids(tokens))):
        raise JaxdebiasError(f"{where}: expected a list of tokens, not {text[:40]!r}")
    return list(tokens)


def _are_ids(tokens: Iterable[Any]) -> bool:
    return all(type(token) is int and 0 <= token <= MAX_ID for token in tokens)
