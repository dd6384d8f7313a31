"""Tell an n-best file's format from its first record, and read it."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import IO

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.formats import fairseq, moses, native
from jaxdebias.formats.records import Segment, in_line_order
from jaxdebias.formats.text import FilePath, iter_lines, label

MAX_RECORD = 64_000_000
"""Characters in a line of an n-best file."""
_LOG_LINES = 1000
"""Lines that may precede the first record of a fairseq log."""

Writer = Callable[[Iterable[Segment], IO[bytes]], None]
_WRITERS: dict[str, Writer] = {"native": native.write, "moses": moses.write}


def writer_for(format: str) -> Writer:
    if format not in _WRITERS:
        raise unknown_name("n-best format", format, _WRITERS)
    return _WRITERS[format]


def read_segments(path: FilePath, *, encoding: str, normalized_costs: bool) -> list[Segment]:
    numbered = enumerate(iter_lines(path, encoding, MAX_RECORD), 1)
    lines = ((f"{label(path)}, line {n}", line) for n, line in numbered if line.strip())
    if (first := next(lines, None)) is None:
        return []
    where, line = first
    everything: Iterable[tuple[str, str]] = itertools.chain([first], lines)
    is_native = re.match(r'\s*\{\s*("|$)', line)
    if not is_native:  # In JSON, an accent could merge with the letter of an escape.
        everything = ((place, unicodedata.normalize("NFC", text)) for place, text in everything)

    if re.match(r"\s*\d+\s*\|\|\|", line):
        segments = moses.read(everything, normalized_costs=normalized_costs)
    elif normalized_costs:
        raise JaxdebiasError(f"{where}: --normalized-costs applies only to lists with |||")
    elif is_native:
        segments = native.read(everything)
    else:
        opening = itertools.islice(everything, _LOG_LINES)
        record = next((pair for pair in opening if fairseq.RECORD.fullmatch(pair[1])), None)
        if record is None:
            raise JaxdebiasError(
                f"{where}: not an n-best file. Expected one JSON object on each line, the ||| "
                "format of Moses, Marian and Nematus, or a fairseq log"
            )
        segments = fairseq.read(itertools.chain([record], everything))
    return in_line_order(segments, label(path))
