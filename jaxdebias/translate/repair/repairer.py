"""Search again where the search's own coverage shows that a translation has gone wrong.

After a hallucination, the source is first tried as an item of a list. Then, if the n-best list has
sound hypotheses, the faulty ones are dropped. If it has none, the source is cut in two near the
fault, and each half is translated alone. A new text must be no worse by the shared checks.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxdebias.checks import Checks
from jaxdebias.search.requests import Found, Request
from jaxdebias.text.notices import Notice
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.part import Part
from jaxdebias.translate.repair import halves, list_item
from jaxdebias.translate.repair.faults import FaultDetector
from jaxdebias.translate.steps.notices import with_notices
from jaxdebias.translate.steps.search import Searcher
from jaxdebias.translate.steps.step import Groups

_ROUNDS = 4
"""Times that a source may be cut in two."""
_REPAIRED = Notice("repaired", "this replaces a translation that lost text, hallucinated or looped")
_HALLUCINATION = Notice("hallucination", "the model hardly read the source, and may hallucinate")
_UNSURE = Notice("hallucination", "this replaces a hallucination, and the model is still unsure")


class _Outcome(NamedTuple):
    found: Found
    fault: Notice | None
    """What is still wrong with it."""


class Repairer:
    def __init__(self, direction: Direction, search: Searcher) -> None:
        self._tokenizer, self._search = direction.tokenizer, search
        self._languages = direction.source_language, direction.target_language
        self._longest = direction.facts.max_positions // 4  # Any longer may lack room for a dash.
        options = search.engine.options
        self._detector = FaultDetector(
            self._tokenizer, options.max_length is not None, direction.profile
        )
        # These hold for a whole output, and would not survive its being joined from halves.
        controls = options.max_length, options.min_length, options.no_repeat_ngram_size
        self._may_cut = not any(controls)

    def __call__(self, groups: Groups) -> Iterator[list[Part]]:
        """The step after the search. The lists that hold a faulty hypothesis come last."""
        doubted: list[Part] = []
        for group in filter(None, groups):
            sound: list[Part] = []
            verdicts = self._detector.are_sound([part.searched.found for part in group])
            for part, is_sound in zip(group, verdicts, strict=True):
                (sound if is_sound else doubted).append(part)
            if sound:
                yield sound
        if not doubted:
            return
        lists = [part.searched for part in doubted]
        outcomes = self._repaired([each.found for each in lists], _ROUNDS)
        for each, (found, fault) in zip(lists, outcomes, strict=True):
            notices = [fault] if fault else []
            if found.tokens_of(0) != each.found.tokens_of(0):
                notices.insert(0, _REPAIRED)
            each.segment = with_notices(each.segment, notices)
            each.rewrite(found, ())
        yield doubted

    def _repaired(self, lists: Sequence[Found], rounds: int) -> list[_Outcome]:
        """The halves of all lists are searched together, and are repaired in their turn."""
        firsts, lists = lists, self._without_hallucinations(lists)
        outcomes = [self._sound_rows(found) for found in lists]
        pairs = [
            self._halves(found) if rounds and outcome is None else []
            for found, outcome in zip(lists, outcomes, strict=True)
        ]
        requests = [request for pair in pairs for request in pair]
        mended = iter(self._repaired(self._searched(requests), rounds - 1) if requests else ())
        results = (
            outcome
            or (self._joined(found, next(mended), next(mended)) if pair else None)
            or _Outcome(found, self._fault(found))
            for found, outcome, pair in zip(lists, outcomes, pairs, strict=True)
        )
        return [
            outcome if found is first else self._doubted(outcome)
            for first, found, outcome in zip(firsts, lists, results, strict=True)
        ]

    def _doubted(self, retry: _Outcome) -> _Outcome:
        """After a hallucination, an unsure second try is often wrong too, or even the opposite."""
        is_unsure = self._detector.is_unsure(retry.found)[0]
        return retry._replace(fault=retry.fault or (_UNSURE if is_unsure else None))

    def _without_hallucinations(self, lists: Sequence[Found]) -> list[Found]:
        """Search each hallucinated source again as a list item, and keep the better result."""
        lists, detector = list(lists), self._detector
        hallucinated = [
            index
            for index, found in enumerate(lists)
            if self._may_cut and len(found.request.prefix) == found.request.unscored
            if len(found.request.source) < self._longest
            and detector.is_hallucinated(found)[:1].any()
        ]
        items = [list_item.as_item(lists[index].request, self._tokenizer) for index in hallucinated]
        for index, item in zip(hallucinated, self._searched(items) if items else (), strict=True):
            retry = list_item.without_dash(item, lists[index].request)
            rows = np.flatnonzero(~detector.is_hallucinated(retry) & (retry.lengths > 1)).tolist()
            if rows := self._no_worse(retry, rows, than=lists[index]):
                lists[index] = retry.take(rows)
        return lists

    def _sound_rows(self, found: Found) -> _Outcome | None:
        """The hypotheses with no fault, if there are any."""
        severity = self._detector.severity(found)
        if (severity[:1] < 1).any():
            rows = np.flatnonzero(severity < 1).tolist()
        else:  # A runner-up that is only just sound has mostly the same fault as the leader.
            rows = self._no_worse(found, np.flatnonzero(severity < 0.5).tolist(), than=found)
        return _Outcome(found.take(rows), None) if rows else None

    def _halves(self, found: Found) -> list[Request]:
        """A phrase may run across any cut, so a request that has one stays whole."""
        if not self._may_cut or found.request.phrases or not len(found.tokens):
            return []
        return halves.cut_near(
            found.request, self._detector.worst_run(found), self._tokenizer.source
        )

    def _searched(self, requests: Sequence[Request]) -> list[Found]:
        found = dict(each for group in self._search.engine.search(requests) for each in group)
        return [found[index] for index in range(len(requests))]

    def _joined(self, whole: Found, left: _Outcome, right: _Outcome) -> _Outcome | None:
        """The halves together, if they cover more than the whole and are no worse.

        A hallucinated half would pass for part of a sound sentence.
        """
        if _HALLUCINATION in (left.fault, right.fault):
            return None
        if not (len(left.found.tokens) and len(right.found.tokens)):
            return None
        retry = halves.joined(whole.request, left.found, right.found, self._tokenizer)
        if not (rows := self._no_worse(retry, range(len(retry.lengths)), than=whole)):
            return None
        retry = retry.take(rows)
        is_better = self._detector.covers_more(retry, whole)
        return _Outcome(retry, left.fault or right.fault) if is_better else None

    def _no_worse(self, found: Found, rows: Sequence[int], than: Found) -> list[int]:
        """The rows to which the shared checks object no more than to the leader of a list.

        Only sure faults count. A text that restores a clause has more of whatever is only suspect.
        """
        if not rows:
            return []
        source, text = than.request.source, than.request.text
        read = self._tokenizer.source.decode(source[text.start : text.stop])
        checks, outputs = Checks(read, *self._languages), map(found.tokens_of, rows)
        texts = self._tokenizer.target.decode_all([than.tokens_of(0), *outputs])
        allowed, *counts = (Counter(fault.kind for fault in checks.faults(t)) for t in texts)
        return [row for row, own in zip(rows, counts, strict=True) if own <= allowed]

    def _fault(self, found: Found) -> Notice | None:
        """A loop, and an output that was cut off, get their notices from the text alone."""
        if not len(found.tokens):
            return None
        if self._detector.is_hallucinated(found)[0]:
            return _HALLUCINATION
        if not (run := self._detector.worst_run(found)):
            return None
        tokens = found.request.source[found.request.text.start :][run.start : run.stop]
        words = self._tokenizer.source.decode(tokens).strip()
        return Notice("omission", f"the translation may leave out {words!r}")
