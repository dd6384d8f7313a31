"""Tell an n-best file's format from its first record, and read it."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.lists.formats import fairseq, foreign, moses, native
from jaxdebias.lists.records import Segment, fill_gaps, line_order
from jaxdebias.text.reading import FilePath, iter_lines, label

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


class Records(NamedTuple):
    """A file's segments as they come. The caller sorts them, in memory or on disk."""

    unsorted: Iterable[Segment]
    origin: str
    fragmentary: bool
    """A list may be spread over several."""

    def assemble(self, ordered: Iterable[Segment]) -> Iterator[Segment]:
        return fill_gaps(foreign.gather(ordered) if self.fragmentary else ordered, self.origin)


def read_segments(path: FilePath, *, encoding: str, normalized_costs: bool) -> Iterator[Segment]:
    records = read_records(path, encoding=encoding, normalized_costs=normalized_costs)
    return records.assemble(sorted(records.unsorted, key=line_order))


def read_records(
    path: FilePath, *, encoding: str, normalized_costs: bool, tokens: bool = True
) -> Records:
    numbered = enumerate(iter_lines(path, encoding, MAX_RECORD), 1)
    lines = (
        (f"{label(path)}, line {n}", line) for n, line in numbered if line and not line.isspace()
    )
    if (first := next(lines, None)) is None:
        return Records((), label(path), fragmentary=False)
    where, line = first
    everything: Iterable[tuple[str, str]] = itertools.chain([first], lines)
    is_native = re.match(r'\s*\{\s*("|$)', line)
    if not is_native:  # In JSON, an accent could merge with the letter of an escape.
        everything = ((place, unicodedata.normalize("NFC", text)) for place, text in everything)

    if re.match(r"\s*\d+\s*\|\|\|", line):
        fragments = moses.read(everything, normalized_costs=normalized_costs)
    elif normalized_costs:
        raise JaxdebiasError(f"{where}: --normalized-costs applies only to lists with |||")
    elif is_native:
        return Records(native.read(everything, tokens=tokens), label(path), fragmentary=False)
    else:
        opening = itertools.islice(everything, _LOG_LINES)
        record = next((pair for pair in opening if fairseq.RECORD.fullmatch(pair[1])), None)
        if record is None:
            raise JaxdebiasError(
                f"{where}: not an n-best file. Expected one JSON object on each line, the ||| "
                "format of Moses, Marian and Nematus, or a fairseq log"
            )
        fragments = fairseq.read(itertools.chain([record], everything))
    return Records(foreign.gather(fragments), label(path), fragmentary=True)
