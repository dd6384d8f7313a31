"""What it takes to resume a job from a journal that an earlier release wrote."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from jaxdebias.lists.records import Segment
from jaxdebias.scoring.method import Method


def facts(recorded: Mapping[str, str], todays: Mapping[str, str]) -> Mapping[str, str]:
    """Complete a journal's facts.

    Release 0.1 did not note the code of a logits hook. Format 1 differs from 2 only in that its
    lists have no notices.
    """
    if recorded.get("format") == "1":
        recorded = {**recorded, "format": "2"}
    return {"code": todays["code"], **recorded} if "code" in todays else recorded


def found_lists(
    found: Iterable[Segment], method: Method, rank: Callable[[Sequence[Segment]], list[Segment]]
) -> list[Segment]:
    """Rank the lists of an unfinished window that `method` has not ranked yet.

    Release 0.1 noted them before it ranked them, and 0.2 before it added the match.
    """
    spec, found = str(method.after_search), list(found)
    return [s for s in found if s.method == spec] + rank([s for s in found if s.method != spec])
