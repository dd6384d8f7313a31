"""Rank each list by the method, and keep its best hypotheses."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from jaxdebias.features import Feature
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.lists.reranking import as_segments, leaders_by, rankings_by, rerank
from jaxdebias.scoring.guard import Guard
from jaxdebias.scoring.method import Method
from jaxdebias.scoring.stage import Formula
from jaxdebias.translate.found_list import FoundList


@dataclasses.dataclass(frozen=True)
class Ranker:
    method: Method
    kept: int | None
    """How many hypotheses of each list to keep. None keeps all."""
    features: Mapping[str, Feature] = dataclasses.field(default_factory=dict)
    """Those that the method needs and the search does not give."""
    scored: int | None = None
    """How many leading hypotheses of each list get the features. The rest are ranked below."""

    def __call__(self, lists: Sequence[FoundList]) -> list[Segment]:
        """Rank the search's lists. A method that needs all lists of a corpus awaits `finish`."""
        if self.features:  # A scorer takes far longer than making all the objects does.
            return self.saved([each.as_segment() for each in lists])
        return _ranked(lists, *self._at_once)

    def saved(self, segments: Sequence[Segment]) -> list[Segment]:
        """The same, for lists that are objects already."""
        if self.features:
            so_far, count = self.method.up_to_its_scores, self.scored
            if so_far.needs_all_lists or features_of(so_far) & self.features.keys():
                count = None  # No score can say yet which hypotheses lead.
            leading = rerank(segments, so_far, None) if count else segments
            segments = _with_features(leading, self.features, count)
        method, kept = self._at_once
        return rerank(segments, method, None, kept)

    def finish(self, corpus: Sequence[Segment]) -> NBest:
        """Apply a method that needs all lists. Any other has been applied already."""
        waits = self.method.needs_all_lists
        return NBest(rerank(corpus, self.method, None, self.kept) if waits else corpus)

    def leaders(self, lists: Sequence[FoundList]) -> list[tuple[int, float] | None]:
        """The row and the score of each list's best hypothesis, if finding it needs no text.

        It is so if only winners are kept, and a hypothesis's score depends on no other.
        """
        stage, *later = self.method.rerankers
        if self.kept != 1 or later or self.features or not isinstance(stage, Formula):
            return [None] * len(lists)
        return leaders_by(stage, lists)

    def trusts(self, text: str, segment: Segment) -> bool:
        """Whether the guard lets this text win, whatever else its list holds."""
        guard = self._guard
        return guard is None or guard.clears(text, segment.source or "", segment.greedy)

    def with_winner(self, each: FoundList, winner: Hypothesis) -> Segment:
        return replace(each.segment, method=self._spec, hypotheses=(winner,))

    @cached_property
    def _guard(self) -> Guard | None:
        return self.method.guard

    @cached_property
    def _spec(self) -> str:
        return str(self.method.after_search)

    @property
    def _at_once(self) -> tuple[Method, int | None]:
        waits = self.method.needs_all_lists
        return (self.method.in_search, None) if waits else (self.method, self.kept)


def features_of(method: Method) -> set[str]:
    """The names of the features that a method reads."""
    needs = (need.partition(":") for stage in method.stages for need in stage.needs)
    return {name for kind, _, name in needs if kind == "feature"}


def _ranked(lists: Sequence[FoundList], method: Method, kept: int | None) -> list[Segment]:
    if method.reads_texts:
        FoundList.decode(lists, [range(len(each.lengths)) for each in lists])
    rankings = rankings_by(method, lists)
    FoundList.decode(lists, [ranking.rows[:kept].tolist() for ranking in rankings])
    return as_segments(rankings, method, kept)


def _with_features(
    segments: Sequence[Segment], features: Mapping[str, Feature], count: int | None
) -> list[Segment]:
    """Score the first `count` hypotheses of each list. The repeats of a sample count as one."""
    distinct = ({h.tokens: h for h in segment.hypotheses}.values() for segment in segments)
    leaders = NBest(
        replace(segment, hypotheses=tuple(hypotheses)[:count])
        for segment, hypotheses in zip(segments, distinct, strict=True)
    )
    for name, feature in features.items():
        leaders = leaders.with_feature(name, feature.score)
    return [
        replace(segment, hypotheses=tuple(scored.get(h.tokens, h) for h in segment.hypotheses))
        for segment, few in zip(segments, leaders, strict=True)
        for scored in [{h.tokens: h for h in few.hypotheses}]
    ]
