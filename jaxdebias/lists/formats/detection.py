"""Detect an n-best file's format from its first record, and read it.

Other decoders' modules are imported only when needed, which keeps `translate` quick to start.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.files.reading import FilePath, iter_lines, label
from jaxdebias.files.writing import Output
from jaxdebias.lists.formats import Line, foreign, native
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.lists.records import Segment, fill_gaps

MAX_RECORD = 64_000_000
"""The most characters in a line of an n-best file."""
_LOG_LINES = 1000
"""The most lines that may precede the first record of a log."""
_JSON = re.compile(r'\s*\{\s*("|$)')


def writer_for(format: str) -> Callable[[Iterable[Segment], Output], None]:
    if format == "native":
        return native.write
    if format != "moses":
        raise unknown_name("n-best format", format, ["native", "moses"])
    from jaxdebias.lists.formats import moses

    return moses.write


class Records(NamedTuple):
    """A file's segments in the file's order. The caller sorts them, in memory or on disk."""

    unsorted: Iterable[Segment]
    origin: str
    fragmentary: bool = False
    """Whether one list may be spread over several segments, which must then be joined."""
    native: bool = False

    def assemble(self, ordered: Iterable[Segment]) -> Iterator[Segment]:
        """Turn the sorted segments into whole lists, with an empty one for each missing id."""
        return fill_gaps(foreign.gather(ordered) if self.fragmentary else ordered, self.origin)


def read_records(
    path: FilePath, encoding: str, conventions: Conventions, *, tokens: bool = True
) -> Records:
    """Detect the file's format and start to read it. `tokens=False` may skip the token ids."""
    numbered, origin = enumerate(iter_lines(path, encoding, MAX_RECORD), 1), label(path)
    rest = ((f"{origin}, line {n}", line) for n, line in numbered if line and not line.isspace())
    if (first := next(rest, None)) is None:
        return Records((), origin, native=True)
    text, lines = first[1], itertools.chain([first], rest)
    if _JSON.match(text) and ('"hypotheses"' in text or '"sentence_id"' not in text):
        conventions.check("a native n-best file")
        return Records(native.read(lines, tokens=tokens), origin, native=True)
    segments, fragmentary = _read_foreign(first, lines, conventions)
    segments = foreign.gather(segments) if fragmentary else segments
    return Records(foreign.without_impossible(segments, origin), origin, fragmentary)


def _read_foreign(
    first: Line, lines: Iterator[Line], conventions: Conventions
) -> tuple[Iterable[Segment], bool]:
    """Return another decoder's segments, and whether a list may be spread over several."""
    from jaxdebias.lists.formats import ctranslate2, fairseq, moses, opennmt, sockeye

    if _JSON.match(first[1]):
        conventions.check("Sockeye's output", "length_penalty", "length_offset")
        return sockeye.read(lines, conventions), False
    # Only plain text is normalised. In JSON, an accent could merge with the letter of an escape.
    lines = ((where, unicodedata.normalize("NFC", text)) for where, text in lines)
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
