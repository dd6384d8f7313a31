"""Choose among the local devices, and keep them all busy."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import jax

from jaxdebias.errors import JaxdebiasError, check_count

Devices: TypeAlias = Sequence[jax.Device | int]
"""Devices, or their places in `jax.local_devices()`."""

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def choose_devices(wanted: Devices | None) -> list[jax.Device]:
    """By default all local ones, unless the caller is inside `jax.default_device`."""
    default = jax.default_device.value
    if wanted is None and isinstance(default, jax.Device):
        return [default]
    local = jax.local_devices(backend=default if isinstance(default, str) else None)
    if wanted is None:
        return local
    if not isinstance(wanted, Sequence) or not wanted:
        raise JaxdebiasError(f"devices must be a list of at least one, not {wanted!r}")
    for number in (item for item in wanted if not isinstance(item, jax.Device)):
        check_count("a device's number", number, 0, len(local) - 1)
    return list(dict.fromkeys(local[item] if isinstance(item, int) else item for item in wanted))


def run_streams(
    work: Callable[[_Job, jax.Device], Iterable[_Result]],
    jobs: Sequence[_Job],
    streams: Sequence[jax.Device],
) -> Iterator[_Result]:
    """Yield the results of all jobs as they come. Each stream is a thread that takes the next job.

    Leaving early does not wait for the streams: each stops at its next result.
    """
    waiting, left_early = deque(jobs[len(streams) :]), threading.Event()
    results: queue.SimpleQueue[tuple[_Result] | BaseException | None] = queue.SimpleQueue()

    def jobs_from(first: _Job) -> Iterator[_Job]:
        yield first  # A fixed one, so that a lone job always finds its programs compiled.
        while not left_early.is_set():
            try:
                yield waiting.popleft()
            except IndexError:
                return

    def serve(first: _Job, device: jax.Device) -> None:
        try:
            with jax.default_device(device):
                for result in (result for job in jobs_from(first) for result in work(job, device)):
                    if left_early.is_set():
                        return
                    results.put((result,))
            results.put(None)
        except BaseException as error:
            results.put(error)

    try:
        for pair in zip(jobs, streams, strict=False):
            threading.Thread(target=serve, args=pair, name="jaxdebias-stream").start()
        for _ in range(min(len(jobs), len(streams))):
            while (message := results.get()) is not None:
                if isinstance(message, BaseException):
                    raise message
                yield message[0]
    finally:
        left_early.set()
