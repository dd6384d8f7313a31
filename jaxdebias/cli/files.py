"""The reading, writing and progress display that commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jaxdebias.errors import JaxdebiasError

if TYPE_CHECKING:
    from jaxdebias.nbest import NBest


def load_lists(
    path: str, source: str | None, *, encoding: str, normalized_costs: bool, join_subwords: bool
) -> "NBest":
    from jaxdebias.caches import keep_compiled_programs
    from jaxdebias.formats.text import read_text
    from jaxdebias.nbest import NBest

    keep_compiled_programs()
    nbest = NBest.load(path, encoding=encoding, normalized_costs=normalized_costs)
    if source is not None:
        nbest = nbest.with_sources(read_text(source, encoding))
    return nbest.join_subwords() if join_subwords else nbest


def read_parallel(source: str, target: str, encoding: str) -> tuple[list[str], list[str]]:
    from jaxdebias.formats.text import read_text

    sources, targets = read_text(source, encoding), read_text(target, encoding)
    if len(sources) != len(targets):
        raise JaxdebiasError(
            f"{source} has {len(sources):,} lines, but {target} has {len(targets):,}"
        )
    return sources, targets


@contextmanager
def results(
    output: str, nbest_out: str | None, nbest_format: str | None
) -> Iterator[Callable[["NBest"], None]]:
    """A function that writes the best texts and the lists. A bad path fails before the work."""
    from jaxdebias.formats.nbest_files import writer_for
    from jaxdebias.formats.output import open_output
    from jaxdebias.formats.text import one_line

    if nbest_out is None and nbest_format is not None:
        raise JaxdebiasError("--nbest-format has no effect without --nbest-out")
    if nbest_out is not None and Path(nbest_out).resolve() == Path(output).resolve():
        raise JaxdebiasError("the output and --nbest-out must go to different places")
    write_lists = writer_for(nbest_format or "native")
    with ExitStack() as stack:
        texts = stack.enter_context(open_output(output))
        lists = None if nbest_out is None else stack.enter_context(open_output(nbest_out))

        def write(nbest: "NBest") -> None:
            if lists is not None:
                write_lists(nbest, lists)
            texts.writelines(f"{one_line(text)}\n".encode() for text in nbest.best_texts())

        yield write


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Shown only on a terminal, so that logs stay clean."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        disable=not sys.stderr.isatty(),
        redirect_stdout=False,
        transient=True,
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
