"""Search again, biased towards fuzzy matches, and reject output that keeps their old meaning.

An entry that differs in one word that matters, such as `on` for `off`, pulls the output towards its
own meaning. So the model scores each hypothesis twice, with the new source and with the entry's.
The difference is its *contrast*. A translation of the new source has a high one, and a translation
of the entry's has a negative one. This needs no list of opposites or negations, and no language.
"""

from collections import Counter
from collections.abc import Sequence
from typing import final

import numpy as np
from jaxtyping import Float
from msgspec.structs import replace
from rapidfuzz.distance import Levenshtein

from jaxdebias.checks import Checks, Kind
from jaxdebias.lists.records import MemoryMatch
from jaxdebias.text.inflection import is_non_word
from jaxdebias.text.notices import Notice
from jaxdebias.text.words import words_of
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.forward import Pair, log_probs_of
from jaxdebias.translate.memory.memory import TranslationMemory
from jaxdebias.translate.memory.sentences import EntrySentences, quoted_like
from jaxdebias.translate.memory.targets import with_fuzzy_targets
from jaxdebias.translate.memory.typography import written_like
from jaxdebias.translate.part import FuzzyMatch, Part
from jaxdebias.translate.steps.contest import Rivals, Successes
from jaxdebias.translate.steps.notices import with_notices
from jaxdebias.translate.steps.prepare import Preparer

_LEAST_SIMILARITY, _MOST_MATCHES = 0.4, 3
_FURTHEST = 0.2
"""An entry is left out if it is this much less similar than the nearest."""
_LONGEST = 600
"""Characters. A longer entry counts only as an exact match."""
_FEW_EDITS = 2
"""The contrast test is skipped above this word edit distance, where every hypothesis passes."""
_SHARE_OF_PLAIN = 0.15
"""The least contrast, as a share of the plain translation's. The threshold is never below 0."""
_MARGIN_NATS = 1.0
"""A hypothesis gets a notice if its contrast exceeds the threshold by less than this.

If the search returned the entry unchanged, all its hypotheses need this much more.
"""
_DOUBTFUL = Notice("fuzzy_match", "the model can hardly tell this source from the memory's entry")
_UNUSED = Notice("unused_match", "a similar entry of the memory did not fit, and was not used")


@final
class FuzzyMatchAid:
    def __init__(
        self, memory: TranslationMemory, direction: Direction, preparer: Preparer, split: bool
    ) -> None:
        self._memory, self._direction = memory, direction
        self._sentences = EntrySentences(direction, preparer, split=split)

    def proposals(self, plain: Part) -> Sequence[Part]:
        texts = dict.fromkeys([plain.line.text, plain.segment.source or ""])
        entries = {match[:2]: match for text in texts for match in self._near(text, plain)}.values()
        nearest = (max(self._sentences(m, plain), key=_nearness, default=None) for m in entries)
        chosen = sorted(filter(None, nearest), key=_nearness, reverse=True)[:_MOST_MATCHES]
        least = max([_LEAST_SIMILARITY, *(_nearness(each) - _FURTHEST for each in chosen)])
        if not (chosen := [each for each in chosen if _nearness(each) >= least]):
            return []
        segment = replace(plain.segment, matches=tuple(each.match for each in chosen))
        return [plain._replace(segment=segment, fuzzy_matches=chosen)]

    def steer(self, parts: list[Part]) -> list[Part]:
        """Before the search: give each part the targets of its fuzzy matches, which steer it."""
        quoted = [
            part._replace(masked=quoted_like(part.masked, part.fuzzy_matches))
            if part.fuzzy_matches
            else part
            for part in parts
        ]
        return with_fuzzy_targets(quoted, self._direction)

    def restyle(self, parts: list[Part]) -> list[Part]:
        """After restoring: write numbers and no-break spaces as the nearest entry does."""
        for part in (part for part in parts if part.fuzzy_matches):
            entry, source = part.fuzzy_matches[0].match, part.segment.source or ""
            kept = [each.text for each in part.masked.placeholder_tokens if each.role == "span"]
            texts = part.searched.texts(range(len(part.searched.lengths)))
            part.searched.retext([written_like(entry, source, text, kept) for text in texts])
        return parts

    def successes(self, rivals: Sequence[Rivals]) -> list[Successes]:
        """The hypotheses that translate the new source, and not that of an entry."""
        confusable = [self._confusable(each.candidate) for each in rivals]
        sources = [
            [each.candidate, *(fuzzy.part for fuzzy, _ in own)] if own else []
            for each, own in zip(rivals, confusable, strict=True)
        ]
        verdicts: list[Successes] = []
        for each, own, scores in zip(
            rivals, confusable, self._scores(rivals, sources), strict=True
        ):
            margins = np.full(len(each.candidate.searched.lengths), np.inf)
            for (_, is_unchanged), past in zip(own, scores[1:], strict=True):
                plain, *contrasts = scores[0] - past
                needed = max(_SHARE_OF_PLAIN * plain, 0) + (_MARGIN_NATS if is_unchanged else 0)
                margins = np.minimum(margins, np.array(contrasts) - needed)
            rows = self._without_non_words(each, np.flatnonzero(margins >= 0).tolist())
            verdicts.append(
                {row: [_DOUBTFUL] if margins[row] < _MARGIN_NATS else [] for row in rows}
            )
        return verdicts

    def excused(self, candidate: Part) -> Counter[Kind]:
        """Tolerate the findings of the entries' own targets, such as an untranslated word."""
        languages = self._direction.source_language, self._direction.target_language
        counts = Counter[Kind]()
        for source, target, _ in candidate.segment.matches:
            counts |= Checks(source, *languages).counts(target)
        return counts

    def given_up(self, plain: Part, candidate: Part) -> Part:
        """The entries stay on the result, since a person may still make use of them."""
        ranked = replace(plain.result, matches=candidate.segment.matches)
        # A later aid's candidate starts from the segment, so that must hold them too.
        segment = with_notices(replace(plain.segment, matches=ranked.matches), [_UNUSED])
        return plain._replace(segment=segment, ranked=with_notices(ranked, [_UNUSED]))

    def _near(self, text: str, part: Part) -> list[MemoryMatch]:
        line, longest = part.line, min(_LONGEST, self._direction.facts.max_positions)
        if len(text) > _LONGEST / _LEAST_SIMILARITY:
            return []
        number = line.plural[1] if line.plural else None
        return [
            match
            for match in self._memory.matches(text, _MOST_MATCHES, line.context, number)
            if match.similarity >= _LEAST_SIMILARITY and max(map(len, match[:2])) <= longest
        ]

    def _confusable(self, part: Part) -> list[tuple[FuzzyMatch, bool]]:
        """The matches to contrast with, and for each whether the output is its target unchanged.

        Those are the one nearest to the source, and the one nearest to the output.
        """
        source = _words(part.masked.text)
        if any("".join(_words(p.part.masked.text)) == "".join(source) for p in part.fuzzy_matches):
            return []
        output = _words(self._direction.tokenizer.target.decode(part.searched.found.tokens_of(0)))
        edits = [Levenshtein.distance(output, _words(each.target)) for each in part.fuzzy_matches]
        return [
            (part.fuzzy_matches[place], edits[place] == 0)
            for place in sorted({0, int(np.argmin(edits))})
            for past in [_words(part.fuzzy_matches[place].part.masked.text)]
            if edits[place] == 0 or Levenshtein.distance(source, past) <= _FEW_EDITS
        ]

    def _without_non_words(self, rivals: Rivals, rows: list[int]) -> list[int]:
        """Drop hypotheses with a non-word, which votes on subwords can splice from two words."""
        plain, candidate = rivals
        texts = [plain.line.text, plain.result.hypotheses[0].text]
        texts += (match.target for match in candidate.segment.matches)
        seen, language = set(_words(" ".join(texts))), self._direction.target_language
        return [
            row
            for row, text in zip(rows, candidate.searched.texts(rows), strict=True)
            for new in [(w for w in words_of(text) if w.isalpha() and w.casefold() not in seen)]
            if not any(is_non_word(word, language) for word in new)
        ]

    def _scores(
        self, rivals: Sequence[Rivals], sources: Sequence[Sequence[Part]]
    ) -> list[Float[np.ndarray, "source text"]]:
        """The log-probability of the plain translation and of each hypothesis, with each source."""
        pairs, shapes = [], []
        for (plain, candidate), own in zip(rivals, sources, strict=True):
            found = candidate.searched.found
            targets: list[Sequence[int]] = [plain.result.hypotheses[0].tokens or ()]
            targets += map(found.tokens_of, range(len(found.lengths)))
            room = min((self._direction.room_after(part.tokens) for part in own), default=0)
            pairs += [Pair(0, part.tokens, part.span, t[:room]) for part in own for t in targets]
            shapes.append((len(own), len(targets)))
        flat = np.array(log_probs_of(self._direction, pairs))
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        return list(map(np.reshape, np.split(flat, ends[:-1]), shapes))


def _nearness(fuzzy: FuzzyMatch) -> float:
    return fuzzy.match.similarity


def _words(text: str) -> list[str]:
    return words_of(text.casefold())
