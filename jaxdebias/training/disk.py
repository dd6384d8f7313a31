"""Keep a corpus in temporary files, so that it may be larger than memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
from jaxtyping import Shaped
from numpy.typing import DTypeLike

from jaxdebias.errors import JaxdebiasError


class Disk(ExitStack):
    """Makes anonymous temporary files, so that even a killed process leaves none behind."""

    def __init__(self, near: Path) -> None:
        super().__init__()
        # They go beside the model, since the system's temporary folder is often held in memory.
        self._folder = next(path for path in (near, *near.absolute().parents) if path.is_dir())

    def file(self) -> IO[bytes]:
        try:
            return self.enter_context(tempfile.TemporaryFile(dir=self._folder))
        except OSError as error:
            raise JaxdebiasError(f"cannot write in {self._folder}: {error.strerror}") from error


def as_array(file: IO[bytes], dtype: DTypeLike) -> Shaped[np.ndarray, " item"]:
    file.flush()
    return np.memmap(file, dtype, "r+") if file.tell() else np.zeros(0, dtype)


class Lines:
    """A copy of some texts on disk, which can be read many times, by one reader at a time."""

    def __init__(self, texts: Iterable[str], disk: Disk) -> None:
        self._file, self._count = disk.file(), 0
        for text in texts:
            self._file.write(msgspec.json.encode(text) + b"\n")
            self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        self._file.seek(0)
        return map(msgspec.json.decode, self._file)
