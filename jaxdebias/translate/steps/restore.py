"""Turn the search's tokens back into the user's text.

Placeholder tokens become spans again, tags return around the matching words, and unknown tokens are
spelled out. N-best lists are restored before ranking, so `rescore` gives the same order.
"""

import dataclasses
from collections.abc import Sequence
from functools import cache, partial
from typing import Protocol

import numpy as np
from jaxtyping import Float

from jaxdebias.protection import mending
from jaxdebias.protection.unmasking import Unmasked, unmask
from jaxdebias.search.requests import Found
from jaxdebias.text.alignment import Alignment, Tokens
from jaxdebias.text.notices import Notice
from jaxdebias.text.spelling import UNKNOWN
from jaxdebias.text.words import holds
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.found_list import FoundList
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.unknowns import Spellings, choose_spellings, spelled_out


class Restorer(Protocol):
    def __call__(self, parts: Sequence[Part], lists: Sequence[FoundList]) -> None:
        """Postprocess, in place, the n-best lists that need more than detokenising."""

    def leaders(self, chosen: Sequence[tuple[Part, FoundList, int]]) -> list[Unmasked | None]:
        """Restore one row of each list. None if it needs a mend, since a clean row may then win."""


@dataclasses.dataclass(frozen=True)
class ProtectingRestorer:
    direction: Direction

    def __call__(self, parts: Sequence[Part], lists: Sequence[FoundList]) -> None:
        pairs = zip(parts, lists, strict=True)
        pending = [(part, each) for part, each in pairs if self._is_needed(part, each.found)]
        written = [(part, self._detokenized(each.found)) for part, each in pending]
        spellings = choose_spellings(self.direction, written)
        for (part, each), (_, texts), own in zip(pending, written, spellings, strict=True):
            restored = [self._restore(part, each.found, *row, own) for row in enumerate(texts)]
            kept = self._least_faulty(part, restored, each.segment.sampled)
            final, _, notices = zip(*(restored[row] for row in kept), strict=True)
            each.rewrite(each.found.take(kept), final, notices)

    def leaders(self, chosen: Sequence[tuple[Part, FoundList, int]]) -> list[Unmasked | None]:
        target, eos = self.direction.tokenizer.target, self.direction.tokenizer.eos
        rows = [each.found.tokens_of(row) for _, each, row in chosen]
        texts, unknown = target.decode_all(rows), target.specials.get("<unk>")
        # The earlier rows count too, so that an unknown token is spelled as in the whole list.
        written = {
            at: (part, self._detokenized(each.found)[: row + 1])
            for at, (part, each, row) in enumerate(chosen)
            if unknown in rows[at]
        }
        spellings = dict(
            zip(written, choose_spellings(self.direction, [*written.values()]), strict=True)
        )
        results: list[Unmasked | None] = []
        for at, (part, each, row) in enumerate(chosen):
            if part.masked.is_plain and at not in written and rows[at][-1] in eos:
                mends = mending.proposals(texts[at], part.masked.text)
                restored = Unmasked(texts[at], 1 if mends else 0)
            else:
                text = written[at][1][row] if at in written else texts[at]
                restored = self._restore(part, each.found, row, text, spellings.get(at, {}))
            results.append(None if restored.mend_count or UNKNOWN in restored.text else restored)
        return results

    def _is_needed(self, part: Part, found: Found) -> bool:
        if not part.masked.is_plain or has_unknown(found, self.direction.tokenizer):
            return True
        is_long = found.lengths.max() >= found.request.max_length
        return bool(is_long) or mending.may_be_needed(part.masked.text)

    def _detokenized(self, found: Found) -> list[str]:
        rows = map(found.tokens_of, range(len(found.lengths)))
        return [self.direction.tokenizer.target.decode_marking(row, UNKNOWN) for row in rows]

    def _least_faulty(self, part: Part, restored: Sequence[Unmasked], sampled: bool) -> list[int]:
        """The rows with the fewest faults: first an unknown token, and then the number of mends.

        Samples are not dropped for a mend, so that the requested number remains.
        """
        allowed = part.masked.source.count(UNKNOWN)
        faults = [
            (each.text.count(UNKNOWN) > allowed, 0 if sampled else each.mend_count)
            for each in restored
        ]
        least = min(faults)
        return [row for row, own in enumerate(faults) if own == least]

    def _restore(
        self, part: Part, found: Found, row: int, text: str, spellings: Spellings
    ) -> Unmasked:
        direction, tokenizer, guessed = self.direction, self.direction.tokenizer, list[Notice]()
        align = partial(alignment_of, part, found, row, tokenizer=tokenizer)
        if UNKNOWN in text:
            spelled = spelled_out(text, spellings, part, direction, cache(partial(align, text)))
            if not any(holds(spelled[0], phrase) for phrase in part.line.forbidden):
                text, guessed = spelled
        restored = unmask(
            part.masked,
            text,
            partial(align, text),
            direction.target_language,
            is_cut_off=found.tokens_of(row)[-1] not in tokenizer.eos,
        )
        return restored._replace(notices=(*guessed, *restored.notices))


def has_unknown(found: Found, tokenizer: Tokenizer) -> bool:
    is_unknown = found.tokens == tokenizer.target.specials.get("<unk>", -1)
    return bool(is_unknown.any() and (is_unknown & found.written).any())


def alignment_of(part: Part, found: Found, row: int, text: str, tokenizer: Tokenizer) -> Alignment:
    """Align one hypothesis, whose tokens spell `text`, by the attention that the search kept."""
    assert found.alignment is not None
    written = found.tokens_of(row)
    return alignment_by(found.alignment[row, : len(written)], part, written, text, tokenizer)


def alignment_by(
    attention: Float[np.ndarray, "step source"],
    part: Part,
    tokens: Sequence[int],
    text: str,
    tokenizer: Tokenizer,
) -> Alignment:
    """Align a translation of the part, whose `tokens` spell `text`."""
    read = part.tokens[part.span.start : part.span.stop]
    source = Tokens(part.masked.text, tuple(tokenizer.source.sizes(read)))
    return Alignment(attention, source, Tokens(text, tuple(tokenizer.target.sizes(tokens))))
