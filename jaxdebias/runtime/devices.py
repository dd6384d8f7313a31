"""Choose among the local devices, and keep them all busy."""

import ctypes
import math
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias, TypeVar

import jax

from jaxdebias.errors import JaxdebiasError, check_count

Devices: TypeAlias = Sequence[jax.Device | int]
"""Devices, or their places in `jax.local_devices()`."""

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


SPARE_CORES = ctypes.c_int(0)
"""How many cores no running stream needs. The CPU kernels read it, and borrow them."""
_MOST_THREADS = 16
_running, _running_lock = 0, threading.Lock()


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, or fewer if its container has a CPU quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # With no quota, the first file says "max".
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


@contextmanager
def _taking_a_core() -> Iterator[None]:
    def count(change: int) -> None:
        global _running
        with _running_lock:
            _running += change
            # One stream at a time has helpers, and more than a few only wait for memory.
            SPARE_CORES.value = _running and min(usable_cores() - _running, _MOST_THREADS - 1)

    count(1)
    try:
        yield
    finally:
        count(-1)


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
            with jax.default_device(device), _taking_a_core():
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
