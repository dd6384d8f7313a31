"""Translate again with a glossary or a memory, and keep the result only if it is no worse.

Every sentence is first translated plainly. An aid, such as a glossary, may then propose another way
to translate it. A hypothesis of that candidate counts only if it does the aid's job, and if the
shared checks find it no worse than the plain translation. If none does, the aid's next proposal is
tried, and after the last the plain translation stands.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from jaxdebias.checks import Kind
from jaxdebias.lists.records import line_order
from jaxdebias.text.notices import Notice
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.notices import Inspector, is_meant
from jaxdebias.translate.steps.step import Change, Groups, Step, through

Successes: TypeAlias = Mapping[int, Sequence[Notice]]
"""Maps the row of each hypothesis that an aid accepts to its notices."""

_COVERAGE_FAULTS = {"omission", "hallucination"}
"""The faults that are detected from attention, and that the checks on texts cannot see."""


class Rivals(NamedTuple):
    plain: Part
    """The first translation, ranked."""
    candidate: Part
    """The aid's alternative: searched and restored, but not yet ranked."""


class _Trial(NamedTuple):
    plain: Part
    candidate: Part
    later: Iterator[Part]
    """The proposals to try if the candidate loses. An aid may make them only when asked."""


class Aid(Protocol):
    def proposals(self, plain: Part) -> Iterable[Part]:
        """Other ways to translate a ranked part, best first. Empty if it needs no help."""

    def successes(self, rivals: Sequence[Rivals]) -> list[Successes]: ...

    def excused(self, candidate: Part) -> Counter[Kind]:
        """How many findings of each kind to tolerate, even if the plain translation has fewer."""

    def given_up(self, plain: Part, candidate: Part) -> Part:
        """The part to hand on when the last candidate has lost."""


@dataclasses.dataclass(frozen=True)
class Contest:
    """The step that gives one aid its turn."""

    aid: Aid
    drafting: Sequence[Step]
    """The steps that give a part its hypotheses."""
    rank: Change
    inspector: Inspector

    def __call__(self, groups: Groups) -> Iterator[list[Part]]:
        waiting: dict[tuple[int, int], _Trial] = {}
        for group in groups:
            for part in group:
                proposals = iter(self.aid.proposals(part))
                if first := next(proposals, None):
                    waiting[line_order(part.segment)] = _Trial(part, first, proposals)
            if unchanged := [part for part in group if line_order(part.segment) not in waiting]:
                yield unchanged
        while waiting:
            for group in through(self.drafting, [each.candidate for each in waiting.values()]):
                rivals = [Rivals(waiting[line_order(each.segment)].plain, each) for each in group]
                verdicts = zip(rivals, self.aid.successes(rivals), strict=True)
                winners = [each.candidate for each, rows in verdicts if self._wins(each, rows)]
                for part in winners:
                    del waiting[line_order(part.segment)]
                if winners:
                    yield self.rank(winners)
            lost = []
            for key, trial in list(waiting.items()):
                if following := next(trial.later, None):
                    waiting[key] = trial._replace(candidate=following)
                else:
                    lost.append(self.aid.given_up(waiting.pop(key).plain, trial.candidate))
            if lost:
                yield lost

    def _wins(self, rivals: Rivals, successes: Successes) -> bool:
        """Whether the candidate wins. If so, its beam keeps only the hypotheses that passed."""
        found = rivals.candidate.searched
        if found.segment.sampled:  # All samples stay, so at least half must succeed.
            return 2 * len(successes) >= len(found.lengths)
        if self.inspector.translates:
            successes = {row: successes[row] for row in self._no_worse(rivals, list(successes))}
        if successes:
            found.keep(successes)
        return bool(successes)

    def _no_worse(self, rivals: Rivals, rows: list[int]) -> list[int]:
        plain, found = rivals.plain.result, rivals.candidate.searched
        old, new = ({notice.kind for notice in each.notices} for each in (plain, found.segment))
        if (new - old) & _COVERAGE_FAULTS:
            return []
        checks, winner = self.inspector.checks(rivals.candidate), plain.hypotheses[0]

        def counts(text: str) -> Counter[Kind]:
            suspects = checks.suspects(text)
            return Counter(s.kind for s in suspects if not is_meant(s, rivals.candidate))

        allowed = counts(winner.text) | self.aid.excused(rivals.candidate)
        allowed["missing_term"] = len(rivals.candidate.terms)  # `GlossaryAid` checks these.
        return [
            row
            for row, text in zip(rows, found.texts(rows), strict=True)
            if (winner.cut_off or not found.is_cut_off(row)) and counts(text) <= allowed
        ]
