"""Note on each ranked list what is still wrong with it."""

import html
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from jaxdebias.lists.records import Hypothesis, Segment, join_line
from jaxdebias.search.options import SearchOptions
from jaxdebias.text.notices import Notice, Summary
from jaxdebias.text.spelling import UNKNOWN, holds
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.prepare import Part

_Record = TypeVar("_Record", Hypothesis, Segment)

CUT_OFF = Notice("cut_off", "the output reached the length limit, and may be incomplete")
UNPROVEN = Notice("unproven", "the beam was too small to prove that this is the best output")
_UNREAD = Notice("unknown_character", "the source has characters that the model cannot read")
_UNWRITTEN = Notice("unknown_character", "the model wrote an unknown token, which is left out")
_MARKED = Notice("unknown_character", f"{UNKNOWN} stands for what the model could not write")


def with_notices(record: _Record, notices: Iterable[Notice]) -> _Record:
    """The same hypothesis or list, with those of these notices that it lacks."""
    if new := [each for each in dict.fromkeys(notices) if each not in record.notices]:
        return replace(record, notices=(*record.notices, *new))
    return record


def summary_for(options: SearchOptions) -> Summary:
    return Summary(expected=() if options.max_length is None else ["cut_off"])


def count(summary: Summary, segments: Iterable[Segment]) -> Summary:
    """Add the notices of each list and of its winner."""
    for segment in segments:
        if notices := segment.notices_of_winner:
            summary.add(segment.id, notices)
    return summary


def unread(part: Part, tokenizer: Tokenizer) -> list[Notice]:
    return [_UNREAD] if tokenizer.source.specials.get("<unk>", -1) in part.tokens else []


class Inspector:
    """Adds the notices that can be read off a part and the texts of its list."""

    def __init__(self, tokenizer: Tokenizer, protects: bool) -> None:
        self._tokenizer, self._protects = tokenizer, protects

    def __call__(self, parts: Sequence[Part], segments: Sequence[Segment]) -> list[Segment]:
        inspected = list(map(self._inspected, parts, segments))
        for index, notice in _missing_phrases(parts, inspected):
            inspected[index] = with_notices(inspected[index], [notice])
        return inspected

    def _inspected(self, part: Part, segment: Segment) -> Segment:
        if not segment.can_be_ranked:
            return segment
        hypotheses = tuple(with_notices(h, self._faults(segment, h)) for h in segment.hypotheses)
        if hypotheses != segment.hypotheses:
            segment = replace(segment, hypotheses=hypotheses)
        return with_notices(segment, unread(part, self._tokenizer))

    def _faults(self, segment: Segment, hypothesis: Hypothesis) -> Iterator[Notice]:
        if not self._protects:
            if self._tokenizer.target.specials.get("<unk>", -1) in (hypothesis.tokens or ()):
                yield _UNWRITTEN
        elif hypothesis.text.count(UNKNOWN) > (segment.source or "").count(UNKNOWN):
            yield _MARKED


def _missing_phrases(
    parts: Sequence[Part], segments: Sequence[Segment]
) -> Iterator[tuple[int, Notice]]:
    """A phrase may stand in any part of its line, so its notice goes to the first."""
    needy = (index for index, part in enumerate(parts) if part.line.required and part.line.text)
    for line, group in itertools.groupby(needy, lambda index: parts[index].line):
        indices = list(group)
        own = [segments[index] for index in indices]
        text = join_line(own, (each.hypotheses[0].text for each in own if each.hypotheses))
        for phrase in line.required:
            if not holds(html.unescape(text), phrase):
                message = f"the required phrase {phrase!r} is missing"
                yield indices[0], Notice("missing_phrase", message)
