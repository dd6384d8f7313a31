"""The command as a process: its signals, and how it ends."""

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress

from jaxdebias.cli import main

_BY_SIGNAL = 128
_CLOSED_PIPE = 141


def run() -> None:
    # Imports make many objects and little garbage. Collecting less often saves a tenth of a short
    # run, and so does sparing the last collection, at exit, the objects that are still alive.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # JAX leaves a quarter of a GPU to other libraries, and the command has none.
    if "XLA_CLIENT_MEM_FRACTION" not in os.environ:
        os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.92")
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    try:
        main()
    except SystemExit as ending:
        status = _CLOSED_PIPE if isinstance(ending.__context__, BrokenPipeError) else ending.code
        if not status or not isinstance(status, int):
            raise
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        # Files are closed by now. A normal exit would wait for busy devices and for lost hosts.
        os._exit(status)


def _stop(number: int, frame: object) -> None:
    """Exit by an exception, so that drafts are removed and the journal is closed on the way."""
    raise SystemExit(_BY_SIGNAL + number)


if __name__ == "__main__":
    run()
