"""Take lines through the four stages: prepare, search, restore and rank."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import jax

from jaxdebias.errors import JaxdebiasError
from jaxdebias.jobs import migrations, saved_lists
from jaxdebias.jobs.journal import Journal
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment, line_order
from jaxdebias.search.planning import window_size
from jaxdebias.text.documents.languages import Languages
from jaxdebias.text.glossary import Glossary
from jaxdebias.text.lines import Line, numbered_lines
from jaxdebias.text.markup.keep import compile_patterns
from jaxdebias.translate.acronyms import with_acronyms
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.finish import finish
from jaxdebias.translate.forced_scoring import Scorer
from jaxdebias.translate.helpers import Helpers
from jaxdebias.translate.notices import Inspector, summary_for
from jaxdebias.translate.options import Options, Progress
from jaxdebias.translate.prepare import Part, Preparer
from jaxdebias.translate.rank import Ranker, features_of
from jaxdebias.translate.repair.repairer import Repairer
from jaxdebias.translate.restore import Restorer
from jaxdebias.translate.search import FoundList, Searcher
from jaxdebias.translate.terminology.required import with_required
from jaxdebias.translate.translation import Translation, assemble

if TYPE_CHECKING:
    from jaxdebias.translate.memory.recall import Recaller


class Pipeline:
    """The stages, set up for one model, one pair of languages and one set of options."""

    def __init__(
        self, direction: Direction, options: Options, helpers: Helpers, asked: Languages
    ) -> None:
        self.direction, self.options, self.method = direction, options, options.checked_method
        self.protects = direction.framing.translates if options.protect is None else options.protect
        if options.keep and not self.protects:
            raise JaxdebiasError("keep has no effect while protect is off. Give protect=True")
        self.notices = summary_for(options)
        self.inspect = Inspector(direction.tokenizer, self.protects)
        wanted = features_of(self.method) - {term.name for term in options.terms}
        self.metric = None if options.metric is None else helpers.metric(options.metric)
        if self.metric is not None and self.method.awaits_metric:
            self.metric.pairwise("", [], [])  # One that cannot serve says so before any search.
            self.method = self.method.with_utility(self.metric)

        languages = direction.source_language, direction.target_language
        self.glossary = Glossary.of(options.glossary, *languages) if options.glossary else None
        keep = compile_patterns(options.keep or ())
        self.reviewer = (
            helpers.reviewer(self.metric, languages, keep, self.glossary)
            if options.review
            else None
        )
        self.prepare = Preparer(
            direction,
            split=options.split,
            protect=self.protects,
            glossary=self.glossary,
            keep=keep,
        )
        self.recall = _recaller(direction, options, self.protects, asked)
        self.repairs = bool(options.repair) and direction.framing.translates
        self.search = Searcher(direction, options, repairs=self.repairs)
        self._find: Callable[[Sequence[Part]], Iterator[dict[int, FoundList]]] = (
            Repairer(direction, self.search) if self.repairs else self.search
        )
        self.restore = Restorer(direction, protects=self.protects)
        self.rank = Ranker(
            self.method, options.kept, helpers.features(wanted, self.metric), options.scored
        )

    @property
    def window_size(self) -> int:
        """The number of lines that keeps the devices busy."""
        return window_size(self.search.engine.capacity, self.options)

    def lines(
        self,
        texts: str | Iterable[str],
        prefixes: Iterable[str] | None = None,
        *,
        quietly: bool = False,
        keeps_line_ends: bool = True,
    ) -> Iterable[Line]:
        """Check and number the texts, and give each its prefix and its phrases."""
        options = self.options
        lines = numbered_lines(
            texts,
            prefixes or options.target_prefix,
            options.required,
            options.forbidden,
            keeps_line_ends=keeps_line_ends,
        )
        return self.prepare.structured(lines, quietly=quietly)

    def parts(self, lines: Iterable[Line]) -> list[Part]:
        parts = self.prepare(lines)
        return self.recall(parts) if self.recall else parts

    def run(self, texts: str | Iterable[str]) -> tuple[list[Part], NBest]:
        """Take texts that are all in memory through the stages."""
        parts = self.parts(self.lines(texts))
        nbest = self.lists(parts, self.options.progress, is_corpus=True)
        return parts, nbest

    def stream(self, windows: Iterable[list[Line]]) -> Iterator[Translation]:
        """Translate one window of lines at a time."""
        prepared = ((self.parts(lines), self.progress_in(lines)) for lines in windows)
        found = ((parts, self.lists(parts, progress)) for parts, progress in prepared)
        if self.method.needs_all_lists:
            ranked = saved_lists.rank_together((nbest for _, nbest in found), self.method)
            found = (([], nbest) for nbest in ranked)
        for parts, nbest in found:
            yield from self.translations(parts, nbest)
        self.notices.report()

    def progress_in(self, window: Sequence[Line], total: int = 0) -> Progress | None:
        """Report the sentences of one window as a share of all lines, or of those read so far."""
        report, first, size = self.options.progress, window[0].number, len(window)
        if report is None:
            return None
        return lambda done, of: report(first + size * done // of, max(total, first + size))

    def lists(
        self,
        parts: list[Part],
        progress: Progress | None = None,
        journal: Journal | None = None,
        *,
        is_corpus: bool = False,
    ) -> NBest:
        """The ranked list of each part.

        Lists that a `journal` holds are taken from it, and the others are added to it. A method
        that needs all lists is applied only if these parts are the whole corpus.
        """
        with jax.default_device(self.direction.device):
            parts = with_acronyms(parts, self.direction, self.prepare, self.search)
            parts = with_required(parts, self.direction, self.prepare, self.search)
            found = journal.found if journal else ()
            saved = migrations.found_lists(found, self.method, self.rank.saved)
            done = {line_order(segment): segment for segment in saved}
            sentences = [part for part in parts if part.tokens]
            todo = [part for part in sentences if line_order(part.segment) not in done]
            finished = len(sentences) - len(todo)
            for ranked in self._ranked(todo):
                done.update(zip(map(line_order, ranked), ranked, strict=True))
                if journal:
                    journal.add_found(ranked)
                if progress:
                    progress(finished := finished + len(ranked), len(sentences))
            segments = [done.get(line_order(part.segment), part.segment) for part in parts]
            ranked = list(self.rank.finish(segments)) if is_corpus else segments
        nbest = NBest(self.inspect(parts, ranked))
        for part, segment in zip(parts, nbest, strict=True):
            self.notices.add(part.line.place - 1, segment.notices_of_winner)
        self.notices.report(is_final=is_corpus)
        return nbest

    def translations(self, parts: Sequence[Part], nbest: NBest) -> list[Translation]:
        """Join the winners of each line's parts. Only `details` needs the parts themselves."""
        n_best, details = self.options.n_best or 1, {}
        if self.options.details:
            details = Scorer(self.direction, self.search.attention).explain(parts, nbest)
        results = [assemble(line, n_best, details.get(line[0].id, ())) for line in nbest.lines()]
        if self.reviewer:
            reviews = zip(results, self.reviewer.of_lists(nbest), strict=True)
            return [dataclasses.replace(result, review=review) for result, review in reviews]
        return results

    def _ranked(self, parts: Sequence[Part]) -> Iterator[list[Segment]]:
        """Each group of lists is restored and ranked while the devices go on with the others."""
        parts = self.recall.with_examples(parts) if self.recall else parts
        for group in self._find(parts):
            own = [parts[index] for index in group]
            yield finish(own, list(group.values()), self.restore, self.rank)


def _recaller(
    direction: Direction, options: Options, protects: bool, asked: Languages
) -> "Recaller | None":
    """The readers of a memory are imported only by a call that has one."""
    if options.translation_memory is None:
        return None
    from jaxdebias.text.memory.memory import prepared
    from jaxdebias.translate.memory.recall import Recaller

    memory = prepared(
        options.translation_memory, asked, getattr(options, "table_encoding", "utf-8")
    )
    return Recaller(memory, direction, split=options.split, protect=protects)
