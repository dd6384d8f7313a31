"""What a step of the pipeline is: a function from groups of parts to groups of parts.

Groups flow through the steps as the search finishes them, so the host works on one group while the
devices go on with the next. A step may hold parts back, and hand them on later in any order.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from jaxdebias.translate.part import Part

Change: TypeAlias = Callable[[list[Part]], list[Part]]
Groups: TypeAlias = Iterable[list[Part]]
Step: TypeAlias = Callable[[Groups], Iterator[list[Part]]]


def for_each_group(change: Change) -> Step:
    """The step that changes each group on its own, and holds nothing back."""
    return functools.partial(map, change)


def through(steps: Iterable[Step], parts: list[Part]) -> Groups:
    """Take parts through the steps in turn. Nothing runs until the result is read."""
    groups: Groups = [parts]
    for step in steps:
        groups = step(groups)
    return groups
