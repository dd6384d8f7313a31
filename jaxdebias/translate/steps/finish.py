"""Restore and rank lists, with no work on the texts of hypotheses that cannot win.

Most calls want only each list's winner, by a formula that reads no text. So the lists are ranked as
arrays first, and only each leader is decoded, restored and shown to the guard. A leader with no
fault would also have won the long way, which the few other lists then take.
"""

from collections.abc import Sequence

from jaxdebias.lists.records import Segment
from jaxdebias.translate.found_list import FoundList
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.rank import Ranker
from jaxdebias.translate.steps.restore import Restorer


def finish(
    parts: Sequence[Part], lists: Sequence[FoundList], restore: Restorer, rank: Ranker
) -> list[Segment]:
    """Each part's ranked list, with the user's text."""
    leaders = {index: leader for index, leader in enumerate(rank.leaders(lists)) if leader}
    restored = restore.leaders([(parts[i], lists[i], row) for i, (row, _) in leaders.items()])
    done: dict[int, Segment] = {}
    for (index, (row, score)), winner in zip(leaders.items(), restored, strict=True):
        each = lists[index]
        if winner is not None and rank.trusts(winner.text, each.segment):
            done[index] = rank.with_winner(
                each, each.hypothesis(row, winner.text, score, winner.notices)
            )
    if rest := [index for index in range(len(lists)) if index not in done]:
        others = [lists[index] for index in rest]
        restore([parts[index] for index in rest], others)
        done.update(zip(rest, rank(others), strict=True))
    return [done[index] for index in range(len(lists))]
