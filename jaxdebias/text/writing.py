"""Write a file whole or not at all."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from xopen import xopen

from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.reading import FilePath


def is_stream(path: FilePath) -> bool:
    """A pipe, terminal or device, which can be neither read twice nor replaced."""
    if path == "-" or os.fspath(path).startswith(("/dev/std", "/dev/fd/")):
        return True
    return Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())


def check_writable(path: FilePath) -> None:
    if not is_stream(path):
        _new_draft(path, only_writer=False).unlink()


@contextmanager
def open_output(path: FilePath, *, only_writer: bool = False) -> Iterator[IO[bytes]]:
    """A stream, compressed as the name suggests, that replaces `path` only if all goes well.

    The `only_writer` of a path reuses the draft that a killed run left.
    """
    if is_stream(path):
        with nullcontext(sys.stdout.buffer) if path == "-" else Path(path).open("ab") as stream:
            yield stream
            stream.flush()
        return
    target, draft = Path(path).resolve(), _new_draft(path, only_writer)
    try:
        with xopen(draft, "wb", threads=0) as file:
            yield file
        with draft.open("rb+") as written:
            os.fsync(written.fileno())  # Or a power cut could leave the new name on no data.
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _new_draft(path: FilePath, only_writer: bool) -> Path:
    if Path(path).is_dir():
        raise JaxdebiasError(f"cannot write {os.fspath(path)}: it is a folder")
    target = Path(path).resolve()
    tag = uuid.uuid5(uuid.NAMESPACE_URL, target.as_uri()) if only_writer else uuid.uuid4()
    draft = target.with_name(f".unfinished-{tag.hex[:8]}{Path(path).suffix}")
    try:
        draft.touch()
    except OSError as error:
        raise JaxdebiasError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
    return draft
