"""The reading and progress display that commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jaxdebias.errors import check_aligned
from jaxdebias.lists.formats.conventions import Conventions
from jaxdebias.runtime.progress import waiting

if TYPE_CHECKING:
    from jaxdebias.lists.nbest import NBest


def load_lists(
    path: str, source: str | None, encoding: str, conventions: Conventions, join_subwords: bool
) -> "NBest":
    from jaxdebias.lists.nbest import NBest
    from jaxdebias.runtime.caches import keep_compiled_programs
    from jaxdebias.text.reading import read_text

    keep_compiled_programs()
    nbest = NBest.load(path, encoding=encoding, **conventions._asdict())
    if source is not None:
        nbest = nbest.with_sources(read_text(source, encoding))
    return nbest.join_subwords() if join_subwords else nbest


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
