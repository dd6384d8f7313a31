"""One line on a terminal or in a notebook that says what a long wait is for."""

import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

DELAY = 2.0
"""Seconds before a wait is shown."""
_REFRESH = 0.2
_COUNTED = "{desc}: {percentage:3.0f}%|{bar}| {n}/{total} [{elapsed}<{remaining}{postfix}]"
_UNCOUNTED = "{desc} [{elapsed}{postfix}]"


class Wait:
    """Something that takes time. Call it with the number of items that have just been done."""

    def __init__(self, description: str, total: int | None) -> None:
        self.description, self.total, self.done = description, total, 0

    def __call__(self, items: int) -> None:
        self.done += items

    def report(self, done: int, total: int) -> None:
        self.done, self.total = done, total


_waits: list[Wait] = []
_unnoted = threading.Lock()


@contextmanager
def waiting(description: str, total: int | None = None) -> Iterator[Wait]:
    """Show this wait if it lasts, and clear it when it ends. Logs and pipes are left clean.

    The wait that began first has the line. It names those within it that have no total.
    """
    wait, ended = Wait(description, total), threading.Event()
    _waits.append(wait)
    painter = threading.Thread(target=_show, args=(wait, ended), daemon=True)
    if is_shown := _waits[0] is wait and _is_watched():
        painter.start()
    try:
        yield wait
    finally:
        ended.set()
        if is_shown:
            painter.join()
        _waits.remove(wait)


@contextmanager
def compiling() -> Iterator[None]:
    """A wait for the compiler. The first long one also leaves a line in a log file."""
    timer = threading.Timer(DELAY, _note_compilation)
    timer.daemon = True
    if _is_file():
        timer.start()
    try:
        with waiting("Compiling"):
            yield
    finally:
        timer.cancel()


def _note_compilation() -> None:
    if _unnoted.acquire(blocking=False):
        print("jaxdebias: compiling, which may take a while", file=sys.stderr, flush=True)


def _is_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(sys.stderr.fileno()).st_mode)
    except (AttributeError, OSError, ValueError):  # It is absent, closed or only in memory.
        return False


def say(line: str) -> None:
    """Write a line to the standard error, above the progress if that is shown."""
    from tqdm import tqdm

    tqdm.write(line, file=sys.stderr)


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


def _show(wait: Wait, ended: threading.Event) -> None:
    from tqdm import tqdm

    with tqdm(desc=wait.description, delay=DELAY, leave=False, miniters=0, smoothing=0) as bar:
        while not ended.wait(_REFRESH):
            within = {each.description.lower() for each in _waits[1:] if each.total is None}
            bar.set_postfix_str(", ".join(sorted(within - {wait.description.lower()})), False)
            bar.total, bar.bar_format = wait.total, _COUNTED if wait.total else _UNCOUNTED
            bar.update(wait.done - bar.n)
