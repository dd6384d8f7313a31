"""Write a file whole or not at all."""

import os
import shutil
import stat
import sys
import uuid
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TypeAlias

from xopen import xopen

from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import FilePath

Paths: TypeAlias = Iterable[tuple[str, FilePath | None]]


def is_stream(path: FilePath) -> bool:
    """Whether a path is a pipe, terminal or device, which cannot be read twice or replaced."""
    if path == "-" or os.fspath(path).startswith(("/dev/std", "/dev/fd/")):
        return True
    return Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir())


def check_no_overwrite(inputs: Paths, outputs: Paths) -> None:
    """Refuse an output that is also an input or another output, under whatever name or link.

    Each file is a pair of its role, such as its flag, and its path.
    """
    taken = {_identity(path, 0): (role, path) for role, path in inputs if path is not None}
    for role, path in outputs:
        if path is not None and (identity := _identity(path, 1)) is not None:
            if identity in taken:
                raise JaxdebiasError(
                    f"{role} ({os.fspath(path)}) and {taken[identity][0]} "
                    f"({os.fspath(taken[identity][1])}) are the same file, and would overwrite it. "
                    "They must go to different places"
                )
            taken[identity] = role, path


def _identity(path: FilePath, standard_stream: int) -> Hashable:
    """A value that is the same for all names of one file. It is None for a device."""
    try:
        status = os.fstat(standard_stream) if path == "-" else Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    if stat.S_ISREG(status.st_mode):
        return status.st_dev, status.st_ino
    return (standard_stream, "-") if path == "-" else None


def check_writable(path: FilePath) -> None:
    if not is_stream(path):
        _new_draft(path).unlink()


class Output:
    """A stream whose errors name its file, since several may be open at once."""

    def __init__(self, stream: IO[bytes], path: FilePath) -> None:
        self._stream, self._path = stream, path

    def write(self, data: bytes) -> None:
        with _naming(self._path):
            self._stream.write(data)

    def flush(self) -> None:
        with _naming(self._path):
            self._stream.flush()


@contextmanager
def open_output(path: FilePath) -> Iterator[Output]:
    """A stream, compressed as the name suggests, that replaces `path` only if all goes well."""
    with _naming(path):
        if is_stream(path):
            with nullcontext(sys.stdout.buffer) if path == "-" else Path(path).open("ab") as stream:
                yield Output(stream, path)
                stream.flush()
            return
        target, draft = Path(path).resolve(), _new_draft(path)
        try:
            with xopen(draft, "wb", threads=0) as file:
                yield Output(file, path)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())  # Or a power cut could leave the new name on no data.
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    """Add the file's name to any `OSError` that lacks one."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = "standard output" if path == "-" else os.fspath(path)
        raise


def remove_drafts(*paths: FilePath | None) -> None:
    """Delete the temporary files that killed runs left for these outputs.

    No other run may be writing the same outputs.
    """
    for target in (Path(path).resolve() for path in paths if path and not is_stream(path)):
        for draft in target.parent.glob(f"{_draft_prefix(target)}*"):
            draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    return f".unfinished-{uuid.uuid5(uuid.NAMESPACE_URL, target.as_uri()).hex[:8]}"


def _new_draft(path: FilePath) -> Path:
    if Path(path).is_dir():
        raise JaxdebiasError(f"cannot write {os.fspath(path)}: it is a folder")
    target = Path(path).resolve()
    draft = target.with_name(f"{_draft_prefix(target)}-{uuid.uuid4().hex[:8]}{Path(path).suffix}")
    try:
        draft.touch()
    except OSError as error:
        raise JaxdebiasError(f"cannot write {os.fspath(path)}: {error.strerror}") from error
    return draft
