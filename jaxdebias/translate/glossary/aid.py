"""The glossary as an aid: where the plain translation lacks a term, propose one that has it.

The term's target is written into the source, for the model to copy (Song et al. 2019). A model that
reads a mix of two languages tends to copy more than that. So the candidate must begin as the plain
translation does, until shortly before the term, which also spares most of that part's search.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import final

import numpy as np
import regex
from msgspec.structs import replace

from jaxdebias.checks import Kind
from jaxdebias.markup.spans import Place
from jaxdebias.text.inflection import holds_any_form
from jaxdebias.text.words import whole_words
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.glossary.entries import Glossary, Term
from jaxdebias.translate.glossary.word_class import Trial, fit_their_places, is_doubtful
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.contest import Rivals, Successes
from jaxdebias.translate.steps.prepare import Preparer
from jaxdebias.translate.steps.restore import alignment_of

_FREE_WORDS = (3, 1, sys.maxsize)
"""The words before a term that may change, in each proposal. In the last, all may.

An article and an adjective must be free to agree with it.
"""


@final
class GlossaryAid:
    def __init__(self, glossary: Glossary, direction: Direction, preparer: Preparer) -> None:
        self._glossary, self._direction, self._preparer = glossary, direction, preparer

    def find_terms(self, parts: list[Part]) -> list[Part]:
        """Note on each part the terms that its translation must hold."""
        return [self._with_terms(part) if part.tokens else part for part in parts]

    def proposals(self, plain: Part) -> Iterator[Part]:
        if not plain.terms:
            return
        ranked = plain.result
        judged = ranked.hypotheses if ranked.sampled else ranked.hypotheses[:1]
        missing = {term for each in judged for term in self._missing(plain, each.text)}
        places = self._glossary.find(plain.marked.readable) if missing else []
        yield from self._written_in(plain, places, missing)
        # A term that does not fit its place must not keep the others out.
        doubtful = self._doubtful(plain, places)
        if any(Term.at(place, plain.marked.readable) in missing for place in doubtful):
            yield from self._written_in(plain, [p for p in places if p not in doubtful], missing)

    def successes(self, rivals: Sequence[Rivals]) -> list[Successes]:
        """The hypotheses that lack the fewest terms, and whose terms fit their places."""
        rows = [list(self._most_complete(*each)) for each in rivals]
        trials = {
            (index, row): trial
            for index, each in enumerate(rivals)
            for row, trial in self._trials(*each, rows[index])
        }
        fits = dict(zip(trials, fit_their_places([*trials.values()], self._direction), strict=True))
        return [
            {row: () for row in own if fits.get((index, row), True)}
            for index, own in enumerate(rows)
        ]

    def excused(self, candidate: Part) -> Counter[Kind]:
        return Counter()

    def given_up(self, plain: Part, candidate: Part) -> Part:
        return plain

    def keep_to_terms(self, parts: list[Part]) -> list[Part]:
        """Drop the runners-up that lack a term which the winner has, so that none can win later."""
        return [self._without_lacking(part) if part.terms else part for part in parts]

    def _with_terms(self, part: Part) -> Part:
        """The entries whose words the model cannot read have been written in already."""
        spans = (span for span in part.marked.spans.values() if span.kind == "entry")
        terms = [Term(span.text, span.name or span.reading or "") for span in spans]
        terms += self._glossary.terms(part.marked.readable)
        return part._replace(terms=terms, needs_alignment=True) if terms else part

    def _missing(self, part: Part, text: str) -> set[Term]:
        language, terms = self._direction.target_language, (t for t in part.terms if t.is_sure)
        return {term for term in terms if not holds_any_form(text, term.target, language)}

    def _written_in(self, plain: Part, places: list[Place], missing: set[Term]) -> Iterator[Part]:
        """Proposals with the missing terms in the source, and then with all of these places."""
        needed = [place for place in places if Term.at(place, plain.marked.readable) in missing]
        if not needed:
            return
        tried = set[tuple]()
        for chosen, free_words in zip((needed, places, places), _FREE_WORDS, strict=True):
            part = self._preparer.with_spans(plain, chosen)
            sources = [plain.marked.readable[place.start : place.stop] for place in chosen]
            opening = self._opening(plain, part, sources, free_words)
            if (part.tokens, opening) not in tried:
                tried.add((part.tokens, opening))
                yield part._replace(opening=opening)

    def _doubtful(self, plain: Part, places: list[Place]) -> list[Place]:
        """The places that the model must judge. It cannot judge a term that it cannot write."""
        text, language = plain.marked.readable, self._direction.source_language
        alphabet = self._direction.tokenizer.target.alphabet
        doubtful = (place for place in places if is_doubtful(text, place, language))
        return [place for place in doubtful if not alphabet.lost(place.reading or "")]

    def _trials(self, plain: Part, candidate: Part, rows: list[int]) -> Iterator[tuple[int, Trial]]:
        """The rows that have gained a term in a doubtful place."""
        text, found = plain.marked.readable, candidate.searched
        doubtful = {Term.at(p, text) for p in self._doubtful(plain, self._glossary.find(text))}
        if not doubtful:
            return
        lacked = self._missing(plain, plain.result.hypotheses[0].text)
        for row, output in zip(rows, found.texts(rows), strict=True):
            if (gained := lacked - self._missing(candidate, output)) & doubtful:
                yield row, Trial(plain, output, gained)

    def _most_complete(self, plain: Part, candidate: Part) -> Iterator[int]:
        """The rows that lack the fewest terms, if those are fewer than the plain one lacks."""
        found = candidate.searched
        texts = found.texts(range(len(found.lengths)))
        counts = [len(self._missing(candidate, text)) for text in texts]
        before = max(len(self._missing(plain, plain.result.hypotheses[0].text)), 1)
        return (row for row, count in enumerate(counts) if count == min(counts) < before)

    def _without_lacking(self, part: Part) -> Part:
        winner, *others = part.result.hypotheses
        if not others or part.result.sampled:
            return part
        missing = self._missing(part, winner.text)
        kept = [each for each in others if self._missing(part, each.text) <= missing]
        return part._replace(ranked=replace(part.result, hypotheses=(winner, *kept)))

    def _opening(
        self, plain: Part, changed: Part, sources: Sequence[str], free_words: int
    ) -> tuple[int, ...]:
        """The tokens of the plain translation, until some words before that of the first term."""
        found, tokenizer = plain.searched.found, self._direction.tokenizer
        tokens = list(plain.result.hypotheses[0].tokens or ())
        spellings = [
            {each[:2] for each in part.masked.placeholder_tokens} for part in (plain, changed)
        ]
        is_free = plain.result.sampled or plain.result.proven is not None
        if is_free or not spellings[0] <= spellings[1]:
            return ()
        row = next(row for row in range(len(found.lengths)) if found.tokens_of(row) == tokens)
        text = tokenizer.target.decode(tokens)
        alignment, first_words = alignment_of(plain, found, row, text, tokenizer), []
        pattern = "|".join(map(whole_words, sources))
        for source in regex.finditer(pattern, plain.masked.text, regex.IGNORECASE):
            shares = alignment.shares(*source.span())
            first_words += np.flatnonzero(shares >= shares.max(initial=0) / 2)[:1].tolist()
        if (first_free := min(first_words, default=0) - free_words) <= 0:
            return ()
        start = alignment.words[first_free].start
        fixed = text[: start if " " not in text else text.rfind(" ", 0, start) + 1]
        size, ends = len("".join(fixed.split())), np.cumsum(tokenizer.target.sizes(tokens))
        return tuple(tokens[: np.searchsorted(ends, size) + 1]) if size else ()
