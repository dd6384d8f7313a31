"""Translate a file or a pipe of any length, on one host or on several."""

import dataclasses
import hashlib
import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from types import NoneType
from typing import Any

import jax

from jaxdebias.documents.formats import Document, format_of
from jaxdebias.documents.languages import Languages
from jaxdebias.documents.pairs.files import Entry
from jaxdebias.errors import JaxdebiasError
from jaxdebias.files.reading import FilePath, iter_text, label
from jaxdebias.files.writing import check_writable, is_stream, remove_drafts
from jaxdebias.jobs import saved_lists, windows
from jaxdebias.jobs.hosts import from_every_host, to_first_host
from jaxdebias.jobs.journal import Journal, journal_path, open_journal, recorded_facts
from jaxdebias.jobs.results import Results
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.reviewing.findings import open_reviews
from jaxdebias.text.lines import Line, numbered_lines
from jaxdebias.translate.options import FileOptions
from jaxdebias.translate.part import Part
from jaxdebias.translate.pipeline import Pipeline
from jaxdebias.translate.signature import describe


def recorded_settings(options: FileOptions, output: FilePath) -> dict[str, Any]:
    """The values that a stopped run had, for those options that are left open now.

    So a job outlives a change of defaults. The values of another preset are not taken over, and
    the journal then refuses to go on.
    """
    if not options.resume:
        return {}
    path = journal_path(output, jax.process_index())
    facts, *_ = from_every_host(partial(recorded_facts, path), dict)
    if not facts or facts.get("preset", "default") != (options.preset or "default"):
        return {}
    recorded = {"method": facts["method"], "protect": "protect" in facts}
    recorded["format"] = facts.get("--format", "lines")
    if not (options.samples or "samples" in facts):
        recorded |= {"beam_size": int(facts["beam_size"]), "repair": "repair" in facts}
        recorded |= {"fast": "fast" in facts}
    return {name: value for name, value in recorded.items() if getattr(options, name) is None}


def with_document(
    source: FilePath, options: FileOptions, languages: Languages
) -> tuple[Document | None, FileOptions]:
    """Read the input, unless it is plain lines. The translations that it holds join the memory."""
    if (format := format_of(source, options.format)) == "lines":
        return None, options
    if options.protect is False:
        raise JaxdebiasError(
            f"{label(source)} is read as {format}, whose markup must be protected. Leave out "
            "--no-protect, or give --format lines"
        )
    document = Document(source, format, languages, options.encoding)
    memory = options.translation_memory
    if entries := [Entry(*record[:4]) for record in document.records if record.target]:
        from jaxdebias.translate.memory.memory import extended

        memory = extended(memory, entries)
    return document, dataclasses.replace(options, protect=True, translation_memory=memory)


@dataclasses.dataclass
class FileJob:
    pipeline: Pipeline[FileOptions]
    source: FilePath
    output: FilePath
    document: Document | None = None

    def __post_init__(self) -> None:
        self.options = self.pipeline.options
        self._results = Results(self.output, self.options.nbest_out, self.options.nbest_format)
        self._journal_path = journal_path(self.output, jax.process_index())
        self._total_lines = 0

    def run(self) -> None:
        inputs = (self.source, self.options.prefix_file)
        is_live = any(is_stream(path) for path in inputs if path is not None)
        if self.options.resume and (is_live or is_stream(self.output)):
            raise JaxdebiasError("--resume needs files for the input and the output, not pipes")
        if is_live and jax.process_count() > 1:
            raise JaxdebiasError("each host reads the input itself, so it must be a file")
        if is_live:
            self._check_files()
            size = self.pipeline.window_size
            self._write_at_once(windows.of_live_lines(self._lines(), size), ahead=0)
        else:
            self._run_on_file()
        self.pipeline.notices.report()

    def _check_files(self) -> None:
        inputs = [
            ("the input", self.source),
            ("--target-prefix", self.options.prefix_file),
            ("the glossary", getattr(self.options.glossary, "path", None)),
            *(("the translation memory", each) for each in self._memory_files),
            *self.pipeline.direction.checkpoint.files,
        ]
        journal = None if is_stream(self.output) else self._journal_path
        self._results.check(
            inputs, [("the output's journal", journal), ("the review", self.options.review)]
        )
        if self.options.review is not None:
            check_writable(self.options.review)

    @property
    def _memory_files(self) -> list[FilePath]:
        given = self.options.translation_memory
        listed = given if isinstance(given, tuple) else getattr(given, "files", ())
        return [each for each in listed if isinstance(each, str | os.PathLike)]

    def _run_on_file(self) -> None:
        with ExitStack() as stack:
            journal: Journal | None = None

            def begin() -> tuple[dict[str, str], int, int]:
                """This host's view: the job's facts, the size of a window, and the lines done."""
                nonlocal journal
                self._check_files()
                facts, size = self._facts(), self.pipeline.window_size * jax.process_count()
                if is_stream(self.output):
                    return facts, size, 0
                opened = open_journal(self._journal_path, facts, resume=self.options.resume)
                journal = stack.enter_context(opened)
                if jax.process_index() == 0:  # With the journal's lock, no other run is writing.
                    remove_drafts(self.output, self.options.nbest_out, self.options.review)
                return facts, journal.settle("window", size), journal.done.lines

            (facts, size, done), *others = from_every_host(begin, tuple[dict, int, int])
            for theirs, *_ in others:
                if differing := [k for k in facts | theirs if facts.get(k) != theirs.get(k)]:
                    raise JaxdebiasError(f"the hosts were given different jobs: see {differing[0]}")
            todo = windows.of_lines(itertools.islice(self._lines(), done, None), size)
            if journal is None:
                self._write_at_once(todo, ahead=1)
            else:
                self._write_through(journal, todo)

    def _write_at_once(self, todo: Iterable[list[Line]], ahead: int) -> None:
        found: Iterable[NBest] = (self._search(*each, None) for each in self._prepared(todo, ahead))
        if self.pipeline.method.needs_all_lists:
            found = saved_lists.rank_together(found, self.pipeline.method)
        self._write(found)

    def _write_through(self, journal: Journal, todo: Iterable[list[Line]]) -> None:
        for window, mine in self._prepared(todo, ahead=1):
            journal.finish_window(window[0].number, self._search(window, mine, journal))
        method, passes = self.pipeline.method, partial(windows.of_lists, journal.done)
        ranked = saved_lists.rank(passes, method) if method.needs_all_lists else passes()
        # The other hosts wait for it, so that none reports a success that the first does not have.
        from_every_host(lambda: self._write(ranked), NoneType)

    def _write(self, ranked: Iterable[NBest]) -> None:
        if jax.process_index() == 0:
            kept = self.options.kept or self.options.beam_size
            with ExitStack() as stack:
                shortened = (nbest.top(kept) for nbest in self._reviewed(ranked, stack))
                self._results.write(shortened, self.document)
        else:
            deque(ranked, maxlen=0)  # The lists are lazy, so this is what does this host's share.

    def _reviewed(self, ranked: Iterable[NBest], stack: ExitStack) -> Iterator[NBest]:
        """Pass the lists on, and write their review if one was asked for."""
        path, reviewer = self.options.review, self.pipeline.reviewer
        lines = [text.line for text in self.document.texts] if self.document else None
        write = stack.enter_context(open_reviews(path, lines)) if path else None
        for nbest in ranked:
            yield nbest
            if write and reviewer:
                write(reviewer.of_lists(nbest))

    def _prepared(
        self, todo: Iterable[list[Line]], ahead: int
    ) -> Iterator[tuple[list[Line], Future[list[Part]]]]:
        """Yield each window with this host's share of it. Those `ahead` are prepared meanwhile."""
        queued: deque[tuple[list[Line], Future[list[Part]]]] = deque()
        with ThreadPoolExecutor(1) as pool:
            for window in todo:
                mine = window[jax.process_index() :: jax.process_count()]
                queued.append((window, pool.submit(self.pipeline.parts, mine)))
                if len(queued) > ahead:
                    yield queued.popleft()
            yield from queued

    def _search(
        self, window: list[Line], mine: Future[list[Part]], journal: Journal | None
    ) -> NBest:
        """The lists of a whole window on the first host, and none on the others."""
        progress = self.pipeline.progress_in(window, self._total_lines)
        shares = to_first_host(
            lambda: list(self.pipeline.lists(mine.result(), progress, journal)), list[Segment]
        )
        return NBest(sorted(itertools.chain(*shares), key=lambda segment: segment.id))

    def _lines(self, *, quietly: bool = False) -> Iterable[Line]:
        path, encoding = self.options.prefix_file, self.options.encoding
        prefixes = None if path is None else iter_text(path, encoding)
        if self.document is None:
            return self.pipeline.lines(iter_text(self.source, encoding), prefixes, quietly=quietly)
        texts, options = self.document.texts, self.options
        given = prefixes or options.target_prefix, options.required, options.forbidden
        lines = numbered_lines([each.text for each in texts], *given)
        return (
            line._replace(file_line=text.line, context=text.context, plural=text.plural)
            for line, text in zip(lines, texts, strict=True)
        )

    def _facts(self) -> dict[str, str]:
        """All that tells this job from another. Reading the input finds its faults early, too."""
        hasher, preset = hashlib.sha256(), self.options.preset
        for line in self._lines(quietly=True):
            layout = f"{line.indent}\0{line.trailing}\0" if self.pipeline.protects else ""
            hasher.update(f"{line.text}\0{line.prefix}\0{layout}".encode())
            if self.document:
                hasher.update(f"{line.context}\0{line.plural}\0".encode())
            self._total_lines = line.number + 1
        return {
            "the input": f"{self._total_lines:,} lines with digest {hasher.hexdigest()[:16]}",
            "--nbest-out": "absent" if self.options.nbest_out is None else "given",
            "the number of hosts": str(jax.process_count()),
            "the model": self.pipeline.direction.checkpoint.identity(),
            **({"preset": preset} if preset and preset != "default" else {}),
            **({"--format": self.document.format} if self.document else {}),
            **describe(self.pipeline),
        }
