"""The reading and progress display that commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jaxdebias.cli.groups import OtherLists
from jaxdebias.errors import JaxdebiasError, check_aligned
from jaxdebias.runtime.progress import waiting

if TYPE_CHECKING:
    from jaxdebias.evaluation.report import Output


def read_parallel(source: str, target: str, encoding: str) -> tuple[list[str], list[str]]:
    from jaxdebias.files.reading import label, read_text

    sources, targets = read_text(source, encoding), read_text(target, encoding)
    check_aligned((label(source), len(sources)), (label(target), len(targets)))
    return sources, targets


def read_systems(
    systems: list[str] | None, nbest: list[str] | None, other_lists: OtherLists, encoding: str
) -> dict[str, "Output"]:
    """The outputs and then the lists, by the names of their files. With neither, standard input."""
    from jaxdebias.files.reading import label, read_text

    paths, lists = systems or ([] if nbest else ["-"]), nbest or []
    if len({*paths, *lists}) < len(paths) + len(lists):
        raise JaxdebiasError("a system is named twice")
    if not lists:
        other_lists.refuse()
    outputs: dict[str, Output] = {label(path): read_text(path, encoding) for path in paths}
    for path in lists:
        outputs[label(path)] = other_lists.load(path, None, encoding)
    return outputs


def iter_parallel(source: str, target: str, encoding: str) -> list[Iterator[str]]:
    """`read_parallel` for files of any size. The counts are compared when both have been read."""
    from jaxdebias.files.reading import iter_text, label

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
