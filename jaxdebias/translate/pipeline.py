"""Take lines through the steps of a translation. `Pipeline._list_steps` gives them in order."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

import jax

from jaxdebias.documents.languages import Languages
from jaxdebias.errors import JaxdebiasError
from jaxdebias.jobs import migrations, saved_lists
from jaxdebias.jobs.journal import Journal
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment, line_order
from jaxdebias.markup.keep import compile_patterns
from jaxdebias.search.planning import window_size
from jaxdebias.text.lines import Line, numbered_lines
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.scorer import Scorer
from jaxdebias.translate.glossary.aid import GlossaryAid
from jaxdebias.translate.glossary.entries import Glossary
from jaxdebias.translate.glossary.required import with_required
from jaxdebias.translate.helpers import Helpers
from jaxdebias.translate.options import Options, Progress
from jaxdebias.translate.part import Part
from jaxdebias.translate.repair.repairer import Repairer
from jaxdebias.translate.steps.acronyms import with_acronyms
from jaxdebias.translate.steps.contest import Contest
from jaxdebias.translate.steps.finish import finish
from jaxdebias.translate.steps.notices import Inspector, summary_for, with_missing_phrases
from jaxdebias.translate.steps.prepare import Preparer
from jaxdebias.translate.steps.protect import ProtectingPreparer
from jaxdebias.translate.steps.rank import Ranker, features_of
from jaxdebias.translate.steps.restore import ProtectingRestorer, Restorer
from jaxdebias.translate.steps.search import Searcher
from jaxdebias.translate.steps.step import Change, Step, for_each_group, through
from jaxdebias.translate.steps.verbatim import VerbatimRestorer
from jaxdebias.translate.translation import Translation, assemble

if TYPE_CHECKING:
    from jaxdebias.translate.memory.memory import TranslationMemory

_Options = TypeVar("_Options", bound=Options)
_Step = TypeVar("_Step")
_PROTECTED, _VERBATIM = (ProtectingPreparer, ProtectingRestorer), (Preparer, VerbatimRestorer)
"""The two steps on either side of the search, with `protect` and without it."""


class Pipeline(Generic[_Options]):
    """The steps, set up for one model, one pair of languages and one set of options.

    `options` must be the result of `Options.completed`. `asked` has the languages as the user
    wrote them, with their regions.
    """

    def __init__(
        self, direction: Direction, options: _Options, helpers: Helpers, asked: Languages
    ) -> None:
        self.direction, self.options, self.method = direction, options, options.checked_method
        self.protects = direction.framing.translates if options.protect is None else options.protect
        if options.keep and not self.protects:
            raise JaxdebiasError("keep has no effect while protect is off. Give protect=True")
        self.notices = summary_for(options, self.method)
        wanted = features_of(self.method) - {term.name for term in options.terms}
        self.metric = None if options.metric is None else helpers.metric(options.metric)
        if self.metric is not None and self.method.awaits_metric:
            self.metric.pairwise("", [], [])  # Fail early if it cannot be an MBR utility.
            self.method = self.method.with_utility(self.metric)

        languages = direction.source_language, direction.target_language
        self.glossary = (
            Glossary.of(options.glossary, *languages, asked) if options.glossary else None
        )
        keep = compile_patterns(options.keep or ())
        self.reviewer = (
            helpers.reviewer(self.metric, languages, keep, self.glossary)
            if options.review
            else None
        )
        preparer, restorer = _PROTECTED if self.protects else _VERBATIM
        self.prepare = preparer(direction, split=options.split, glossary=self.glossary, keep=keep)
        self.restore: Restorer = restorer(direction)
        self.memory = _memory_of(options, asked)
        self.repairs = bool(options.repair) and direction.framing.translates
        self.search = Searcher(direction, options, repairs=self.repairs)
        self.rank = Ranker(
            self.method, options.kept, helpers.features(wanted, self.metric), options.scored
        )
        self._list_steps()

    def _list_steps(self) -> None:
        """Every step takes parts and gives parts. A step that this call does not need is None."""
        direction, options, prepare = self.direction, self.options, self.prepare
        search, inspect = self.search, Inspector(direction)
        repair = Repairer(direction, search) if self.repairs else None
        glossary = GlossaryAid(self.glossary, direction, prepare) if self.glossary else None
        exact = fuzzy = None
        if self.memory is not None:
            from jaxdebias.translate.memory.exact import ExactMatches
            from jaxdebias.translate.memory.fuzzy import FuzzyMatchAid

            exact = ExactMatches(self.memory, direction, options, adapts=self.protects)
            # Entries get no glossary. So the model doubts their word for a term, which then loses.
            for_entries = type(prepare)(direction, split=options.split)
            fuzzy = FuzzyMatchAid(self.memory, direction, for_entries, options.split)

        # These need no model, so a job runs them ahead of the search.
        self._look_up_steps: list[Change] = _present(glossary and glossary.find_terms, exact)
        # These see whole lines, and may change what the model will read.
        self._line_steps: list[Change] = _present(
            exact and exact.with_new_tags,
            partial(with_acronyms, direction=direction, preparer=prepare, searcher=search),
            partial(with_required, direction=direction, preparer=prepare, searcher=search),
            exact and exact.beside_phrases,
        )
        # These decode again with a glossary or fuzzy matches, to compete with the first result.
        drafting: list[Step] = _present(
            fuzzy and for_each_group(fuzzy.steer),
            search.step,
            repair,
            for_each_group(self._restored),
            fuzzy and for_each_group(fuzzy.restyle),
        )
        # These see the sentences that are not yet in the journal, and yield them as they finish.
        self._sentence_steps: list[Step] = _present(
            search.step,
            repair,
            for_each_group(self._finished),
            fuzzy and Contest(fuzzy, drafting, self._ranked, inspect),
            glossary and Contest(glossary, drafting, self._ranked, inspect),
            glossary and for_each_group(glossary.keep_to_terms),
            for_each_group(inspect),
        )

    def _finished(self, parts: list[Part]) -> list[Part]:
        lists = [part.searched for part in parts]
        return _with_lists(parts, finish(parts, lists, self.restore, self.rank))

    def _restored(self, parts: list[Part]) -> list[Part]:
        """Restore every hypothesis before ranking, since `Contest` checks all their texts."""
        self.restore(parts, [part.searched for part in parts])
        return parts

    def _ranked(self, parts: list[Part]) -> list[Part]:
        return _with_lists(parts, self.rank([part.searched for part in parts]))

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
        for step in self._look_up_steps:
            parts = step(parts)
        return parts

    def run(self, texts: str | Iterable[str]) -> tuple[list[Part], NBest]:
        """Take texts that are all in memory through the steps."""
        return self._run_steps(self.parts(self.lines(texts)), self.options.progress, is_corpus=True)

    def stream(self, windows: Iterable[list[Line]]) -> Iterator[Translation]:
        """Translate one window of lines at a time."""
        found = (self._run_steps(self.parts(lines), self.progress_in(lines)) for lines in windows)
        if self.method.needs_all_lists:
            together = saved_lists.rank_together((nbest for _, nbest in found), self.method)
            found = (([], nbest) for nbest in together)
        for parts, nbest in found:
            yield from self.translations(parts, nbest)
        self.notices.report()

    def progress_in(self, window: Sequence[Line], total: int = 0) -> Progress | None:
        """Report the sentences of one window as a share of all lines, or of those read so far."""
        report, first, size = self.options.progress, window[0].number, len(window)
        if report is None:
            return None
        return lambda done, of: report(first + size * done // of, max(total, first + size))

    def lists(self, parts: list[Part], progress: Progress | None, journal: Journal | None) -> NBest:
        """The ranked list of each part of a window.

        Lists that a `journal` holds are taken from it, and the others are added to it.
        """
        return self._run_steps(parts, progress, journal)[1]

    def _run_steps(
        self,
        parts: list[Part],
        progress: Progress | None,
        journal: Journal | None = None,
        *,
        is_corpus: bool = False,
    ) -> tuple[list[Part], NBest]:
        """Return the parts, each with the input that gave its winner, and their n-best lists.

        A method that needs all lists is applied only if these parts are the whole corpus.
        """
        with jax.default_device(self.direction.device):
            for step in self._line_steps:
                parts = step(parts)
            parts = self._searched(parts, progress, journal)
            segments = [part.result for part in parts]
            winners = self.rank.finish(segments) if is_corpus else segments
        nbest = NBest(with_missing_phrases(parts, winners))
        for part, segment in zip(parts, nbest, strict=True):
            self.notices.add(part.line.place - 1, segment.notices_of_winner)
        self.notices.report(is_final=is_corpus)
        return parts, nbest

    def _searched(
        self, parts: list[Part], progress: Progress | None, journal: Journal | None
    ) -> list[Part]:
        by_place = {line_order(part.segment): part for part in parts}
        sentences = sum(1 for part in parts if part.tokens)
        found = journal.found if journal else ()
        for segment in migrations.found_lists(found, self.method, self.rank.saved):
            if (part := by_place.get(line_order(segment))) is not None:
                by_place[line_order(segment)] = part._replace(ranked=segment)
        todo = [part for part in by_place.values() if part.tokens and part.ranked is None]
        done = sentences - len(todo)
        for group in through(self._sentence_steps, todo):
            by_place.update((line_order(part.segment), part) for part in group)
            if journal:
                journal.add_found(part.result for part in group)
            if progress:
                progress(done := done + len(group), sentences)
        return list(by_place.values())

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


def _present(*steps: _Step | None) -> list[_Step]:
    return [step for step in steps if step is not None]


def _with_lists(parts: Sequence[Part], ranked: Sequence[Segment]) -> list[Part]:
    return [part._replace(ranked=each) for part, each in zip(parts, ranked, strict=True)]


def _memory_of(options: Options, asked: Languages) -> "TranslationMemory | None":
    """Load the translation memory, if any. Its parsers are imported only then."""
    if options.translation_memory is None:
        return None
    from jaxdebias.translate.memory.memory import prepared

    return prepared(options.translation_memory, asked, getattr(options, "table_encoding", "utf-8"))
