"""Timing that tolerates a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_turns(
    works: Mapping[T, Callable[[], object]],
    repeats: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[T, list[float]]:
    """Seconds for each repeat. The contestants take turns, so that drift hits all alike."""
    seconds: dict[T, list[float]] = {name: [] for name in works}
    for _ in range(repeats):
        for name, work in works.items():
            start = clock()
            work()
            seconds[name].append(clock() - start)
    return seconds


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    """The median of the ratios within each turn, and their range."""
    return spread([a / b for a, b in zip(above, below, strict=False)])


def spread(values: Sequence[float]) -> str:
    figures = statistics.median(values), min(values), max(values)
    median, low, high = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in figures)
    return median if len(values) == 1 else f"{median} ({low} to {high})"
