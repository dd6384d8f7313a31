"""Read n-best lists on a second core while JAX is imported, which takes as long as 200 MB do."""

import os
import pickle
import signal
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

import msgspec

from jaxdebias.lists.records import Segment


def read_ahead(segments: Iterable[Segment]) -> Iterable[Segment]:
    """Start on `segments` now, in a child process. Its errors are raised as they are reached."""
    if "jax" in sys.modules or sys.platform != "linux":  # Its threads would not survive a fork.
        return segments
    file = tempfile.TemporaryFile()  # noqa: SIM115
    if (child := os.fork()) == 0:
        try:
            _dump(segments, file)
            os._exit(0)
        finally:
            os._exit(1)

    def collect() -> Iterator[Segment]:
        status = os.waitpid(child, 0)[1]
        stop_child.detach()
        if status:
            raise OSError("cannot keep the lists in a temporary file. Is TMPDIR full?")
        with file:
            file.seek(0)
            while isinstance(item := pickle.load(file), bytes):
                yield msgspec.msgpack.decode(item, type=Segment)
        if item is not None:
            raise item

    collected = collect()
    stop_child = weakref.finalize(collected, os.kill, child, signal.SIGKILL)
    return collected


def _dump(segments: Iterable[Segment], file: IO[bytes]) -> None:
    try:
        for segment in segments:
            pickle.dump(msgspec.msgpack.encode(segment), file)
        pickle.dump(None, file)
    except ValueError as error:  # As `JaxdebiasError` is.
        pickle.dump(error, file)
    file.flush()
