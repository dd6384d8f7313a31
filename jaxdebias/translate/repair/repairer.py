"""Search again where the search's own coverage shows that a translation has gone wrong.

If a list has sound hypotheses, the faulty ones are dropped. If it has none, its source is cut in
two near the fault, and each half is translated on its own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxdebias.scoring.guard import Guard
from jaxdebias.search.requests import Found, Request
from jaxdebias.text.notices import Notice
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.notices import with_notices
from jaxdebias.translate.prepare import Part
from jaxdebias.translate.repair import halves
from jaxdebias.translate.repair.faults import Judge
from jaxdebias.translate.search import Searcher
from jaxdebias.translate.steps import Groups

_ROUNDS = 4
"""Times that a source may be cut in two."""
_REPAIRED = Notice("repaired", "the sentence was translated again, in pieces")
_OMISSION = Notice("omission", "some of the source may be left out, or the text may be made up")


class _Outcome(NamedTuple):
    found: Found
    is_sound: bool


class Repairer:
    def __init__(self, direction: Direction, search: Searcher) -> None:
        self._tokenizer, self._search = direction.tokenizer, search
        options = search.engine.options
        self._judge = Judge(self._tokenizer, options.max_length is not None, direction.profile)
        # These hold for a whole output, and would not survive its being joined from halves.
        controls = options.max_length, options.min_length, options.no_repeat_ngram_size
        self._may_cut = not any(controls)

    def __call__(self, groups: Groups) -> Iterator[list[Part]]:
        """The step after the search. The lists that hold a faulty hypothesis come last."""
        doubted: list[Part] = []
        for group in groups:
            sound: list[Part] = []
            verdicts = (
                self._judge.are_sound([part.searched.found for part in group]) if group else []
            )
            for part, is_sound in zip(group, verdicts, strict=True):
                (sound if is_sound else doubted).append(part)
            if sound:
                yield sound
        if not doubted:
            return
        lists = [part.searched for part in doubted]
        outcomes = self._repaired([each.found for each in lists], _ROUNDS)
        for each, (found, is_sound) in zip(lists, outcomes, strict=True):
            if found.request is not each.found.request:
                each.segment = with_notices(each.segment, [_REPAIRED])
            if not is_sound and found.tokens_of(0)[-1] in self._tokenizer.eos:
                each.segment = with_notices(each.segment, [_OMISSION])
            each.rewrite(found, ())
        yield doubted

    def _repaired(self, lists: Sequence[Found], rounds: int) -> list[_Outcome]:
        """The halves of all lists are searched together, and are repaired in their turn."""
        judge = self._judge
        outcomes = [self._sound_rows(found, judge) for found in lists]
        pairs = [self._halves(each, judge) if rounds else [] for each in outcomes]
        if not any(pairs):
            return outcomes
        searched = self._searched([request for pair in pairs for request in pair])
        mended = iter(self._repaired(searched, rounds - 1))
        return [
            self._better(whole.found, next(mended), next(mended), judge) if pair else whole
            for whole, pair in zip(outcomes, pairs, strict=True)
        ]

    def _sound_rows(self, found: Found, judge: Judge) -> _Outcome:
        """The hypotheses with no fault, or all of them if there is none. A copy is no cure."""
        severity = judge.severity(found)
        # A runner-up that is only just sound has mostly the same fault as the leader.
        is_sound = severity < (1 if (severity[:1] < 1).all() else 0.5)
        if is_sound.any() and not is_sound.all():
            source, text = found.request.source, found.request.text
            texts = self._tokenizer.target.decode_all([*map(found.tokens_of, range(len(is_sound)))])
            read = self._tokenizer.source.decode(source[text.start : text.stop])
            is_sound &= Guard().trusted(texts, read, greedy=None)
            found = found.take(np.flatnonzero(is_sound).tolist()) if is_sound.any() else found
        return _Outcome(found, bool(is_sound.any()))

    def _halves(self, outcome: _Outcome, judge: Judge) -> list[Request]:
        """A phrase may run across any cut, so a request that has one stays whole."""
        found = outcome.found
        if outcome.is_sound or not self._may_cut or found.request.phrases or not len(found.tokens):
            return []
        return halves.cut_near(found.request, judge.worst_run(found), self._tokenizer.source)

    def _searched(self, requests: Sequence[Request]) -> list[Found]:
        found = dict(each for group in self._search.engine.search(requests) for each in group)
        return [found[index] for index in range(len(requests))]

    def _better(self, whole: Found, left: _Outcome, right: _Outcome, judge: Judge) -> _Outcome:
        if len(left.found.tokens) and len(right.found.tokens):
            retry = halves.joined(whole.request, left.found, right.found, self._tokenizer)
            if judge.covers_more(retry, whole):
                return _Outcome(retry, left.is_sound and right.is_sound)
        return _Outcome(whole, False)
