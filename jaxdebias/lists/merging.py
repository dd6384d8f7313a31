"""Pool the candidates that several searches found for one source."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.records import Hypothesis, Segment


def merged(segments: Sequence[Segment]) -> Segment:
    """Pool the lists of one source. A field such as `search` is kept only if they all agree."""
    first, sources = segments[0], {each.source for each in segments} - {None}
    if len(sources) > 1 or len({(each.part, each.before, each.after) for each in segments}) > 1:
        raise JaxdebiasError(
            f"the lists of id {first.id} cannot be merged: their sources differ, or were cut apart "
            "in different ways"
        )
    if recalled := [each for each in segments if each.recalled]:
        return recalled[0]

    def agree(*names: str) -> bool:
        return len(set(map(attrgetter(*names), segments))) == 1

    keeps_coverage, sampled = agree("attention", "source_length"), all(s.sampled for s in segments)
    pooled = [
        replace(h, score=None, coverage=h.coverage if keeps_coverage else None)
        for each in segments
        for h in each.hypotheses
    ]
    pooled.sort(key=attrgetter("log_prob"), reverse=True)
    distinct: dict[str, Hypothesis] = {}
    for hypothesis in pooled:
        distinct.setdefault(hypothesis.text, hypothesis)
    return replace(
        first,
        source=next(iter(sources), None),
        hypotheses=tuple(pooled if sampled else distinct.values()),
        sampled=sampled,
        method=None,
        search=first.search if agree("search") else None,
        attention=first.attention if keeps_coverage else None,
        step_rewards=first.step_rewards if agree("step_rewards") else None,
        approximate=any(each.approximate for each in segments),
        proven=any(each.proven for each in segments) or None,
        matches=tuple(dict.fromkeys(match for each in segments for match in each.matches)),
        notices=tuple(dict.fromkeys(notice for each in segments for notice in each.notices)),
    )
