"""Tell an n-best file's format from its first record, and read it."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.files.reading import FilePath, iter_lines, label
from jaxdebias.files.writing import Output
from jaxdebias.lists.formats import ctranslate2, fairseq, foreign, moses, native, opennmt, sockeye
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.records import Segment, fill_gaps, line_order

MAX_RECORD = 64_000_000
"""The most characters in a line of an n-best file."""
_LOG_LINES = 1000
"""The most lines that may precede the first record of a log."""

Writer = Callable[[Iterable[Segment], Output], None]
_WRITERS: dict[str, Writer] = {"native": native.write, "moses": moses.write}


def writer_for(format: str) -> Writer:
    if format not in _WRITERS:
        raise unknown_name("n-best format", format, _WRITERS)
    return _WRITERS[format]


class Records(NamedTuple):
    """A file's segments as they come. The caller sorts them, in memory or on disk."""

    unsorted: Iterable[Segment]
    origin: str
    fragmentary: bool = False
    """Whether one list may be spread over several segments, which must then be joined."""
    native: bool = False

    def assemble(self, ordered: Iterable[Segment]) -> Iterator[Segment]:
        return fill_gaps(foreign.gather(ordered) if self.fragmentary else ordered, self.origin)


def read_segments(path: FilePath, encoding: str, conventions: Conventions) -> Iterator[Segment]:
    records = read_records(path, encoding, conventions)
    return records.assemble(sorted(records.unsorted, key=line_order))


def read_records(
    path: FilePath, encoding: str, conventions: Conventions, *, tokens: bool = True
) -> Records:
    """Tell the file's format and start to read it. `tokens=False` may skip the token ids."""
    numbered, origin = enumerate(iter_lines(path, encoding, MAX_RECORD), 1), label(path)
    lines = ((f"{origin}, line {n}", line) for n, line in numbered if line and not line.isspace())
    if (first := next(lines, None)) is None:
        return Records((), origin, native=True)
    everything: Iterator[tuple[str, str]] = itertools.chain([first], lines)
    if re.match(r'\s*\{\s*("|$)', line := first[1]):
        if '"hypotheses"' in line or '"sentence_id"' not in line:
            conventions.check("a native n-best file")
            return Records(native.read(everything, tokens=tokens), origin, native=True)
        conventions.check("Sockeye's output", "length_penalty", "length_offset")
        return Records(
            foreign.without_impossible(sockeye.read(everything, conventions), origin), origin
        )

    # Only plain text is normalised. In JSON, an accent could merge with the letter of an escape.
    everything = ((where, unicodedata.normalize("NFC", text)) for where, text in everything)
    segments, fragmentary = _read_plain_text(first, everything, conventions)
    segments = foreign.gather(segments) if fragmentary else segments
    return Records(foreign.without_impossible(segments, origin), origin, fragmentary=fragmentary)


def _read_plain_text(
    first: tuple[str, str], lines: Iterator[tuple[str, str]], conventions: Conventions
) -> tuple[Iterable[Segment], bool]:
    """The segments, and whether a list may be spread over several."""
    if ctranslate2.RECORD.match(first[1]):
        conventions.check("CTranslate2's output", "length_penalty", "list_size")
        return ctranslate2.read(lines, conventions), False
    if re.match(r"\s*\d+\s*\|\|\|", first[1]):
        conventions.check("the format of Moses and Marian", "normalized_costs")
        return moses.read(lines, conventions), True
    for where, line in itertools.islice(lines, _LOG_LINES):
        rest = itertools.chain([(where, line)], lines)
        if fairseq.OLD_HEADER.match(line):
            conventions = conventions._replace(log_base=conventions.log_base or "e")
        elif fairseq.RECORD.fullmatch(line):
            conventions.check("a fairseq log", "log_base")
            return fairseq.read(rest, conventions), True
        elif opennmt.RECORD.fullmatch(line):
            conventions.check("a log of OpenNMT-py or Eole", "length_penalty", "length_offset")
            return opennmt.read(rest, conventions), False
    raise JaxdebiasError(
        f"{first[0]}: not an n-best file. Expected our own JSON lines, or the output of Moses, "
        "Marian, Nematus, fairseq, CTranslate2, Sockeye, OpenNMT-py or Eole"
    )
