"""Search again where the search's own coverage shows that a translation has gone wrong.

If a list has sound hypotheses, the faulty ones are dropped. If it has none, its source is cut in
two near the fault, and each half is translated on its own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxdebias.scoring.guard import Guard
from jaxdebias.search.requests import Found, Request
from jaxdebias.text.spelling import is_spaced_letter
from jaxdebias.translate import faults
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.prepare import Part
from jaxdebias.translate.search import FoundList, Searcher

_ROUNDS = 3
"""Times that a source may be cut in two."""
_AFTER_MARK, _BEFORE_CAPITAL = 24, 6
"""A cut at such a place is worth being this many tokens further from the fault."""


class _Piece(NamedTuple):
    """Some tokens of a source, and what the search found for them."""

    found: Found
    is_sound: bool


class Repairer:
    def __init__(self, direction: Direction, search: Searcher, failed: list[int]) -> None:
        """`failed` gains the lines that stay faulty, but for those that were cut off."""
        self._direction, self._search, self._failed = direction, search, failed
        options = search.engine.options
        # These hold for a whole output, and would not survive its being joined from pieces.
        self._may_cut = not (
            options.max_length or options.min_length or options.no_repeat_ngram_size
        )

    def __call__(self, parts: Sequence[Part]) -> Iterator[dict[int, FoundList]]:
        """As the `Searcher`. The lists that need another search come last."""
        faulty: dict[int, FoundList] = {}
        for group in self._search(parts):
            for index, each in list(group.items()):
                found, is_sound = self._sound_rows(each.found)
                each.rewrite(found, ())
                if not is_sound:
                    faulty[index] = group.pop(index)
            if group:
                yield group
        mended = self._mended([each.found for each in faulty.values()], _ROUNDS)
        for each, (found, is_sound) in zip(faulty.values(), mended, strict=True):
            each.rewrite(found, ())
            if not is_sound and found.tokens_of(0)[-1] in self._direction.tokenizer.eos:
                self._failed.append(each.segment.id + 1)
        if faulty:
            yield faulty

    def _sound_rows(self, found: Found) -> _Piece:
        """The hypotheses with no fault, or all of them if there is none. A copy is no cure."""
        severity = self._faults(found)
        # A runner-up that is only just sound has mostly the same fault as the leader.
        is_sound = severity < (1 if (severity[:1] < 1).all() else 0.5)
        if is_sound.any() and not is_sound.all():
            tokenizer, request = self._direction.tokenizer, found.request
            source = tokenizer.source.decode(request.source[request.text.start : request.text.stop])
            texts = tokenizer.target.decode_all(list(map(found.tokens_of, range(len(is_sound)))))
            is_sound &= Guard().trusted(texts, source, greedy=None)
            found = found.take(np.flatnonzero(is_sound).tolist()) if is_sound.any() else found
        return _Piece(found, bool(is_sound.any()))

    def _faults(self, found: Found) -> np.ndarray:
        """An output is meant to stop short at a length limit that the user has set."""
        severity = faults.severity(found, self._direction.tokenizer.eos, self._direction.facts)
        if self._search.engine.options.max_length:
            severity[found.lengths >= found.request.max_length] = 0
        return severity

    def _mended(self, faulty: Sequence[Found], rounds: int) -> list[_Piece]:
        """For each list, the join of its halves' if that is better, and else the list itself."""
        halves = [self._halves(found) if rounds and self._may_cut else [] for found in faulty]
        pieces = self._searched([request for pair in halves for request in pair])
        if again := [place for place, piece in enumerate(pieces) if not piece.is_sound]:
            retried = self._mended([pieces[place].found for place in again], rounds - 1)
            for place, piece in zip(again, retried, strict=True):
                pieces[place] = piece
        in_order = iter(pieces)
        return [
            self._better(found, next(in_order), next(in_order)) if pair else _Piece(found, False)
            for found, pair in zip(faulty, halves, strict=True)
        ]

    def _searched(self, requests: Sequence[Request]) -> list[_Piece]:
        groups = self._search.engine.search(requests) if requests else ()
        found = dict(each for group in groups for each in group)
        return [self._sound_rows(found[index]) for index in range(len(requests))]

    def _better(self, whole: Found, left: _Piece, right: _Piece) -> _Piece:
        if not (len(left.found.tokens) and len(right.found.tokens)):
            return _Piece(whole, False)
        joined = self._joined(whole.request, left.found, right.found)
        before, after = self._faults(whole).min(), self._faults(joined).min()
        # Each half must be covered, but an omission is only mended by writing more.
        omitted = faults.shortfalls(whole)[0] * (
            not faults.is_astray(whole, self._direction.facts)[0]
        )
        is_cut_off = whole.tokens_of(0)[-1] not in self._direction.tokenizer.eos
        says_more = omitted < 1 or is_cut_off or joined.lengths[0] > whole.lengths[0]
        if says_more and (after < 1 or after < before / 2):
            return _Piece(joined, left.is_sound and right.is_sound)
        return _Piece(whole, False)

    def _halves(self, found: Found) -> list[Request]:
        """Two requests that share the source's text, or none if it cannot be cut."""
        request = found.request
        text, cut = request.text, None if request.phrases else self._cut(found)
        if cut is None or not len(found.tokens):
            return []

        def half(start: int, stop: int, prefix: Sequence[int]) -> Request:
            source, share = request.source, (stop - start) / len(text)
            own = (*source[: text.start], *source[text[start] : text.start + stop])
            limit = self._search.engine.options.length_limit(
                stop - start, len(prefix), request.max_length
            )
            return request._replace(
                source=(*own, *source[text.stop :]),
                text=range(text.start, len(own)),
                max_length=limit,
                prefix=prefix,
                expected_length=request.expected_length * share,
            )

        forced = request.prefix[: request.unscored]
        return [half(0, cut, request.prefix), half(cut, len(text), forced)]

    def _cut(self, found: Found) -> int | None:
        """The token that begins the second half: a word's first, near an edge of the fault."""
        request, vocabulary = found.request, self._direction.tokenizer.source
        pieces = [
            vocabulary.written(request.source[at]).decode(errors="ignore") for at in request.text
        ]
        fault = faults.worst_run(found, self._direction.facts)
        edges = [at for at in (fault.start, fault.stop) if 2 < at < len(pieces) - 2]

        def worth(at: int) -> float:
            bonus = _BEFORE_CAPITAL * "".join(pieces[at : at + 2]).lstrip()[:1].isupper()
            if pieces[at - 1].rstrip("\"'”’»)").endswith(tuple(",;:.!?-–—，；。、")):
                bonus = _AFTER_MARK
            return bonus - min(abs(at - edge) for edge in edges or [len(pieces) // 2])

        has_letter = np.cumsum([any(map(str.isalpha, piece)) for piece in pieces])
        starts = [
            at
            for at in range(2, len(pieces) - 1)
            if (pieces[at].startswith(" ") or pieces[at - 1].endswith(tuple("，；。、")))
            and 0 < has_letter[at - 1] < has_letter[-1]
        ]
        return max(starts, key=worth, default=None)

    def _joined(self, request: Request, left: Found, right: Found) -> Found:
        """Row by row, the left output without its EOS and the right without its forced tokens."""
        tokenizer, skipped = self._direction.tokenizer, request.unscored
        rows, width = range(min(len(left.tokens), len(right.tokens))), len(request.text)
        outputs, alignments = [], []
        for row in rows:
            first, second = left.tokens_of(row), right.tokens_of(row)[skipped:]
            first = first[: len(first) - (first[-1] in tokenizer.eos)]
            opening = tokenizer.target.written(second[0]).decode(errors="ignore")[:1]
            needs_space = is_spaced_letter(opening) and second[0] not in tokenizer.eos
            gap = tokenizer.target.encode(" ") if needs_space else []
            outputs.append([*first, *gap, *second])
            if left.alignment is not None and right.alignment is not None:
                both, size = np.zeros((len(outputs[-1]), width), np.float32), len(left.request.text)
                both[: len(first), :size] = left.alignment[row, : len(first)]
                both[-len(second) :, size:] = right.alignment[row, skipped:][: len(second)]
                alignments.append(both)
        return (
            left.take(list(rows))
            .followed_by(right.take(list(rows)), outputs, alignments)
            ._replace(
                request=request._replace(
                    max_length=left.request.max_length + right.request.max_length
                )
            )
        )
