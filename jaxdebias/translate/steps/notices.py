"""Note on each ranked list what is still wrong with it."""

import html
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from jaxdebias.checks import Checks, Fault
from jaxdebias.lists.records import Hypothesis, Segment, join_line
from jaxdebias.scoring.method import Method
from jaxdebias.search.options import SearchOptions
from jaxdebias.text.notices import Notice, Summary
from jaxdebias.text.words import holds
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.options import ListOptions
from jaxdebias.translate.part import Part

_Record = TypeVar("_Record", Hypothesis, Segment)

_UNREAD = Notice("unknown_character", "the source has characters that the model cannot read")


def with_notices(record: _Record, notices: Iterable[Notice]) -> _Record:
    """The same hypothesis or list, with those of these notices that it lacks."""
    new: list[Notice] = [n for n in dict.fromkeys(notices) if n not in record.notices]
    return replace(record, notices=(*record.notices, *new)) if new else record


def summary_for(options: SearchOptions, method: Method) -> Summary:
    advice = {}
    if not (method.guard or options.exact or options.samples):
        advice["untranslated"] = f". A beam is drawn to copies of the source: try 'guard {method}'"
    expected = [] if options.max_length is None else ["cut_off"]
    if isinstance(options, ListOptions):  # Raw lists are for study, so these need no warning.
        expected += ["number", "name", "placeholder", "repetition"]
    return Summary(expected, advice)


def unread(part: Part, tokenizer: Tokenizer) -> list[Notice]:
    return [_UNREAD] if tokenizer.source.specials.get("<unk>", -1) in part.tokens else []


class Inspector:
    """Adds the notices that can be read off a part and the texts of its list."""

    def __init__(self, direction: Direction) -> None:
        self._tokenizer = direction.tokenizer
        self._languages = direction.source_language, direction.target_language
        self.translates = direction.framing.translates
        """If not, the model may be a summariser, whose output the checks cannot judge."""

    def __call__(self, parts: list[Part]) -> list[Part]:
        return list(map(self._inspected, parts))

    def checks(self, part: Part) -> Checks:
        kept = [each.text for each in part.masked.placeholder_tokens if each.role == "span"]
        terms = [term[:2] for term in part.terms]
        return Checks(part.segment.source or "", *self._languages, kept=kept, terms=terms)

    def _inspected(self, part: Part) -> Part:
        ranked, checks = part.result, self.checks(part)
        found = [self._notices(part, checks, each) for each in ranked.hypotheses]
        if any(found):
            ranked = replace(ranked, hypotheses=tuple(map(with_notices, ranked.hypotheses, found)))
        if of_source := unread(part, self._tokenizer):
            ranked = with_notices(ranked, of_source)
        return part._replace(found=None, ranked=ranked)

    def _notices(self, part: Part, checks: Checks, hypothesis: Hypothesis) -> list[Notice]:
        faults = checks.faults(hypothesis.text)
        return [Notice(f.kind, f.message) for f in faults if self._is_news(f, part)]

    def _is_news(self, fault: Fault, part: Part) -> bool:
        if not self.translates:
            return fault.kind in ("unknown_character", "missing_term")
        return not is_meant(fault, part)


def is_meant(fault: Fault, part: Part) -> bool:
    """Words that a memory's entry leaves as they are in the source are meant to stay."""
    targets = (match.target for match in part.segment.matches)
    return fault.kind == "untranslated" and any(holds(target, fault.text) for target in targets)


def with_missing_phrases(parts: Sequence[Part], segments: Iterable[Segment]) -> list[Segment]:
    """The lists of whole lines, with a notice for each required phrase that a line lacks."""
    noted = list(segments)
    for index, notice in _missing_phrases(parts, noted):
        noted[index] = with_notices(noted[index], [notice])
    return noted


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
