"""Translate a file or a pipe of any length, on one host or on several."""

import dataclasses
import hashlib
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import NoneType
from typing import Any

import jax

from jaxdebias.errors import JaxdebiasError
from jaxdebias.jobs import saved_lists, windows
from jaxdebias.jobs.hosts import from_every_host, to_first_host
from jaxdebias.jobs.journal import Journal, journal_path, open_journal, recorded_facts
from jaxdebias.jobs.results import Results
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.text.lines import Line, numbered_lines
from jaxdebias.text.reading import FilePath, iter_text
from jaxdebias.text.writing import Paths, is_stream
from jaxdebias.translate.decoding import Progress
from jaxdebias.translate.pipeline import Pipeline, Prepared


def recorded_settings(output: FilePath, preset: str | None) -> dict[str, Any]:
    """The keywords with which a stopped run began, where a release may change their defaults.

    Those of another preset are not taken over, so that the journal refuses to go on.
    """
    path = journal_path(output, jax.process_index())
    facts, *_ = from_every_host(partial(recorded_facts, path), dict)
    if not facts or facts.get("preset", "default") != (preset or "default"):
        return {}
    return {
        "method": facts["method"],
        **({} if "samples" in facts else {"beam_size": int(facts["beam_size"])}),
        **({"fast": "fast" in facts} if preset else {}),
        "protect": "protect" in facts,
    }


@dataclasses.dataclass(kw_only=True)
class FileJob:
    pipeline: Pipeline
    describe: Callable[[], Mapping[str, str]]
    """All that shapes the result but the input. It reads the weights, so it is not always asked."""
    source: FilePath
    prefixes: FilePath | None
    encoding: str
    model_files: Paths
    results: Results
    progress: Progress | None
    _total: int = 0

    def run(self, *, resume: bool) -> None:
        live = any(is_stream(path) for path in (self.source, self.prefixes) if path is not None)
        if resume and (live or is_stream(self.results.texts)):
            raise JaxdebiasError("--resume needs files for the input and the output, not pipes")
        if live and jax.process_count() > 1:
            raise JaxdebiasError("each host reads the input itself, so it must be a file")
        if live:
            self._check_files()
            size = self.pipeline.window_size
            self._write_at_once(windows.of_live_lines(self._lines(), size), ahead=0)
        else:
            self._run_on_file(resume)
        self.pipeline.notices.report()

    def _check_files(self) -> None:
        texts = self.results.texts
        journal = None if is_stream(texts) else journal_path(texts, jax.process_index())
        inputs = [("the input", self.source), ("--target-prefix", self.prefixes), *self.model_files]
        self.results.check(inputs, [("the output's journal", journal)])

    def _run_on_file(self, resume: bool) -> None:
        with ExitStack() as stack:
            journal: Journal | None = None

            def prepare() -> tuple[dict[str, str], int, int]:
                nonlocal journal
                self._check_files()
                facts, size = self._facts(), self.pipeline.window_size * jax.process_count()
                if is_stream(self.results.texts):
                    return facts, size, 0
                path = journal_path(self.results.texts, jax.process_index())
                journal = stack.enter_context(open_journal(path, facts, resume=resume))
                return facts, journal.settle("window", size), journal.done.lines

            (facts, size, done), *others = from_every_host(prepare, tuple[dict, int, int])
            for theirs, *_ in others:
                if differing := [
                    key for key in facts | theirs if facts.get(key) != theirs.get(key)
                ]:
                    raise JaxdebiasError(f"the hosts were given different jobs: see {differing[0]}")
            todo = windows.of_lines(itertools.islice(self._lines(), done, None), size)
            if journal is None:
                self._write_at_once(todo)
            else:
                self._write_through(journal, todo)

    def _write_at_once(self, todo: Iterable[list[Line]], ahead: int = 1) -> None:
        found: Iterable[NBest] = (self._search(*each, None) for each in self._prepared(todo, ahead))
        if self.pipeline.method.needs_all_lists:
            found = saved_lists.rank_together(found, self.pipeline.method)
        self._write(found)

    def _write_through(self, journal: Journal, todo: Iterable[list[Line]]) -> None:
        for window, mine in self._prepared(todo, ahead=1):
            journal.finish_window(window[0].number, self._search(window, mine, journal))
        passes = partial(windows.of_lists, journal.done)
        together = self.pipeline.method.needs_all_lists
        ranked = saved_lists.rank(passes, self.pipeline.method) if together else passes()
        # The other hosts wait for it, so that none reports a success that the first does not have.
        from_every_host(lambda: self._write(ranked, only_writer=True), NoneType)

    def _write(self, ranked: Iterable[NBest], *, only_writer: bool = False) -> None:
        if jax.process_index() == 0:
            self.results.write((nbest.top(self._keep) for nbest in ranked), only_writer=only_writer)
        else:
            for _ in ranked:  # Which is what makes this host do its share.
                pass

    def _prepared(
        self, todo: Iterable[list[Line]], ahead: int
    ) -> Iterator[tuple[list[Line], Future[Prepared]]]:
        """The hosts take a window's lines in turn. Windows `ahead` are tokenised meanwhile."""
        queued: deque[tuple[list[Line], Future[Prepared]]] = deque()
        with ThreadPoolExecutor(1) as pool:
            for window in todo:
                mine = window[jax.process_index() :: jax.process_count()]
                queued.append((window, pool.submit(self.pipeline.prepare, mine)))
                if len(queued) > ahead:
                    yield queued.popleft()
            yield from queued

    def _search(self, window: list[Line], mine: Future[Prepared], journal: Journal | None) -> NBest:
        """Only the first host gets the lists."""

        def report(done: int, total: int) -> None:
            if self.progress:
                lines = window[0].number + len(window) * done // total
                self.progress(lines, max(self._total, window[-1].number + 1))

        def my_share() -> list[Segment]:
            return list(self.pipeline.search_window(mine.result(), self._keep, report, journal))

        segments = itertools.chain(*to_first_host(my_share, list[Segment]))
        return NBest(sorted(segments, key=lambda segment: segment.id))

    @property
    def _keep(self) -> int:
        options = self.pipeline.options
        return 1 if self.results.lists is None else options.n_best or options.beam_size

    def _lines(self, *, quietly: bool = False) -> Iterator[Line]:
        prefixes = None if self.prefixes is None else iter_text(self.prefixes, self.encoding)
        lines = numbered_lines(iter_text(self.source, self.encoding), prefixes)
        return iter(self.pipeline.structured(lines, quietly=quietly))

    def _facts(self) -> dict[str, str]:
        """Reading the input through also finds its faults before any work is done."""
        hasher = hashlib.sha256()
        for line in self._lines(quietly=True):
            layout = f"{line.indent}\0{line.trailing}\0" if self.pipeline.protect else ""
            hasher.update(f"{line.text}\0{line.prefix}\0{layout}".encode())
            self._total = line.number + 1
        return {
            "the input": f"{self._total:,} lines with digest {hasher.hexdigest()[:16]}",
            "--nbest-out": "absent" if self.results.lists is None else "given",
            "the number of hosts": str(jax.process_count()),
            **self.describe(),
        }
