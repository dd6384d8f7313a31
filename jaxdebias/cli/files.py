"""The reading and progress display that commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jaxdebias.errors import check_aligned
from jaxdebias.runtime.progress import waiting


def read_parallel(source: str, target: str, encoding: str) -> tuple[list[str], list[str]]:
    from jaxdebias.text.reading import label, read_text

    sources, targets = read_text(source, encoding), read_text(target, encoding)
    check_aligned((label(source), len(sources)), (label(target), len(targets)))
    return sources, targets


def iter_parallel(source: str, target: str, encoding: str) -> list[Iterator[str]]:
    """`read_parallel` for files of any size. The counts are compared when both have been read."""
    from jaxdebias.text.reading import iter_text, label

    counts: list[tuple[str, int]] = []

    def counted(path: str) -> Iterator[str]:
        count = 0
        for line in iter_text(path, encoding):
            count += 1
            yield line
        counts.append((label(path), count))
        check_aligned(*counts)

    return [counted(source), counted(target)]


@contextmanager
def progress_bar(
    description: str, output: str | None = None
) -> Iterator[Callable[[int, int], None]]:
    """Show a command's progress, unless its results go to the same terminal."""
    if output == "-" and sys.stdout.isatty():
        yield lambda done, total: None
    else:
        with waiting(description) as wait:
            yield wait.report
