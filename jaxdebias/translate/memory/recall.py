"""Look lines up in a translation memory: fill in its exact matches, and note its near ones."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.text.lines import Line
from jaxdebias.text.memory import MemoryMatch
from jaxdebias.text.memory.memory import TranslationMemory
from jaxdebias.text.spelling import holds
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.memory import examples
from jaxdebias.translate.memory.precedents import Precedents, quoted_like
from jaxdebias.translate.prepare import Part, Precedent

_LEAST_SIMILARITY, _MOST_EXAMPLES = 0.5, 3
_FURTHEST = 0.2
"""An entry is left out if it is this much less similar than the nearest."""
_LONGEST = 600
"""Characters. A longer entry counts only as an exact match."""


class Recaller:
    def __init__(
        self, memory: TranslationMemory, direction: Direction, *, split: bool, protect: bool
    ) -> None:
        self.memory, self._direction = memory, direction
        self._precedents = Precedents(direction, split=split, protect=protect)

    def __call__(self, parts: Sequence[Part]) -> list[Part]:
        """The parts, with their exact matches filled in, and their near ones noted."""
        lines = itertools.groupby(parts, lambda part: part.line.number)
        return [part for _, own in lines for part in self._of_line(list(own))]

    def with_examples(self, parts: Sequence[Part]) -> list[Part]:
        """This runs the model, so it is left until the parts are about to be searched."""
        return examples.with_examples(parts, self._direction)

    def _of_line(self, parts: list[Part]) -> list[Part]:
        line = parts[0].line
        if line.is_code or not line.text:
            return parts
        target = self.memory.get(line.text, line.context, line.plural[1] if line.plural else None)
        if target and _obeys(target, line, parts):
            edges = {"before": line.indent or None, "after": line.trailing or None}
            whole = Segment(id=line.number, source=line.text, hypotheses=(), **edges)  # type: ignore[arg-type]
            return [Part(line, _recalled(whole, target))]
        is_whole = [part.segment.source for part in parts] == [line.text]
        of_line = [] if is_whole or len(line.text) > _LONGEST else self._near(line.text)
        return [self._of_part(part, of_line) if part.tokens else part for part in parts]

    def _of_part(self, part: Part, of_line: list[MemoryMatch]) -> Part:
        source = part.segment.source or ""
        target = self.memory.get(source, part.line.context)
        if target and _obeys(target, part.line, [part]):
            return Part(part.line, _recalled(part.segment, target))
        entries = {match[:2]: match for match in (*of_line, *self._near(source))}.values()
        nearest = (max(self._precedents(m, part), key=_nearness, default=None) for m in entries)
        chosen = sorted(filter(None, nearest), key=_nearness, reverse=True)[:_MOST_EXAMPLES]
        least = max([_LEAST_SIMILARITY, *(_nearness(each) - _FURTHEST for each in chosen)])
        if not (chosen := [each for each in chosen if _nearness(each) >= least]):
            return part
        segment = replace(part.segment, matches=tuple(each.match for each in chosen))
        masked = quoted_like(part.masked, chosen)
        return part._replace(segment=segment, masked=masked, precedents=chosen)

    def _near(self, text: str) -> list[MemoryMatch]:
        matches = self.memory.matches(text, _MOST_EXAMPLES)
        return [
            match
            for match in matches
            if match.similarity >= _LEAST_SIMILARITY
            and max(map(len, match[:2])) <= min(_LONGEST, self._direction.facts.max_positions)
        ]


def _nearness(precedent: Precedent) -> float:
    return precedent.match.similarity


def _recalled(segment: Segment, target: str) -> Segment:
    hypothesis = Hypothesis(target, log_prob=0.0, length=len(target.split()) + 1, score=0.0)
    match = MemoryMatch(segment.source or "", target, 1.0)
    return replace(segment, hypotheses=(hypothesis,), matches=(match,), recalled=True)


def _obeys(target: str, line: Line, parts: Sequence[Part]) -> bool:
    """Whether a past translation keeps to this call's glossary, phrases and prefix."""
    spans = (span for part in parts for span in part.marked.spans.values())
    wanted = [*line.required, *(span.reading or "" for span in spans if span.kind == "entry")]
    return (
        target.startswith(parts[0].masked.prefix[1])
        and all(holds(target, phrase) for phrase in wanted)
        and not any(holds(target, phrase) for phrase in line.forbidden)
    )
