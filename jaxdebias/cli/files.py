"""The reading, the check of an output and the progress display that commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from jaxdebias.cli.groups import OtherLists
from jaxdebias.errors import JaxdebiasError, check_aligned
from jaxdebias.files.reading import iter_text, label, read_text
from jaxdebias.files.writing import Paths, check_no_overwrite, check_writable
from jaxdebias.runtime.progress import waiting


def check_output(output: str, inputs: Paths, models: Iterable[str | None]) -> None:
    """Refuse an output that cannot be written, or is an input or one of a model's files."""
    from jaxdebias.hub import model_files

    files = [file for name in models if name for file in model_files(name)]
    check_no_overwrite([*inputs, *files], [("the output", output)])
    check_writable(output)


def read_all(paths: Iterable[str] | None, encoding: str) -> list[list[str]]:
    return [read_text(path, encoding) for path in paths or ()]


def read_parallel(source: str, target: str, encoding: str) -> list[list[str]]:
    return [list(lines) for lines in iter_parallel(source, target, encoding)]


def iter_parallel(source: str, target: str, encoding: str) -> list[Iterator[str]]:
    """Read two files lazily. Their line counts are compared once both have been read."""
    counts: list[tuple[str, int]] = []

    def counted(path: str) -> Iterator[str]:
        count = 0
        for line in iter_text(path, encoding):
            count += 1
            yield line
        counts.append((label(path), count))
        check_aligned(*counts)

    return [counted(source), counted(target)]


def read_systems(
    systems: list[str] | None, nbest: list[str] | None, other_lists: OtherLists, encoding: str
) -> dict[str, Any]:
    """Read the outputs and then the n-best lists, by file name. With neither, read stdin."""
    paths, lists = systems or ([] if nbest else ["-"]), nbest or []
    if len({*paths, *lists}) < len(paths) + len(lists):
        raise JaxdebiasError("a system is named twice")
    if not lists:
        other_lists.refuse()
    outputs = {label(path): read_text(path, encoding) for path in paths}
    return outputs | {label(path): other_lists.load(path, None, encoding) for path in lists}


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
