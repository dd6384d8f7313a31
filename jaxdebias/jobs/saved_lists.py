"""Read and rank n-best lists a window at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from msgspec.structs import replace

from jaxdebias.errors import check_aligned
from jaxdebias.files.reading import FilePath, iter_text, label
from jaxdebias.jobs import windows
from jaxdebias.jobs.spool import temporary_spool
from jaxdebias.lists import reranking
from jaxdebias.lists.fit import LinearFit
from jaxdebias.lists.formats.detection import Records
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.scoring.method import Method

Passes: TypeAlias = Callable[[], Iterable[NBest]]
"""Each call starts another pass over the same lists."""


@contextmanager
def open_lists(
    records: Records,
    source: FilePath | None,
    *,
    encoding: str,
    join_subwords: bool,
    winners_by: Method | None = None,
) -> Iterator[Passes]:
    """Open a file's lists for passes in order of id. It is read first, as any id may come last.

    With `winners_by`, the caller wants only that method's winners, and the rest may be left out.
    """
    as_they_stand = not (records.fragmentary or source or join_subwords)
    if winners_by and as_they_stand and not winners_by.needs_all_lists:
        # Storing every list and reading it back would take longer than ranking it.
        found = windows.of_lists(records.unsorted)
        winners = (reranking.rerank(nbest, winners_by, None, keep=1) for nbest in found)
        records = records._replace(unsorted=itertools.chain.from_iterable(winners))
    holders = () if source is None else _held_lines(source, encoding)
    with temporary_spool(records.unsorted) as lists, temporary_spool(holders) as sources:
        if source is not None:
            check_aligned(
                (f"{records.origin}, by its ids,", lists.lines), (label(source), sources.lines)
            )

        def one_pass() -> Iterator[NBest]:
            given = (holder.source or "" for holder in sources)
            for nbest in windows.of_lists(records.assemble(lists)):
                if source is not None:
                    count = nbest[-1].id - nbest[0].id + 1
                    nbest = nbest.with_sources(list(itertools.islice(given, count)))
                yield nbest.join_subwords() if join_subwords else nbest

        yield one_pass


@contextmanager
def open_pairs(source: FilePath, target: FilePath, *, encoding: str) -> Iterator[Passes]:
    """Open parallel text as lists of one hypothesis each, which is yet to be scored."""
    with (
        temporary_spool(_held_lines(source, encoding)) as sources,
        temporary_spool(_held_lines(target, encoding)) as targets,
    ):
        check_aligned((label(source), sources.lines), (label(target), targets.lines))
        yield lambda: windows.of_lists(
            replace(left, hypotheses=(Hypothesis(right.source or "", 0.0, 1),))
            for left, right in zip(sources, targets, strict=True)
        )


def _held_lines(path: FilePath, encoding: str) -> Iterator[Segment]:
    texts = enumerate(iter_text(path, encoding))
    return (Segment(id=line, source=text, hypotheses=()) for line, text in texts)


def rank(passes: Passes, method: Method, fit: LinearFit | None = None) -> Iterator[NBest]:
    """Rank each window. C-HSR is first fitted to them all, in bounded memory if it is linear."""
    if method.needs_all_lists and fit is None:
        if not method.can_be_fitted:
            yield NBest(itertools.chain(*passes())).rescore(method)
            return
        if any(segment.can_be_ranked for nbest in passes() for segment in nbest):
            fit = reranking.fit_corpus(passes(), method)
    for nbest in passes():
        yield nbest.rescore(method, fit=fit)


def rank_together(found: Iterable[NBest], method: Method) -> Iterator[NBest]:
    """Rank lists that can be read only once, by keeping them on disk for the second pass."""
    with temporary_spool(itertools.chain.from_iterable(found)) as spool:
        yield from rank(lambda: windows.of_lists(spool), method)
