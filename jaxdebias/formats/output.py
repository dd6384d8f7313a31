"""Write a file whole or not at all."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from jaxdebias.errors import JaxdebiasError
from jaxdebias.formats.text import FilePath


@contextmanager
def open_output(path: FilePath) -> Iterator[IO[bytes]]:
    """A stream, compressed as the name suggests, that replaces `path` only if all goes well."""
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if Path(path).is_dir():
        raise JaxdebiasError(f"cannot write {os.fspath(path)}: it is a folder")
    is_stream = os.fspath(path).startswith(("/dev/std", "/dev/fd/"))
    if is_stream or (Path(path).exists() and not Path(path).is_file()):  # Cannot be replaced.
        with Path(path).open("ab") as stream:
            yield stream
        return

    target = Path(path).resolve()
    draft = target.with_name(f".unfinished-{uuid.uuid4().hex[:8]}{Path(path).suffix}")
    try:
        draft.touch()
    except OSError as error:
        raise JaxdebiasError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
    try:
        with xopen(draft, "wb", threads=0) as file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
