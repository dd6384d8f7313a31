"""The third stage: turn the search's tokens back into the user's text.

Stand-ins become their spans again, tags return around the matching words, and unknown tokens are
spelled out. Every hypothesis is restored before it is ranked, so that saved lists rank alike.
"""

import dataclasses
import re
from collections.abc import Sequence
from functools import partial

from jaxdebias.search.requests import Found
from jaxdebias.text.alignment import Alignment, Tokens
from jaxdebias.text.spelling import UNKNOWN, mend_words
from jaxdebias.text.unmasking import Unmasked, needs_checking, unmask
from jaxdebias.text.words import holds
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.prepare import Part
from jaxdebias.translate.search import FoundList


@dataclasses.dataclass(frozen=True)
class Restorer:
    direction: Direction
    protects: bool

    def __call__(self, parts: Sequence[Part], lists: Sequence[FoundList]) -> None:
        """Rewrite the lists whose texts are not simply what their tokens spell."""
        for part, each in zip(parts, lists, strict=True):
            if not part.masked.is_plain or (
                self.protects and self._may_be_faulty(part, each.found)
            ):
                rows = range(len(each.lengths))
                restored = [self._restore(part, each.found, row) for row in rows]
                kept = self._least_faulty(part, restored, each.segment.sampled)
                each.rewrite(each.found.take(kept), [restored[row].text for row in kept])

    def _may_be_faulty(self, part: Part, found: Found) -> bool:
        is_unknown = found.tokens == self.direction.tokenizer.target.specials.get("<unk>", -1)
        has_unknown = is_unknown.any() and (is_unknown & found.written).any()
        is_long = found.lengths.max() >= found.request.max_length
        return bool(has_unknown or is_long) or needs_checking(part.masked)

    def _least_faulty(self, part: Part, restored: Sequence[Unmasked], sampled: bool) -> list[int]:
        """A hypothesis that shows an unknown token, or was mended, stays only if all others do.

        Mended samples all stay, since their number was asked for.
        """
        allowed, counts_repairs = part.masked.source.count(UNKNOWN), self.protects and not sampled
        faults = [(r.text.count(UNKNOWN) > allowed, r.repairs * counts_repairs) for r in restored]
        least = min(faults)
        return [row for row, own in enumerate(faults) if own == least]

    def _restore(self, part: Part, found: Found, row: int) -> Unmasked:
        tokenizer, tokens = self.direction.tokenizer, found.tokens_of(row)
        if self.protects:
            text = self._spelled_out(
                part, found, row, tokenizer.target.decode_marking(tokens, UNKNOWN)
            )
        else:
            text = tokenizer.target.decode(tokens)
        return unmask(
            part.masked,
            text,
            partial(alignment_of, part, found, row, text, tokenizer),
            self.direction.target_language,
            checks=self.protects,
            is_cut_off=tokens[-1] not in tokenizer.eos,
        )

    def _spelled_out(self, part: Part, found: Found, row: int, text: str) -> str:
        """Fill in unknown tokens: by spelling, or else with the source word that they attend to."""
        tokenizer, source = self.direction.tokenizer, part.masked.text
        if UNKNOWN not in text:
            return text

        def copied(unknown: re.Match[str]) -> str:
            alignment = alignment_of(part, found, row, unknown.string, tokenizer)
            at = alignment.most_attended(unknown.start())
            word = source[at.start : at.stop]
            return word if tokenizer.target.alphabet.lost(word) else unknown[0]

        mended = mend_words(text, tokenizer.target.alphabet, self.direction.target_language, source)
        if tokenizer.target.alphabet.lost(source):
            mended = re.sub(rf"(?<!\w)\w*+{UNKNOWN}[\w{UNKNOWN}]*", copied, mended)
        return text if any(holds(mended, phrase) for phrase in part.line.forbidden) else mended


def alignment_of(part: Part, found: Found, row: int, text: str, tokenizer: Tokenizer) -> Alignment:
    """Align one hypothesis, whose tokens spell `text`, by the attention that the search kept."""
    assert found.alignment is not None
    read, written = part.tokens[part.span.start : part.span.stop], found.tokens_of(row)
    return Alignment(
        found.alignment[row, : len(written)],
        Tokens(part.masked.text, tuple(tokenizer.source.sizes(read))),
        Tokens(text, tuple(tokenizer.target.sizes(written))),
    )
