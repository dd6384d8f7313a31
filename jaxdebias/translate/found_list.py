"""A part's hypotheses between the search and the last step."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from jaxdebias.lists.records import Hypothesis, Segment, compact
from jaxdebias.search.requests import Found
from jaxdebias.text.notices import Notice

Detokenize: TypeAlias = Callable[[Sequence[Sequence[int]]], list[str]]

_CUT_OFF = Notice("cut_off", "the output reached the length limit, and may be incomplete")


class FoundList:
    """One part's hypotheses as the search's own arrays. Ranking reads it as `Columns`.

    Only the hypotheses that are kept become objects, and only those that are read become texts.
    """

    def __init__(
        self, segment: Segment, found: Found, eos: Sequence[int], detokenize: Detokenize
    ) -> None:
        self.segment, self._eos, self._detokenize = segment, eos, detokenize
        self.rewrite(found, ())

    def rewrite(
        self, found: Found, texts: Sequence[str], notices: Sequence[Sequence[Notice]] = ()
    ) -> None:
        """Replace the hypotheses. Each may get another text than its tokens spell, and notices."""
        self.found, self._texts = found, dict(enumerate(texts))
        self._notices = dict(enumerate(notices))
        self.lengths, self.coverage = found.lengths, found.coverage
        self.log_probs = (
            found.log_probs if found.memory_gains is None else found.log_probs + found.memory_gains
        )

    def retext(self, texts: Sequence[str]) -> None:
        """Give each hypothesis another text."""
        self._texts = dict(enumerate(texts))

    def keep(self, rows: Mapping[int, Sequence[Notice]]) -> None:
        """Keep only these hypotheses, each of which gains some notices."""
        notices = [(*self._notices.get(row, ()), *more) for row, more in rows.items()]
        self.rewrite(self.found.take(list(rows)), self.texts(list(rows)), notices)

    def is_cut_off(self, row: int) -> bool:
        return self.found.tokens_of(row)[-1] not in self._eos

    @staticmethod
    def decode(lists: Sequence["FoundList"], rows: Sequence[Sequence[int]]) -> None:
        """Make the texts of some rows of each list, in one call to the tokenizer."""
        pairs = zip(lists, rows, strict=True)
        if missing := [
            (each, row) for each, mine in pairs for row in mine if row not in each._texts
        ]:
            texts = lists[0]._detokenize([each.found.tokens_of(row) for each, row in missing])
            for (each, row), text in zip(missing, texts, strict=True):
                each._texts[row] = text

    def texts(self, rows: Sequence[int]) -> list[str]:
        self.decode([self], [rows])
        return [self._texts[row] for row in rows]

    def feature(self, name: str) -> np.ndarray | None:
        return self.found.features.get(name)

    def hypotheses(self, rows: Sequence[int], scores: Sequence[float]) -> tuple[Hypothesis, ...]:
        notices = (self._notices.get(row, ()) for row in rows)
        return tuple(map(self.hypothesis, rows, self.texts(rows), scores, notices))

    def as_segment(self) -> Segment:
        """The whole list, unranked."""
        rows = range(len(self.lengths))
        return replace(self.segment, hypotheses=self.hypotheses(rows, [0.0] * len(rows)))

    def hypothesis(
        self, row: int, text: str, score: float, notices: Sequence[Notice]
    ) -> Hypothesis:
        found, tokens = self.found, self.found.tokens_of(row)
        gains = found.memory_gains
        cut_off, notices = tokens[-1] not in self._eos, tuple(notices)
        return Hypothesis(
            text=text,
            log_prob=round(found.log_probs.item(row), 8),
            length=len(tokens),
            score=score,
            tokens=tuple(tokens),
            cut_off=cut_off,
            notices=(_CUT_OFF, *notices) if cut_off else notices,
            features={name: round(v.item(row), 8) for name, v in found.features.items()} or None,
            coverage=None if found.coverage is None else tuple(compact(found.coverage[row])),
            memory_gain=0.0 if gains is None else round(gains.item(row), 8),
        )
