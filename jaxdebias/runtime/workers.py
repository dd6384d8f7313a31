"""Threads that take jobs from one list, each on its own device or core."""

import ctypes
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import jax

from jaxdebias.runtime.devices import usable_cores

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_OPTIONS = [option for option in vars(jax).values() if type(option) is type(jax.enable_x64)]
"""Those that `with jax.enable_x64():` and the like set, which they do for one thread only."""
SPARE_CORES = ctypes.c_int(0)
"""How many cores no running worker needs. The CPU kernels read it, and borrow them."""
_MOST_THREADS = 16
_running, _running_lock = 0, threading.Lock()


def run_workers(
    work: Callable[[_Job, jax.Device], Iterable[_Result]],
    jobs: Sequence[_Job],
    workers: Sequence[jax.Device],
) -> Iterator[_Result]:
    """Yield the results of all jobs as they come. Each worker is a thread that takes the next job.

    Leaving early does not wait for the workers: each stops at its next result.
    """
    waiting, left_early = deque(jobs[len(workers) :]), threading.Event()
    results: queue.SimpleQueue[tuple[_Result] | BaseException | None] = queue.SimpleQueue()

    settings = {option: option.value for option in _OPTIONS}, jax.config.values["jax_disable_jit"]

    def jobs_from(first: _Job) -> Iterator[_Job]:
        yield first  # A fixed one, so that a lone job always finds its programs compiled.
        while not left_early.is_set():
            try:
                yield waiting.popleft()
            except IndexError:
                return

    def serve(first: _Job, device: jax.Device) -> None:
        try:
            with _applying(*settings), jax.default_device(device), _taking_a_core():
                for result in (result for job in jobs_from(first) for result in work(job, device)):
                    if left_early.is_set():
                        return
                    results.put((result,))
            results.put(None)
        except BaseException as error:
            results.put(error)

    try:
        for pair in zip(jobs, workers, strict=False):
            threading.Thread(target=serve, args=pair, name="jaxdebias-worker").start()
        for _ in range(min(len(jobs), len(workers))):
            while (message := results.get()) is not None:
                if isinstance(message, BaseException):
                    raise message
                yield message[0]
    finally:
        left_early.set()


@contextmanager
def _applying(settings: Mapping[Any, Any], disable_jit: bool) -> Iterator[None]:
    with ExitStack() as stack, jax.disable_jit(disable_jit):
        for option, value in settings.items():
            if option.value != value:
                stack.enter_context(option(value))
        yield


@contextmanager
def _taking_a_core() -> Iterator[None]:
    def count(change: int) -> None:
        global _running
        with _running_lock:
            _running += change
            # One worker at a time has helpers, and more than a few only wait for memory.
            SPARE_CORES.value = _running and min(usable_cores() - _running, _MOST_THREADS - 1)

    count(1)
    try:
        yield
    finally:
        count(-1)
