"""Cut a stream into windows, the units in which it is held in memory."""

import itertools
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.text.lines import Line

_Item = TypeVar("_Item")

_LINE_CHARACTERS = 400
"""A longer line takes up more of a window, since it holds more sentences."""
_PAUSE = 0.05
"""Seconds of silence, after which the writer is taken to be waiting for an answer."""
_HYPOTHESES, _LIST_OVERHEAD = 2**16, 16
"""The hypotheses in a window of lists, where each list counts for so many more than it has."""


def of_lines(lines: Iterable[Line], size: int) -> Iterator[list[Line]]:
    return cut(lines, size, lambda line: 1 + len(line.text) // _LINE_CHARACTERS)


def of_lists(segments: Iterable[Segment]) -> Iterator[NBest]:
    """Windows of about equally many hypotheses. The parts of a line stay together."""

    def weight(parts: list[Segment]) -> int:
        return sum(_LIST_OVERHEAD + len(part.hypotheses) for part in parts)

    lines = (list(parts) for _, parts in itertools.groupby(segments, lambda segment: segment.id))
    return (NBest(itertools.chain(*window)) for window in cut(lines, _HYPOTHESES, weight))


def of_live_lines(lines: Iterable[Line], size: int) -> Iterator[list[Line]]:
    """Like `of_lines`, but a pause in the input ends a window too."""
    arrived: queue.Queue[Line | Exception | None] = queue.Queue(size)

    def listen() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=listen, name="jaxdebias-input", daemon=True).start()
    ended = False

    def until_a_pause() -> Iterator[Line]:
        nonlocal ended
        timeout = None
        try:
            while isinstance(item := arrived.get(timeout=timeout), Line):
                yield item
                timeout = _PAUSE
        except queue.Empty:
            return
        if item is not None:
            raise item
        ended = True

    while not ended:
        yield from of_lines(until_a_pause(), size)


def cut(items: Iterable[_Item], size: int, weigh: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    """Runs of items. Each ends as soon as its weight reaches `size`."""
    window, weight = [], 0
    for item in items:
        window.append(item)
        weight += weigh(item)
        if weight >= size:
            yield window
            window, weight = [], 0
    if window:
        yield window
