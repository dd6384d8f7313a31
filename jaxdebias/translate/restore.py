"""The third stage: turn the search's tokens back into the user's text.

Stand-ins become their spans again, tags return around the matching words, and unknown tokens are
spelled out. Every hypothesis is restored before it is ranked, so that saved lists rank alike.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from jaxdebias.search.requests import Found
from jaxdebias.text.alignment import Alignment, token_links
from jaxdebias.text.spelling import UNKNOWN, mend_words, whole_words
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced_pass import Pair, score_pairs
from jaxdebias.translate.prepare import Part
from jaxdebias.translate.search import FoundList
from jaxdebias.translate.translation import Scored


@dataclasses.dataclass(frozen=True)
class Restorer:
    direction: Direction
    mends_words: bool

    def __call__(self, parts: Sequence[Part], lists: Sequence[FoundList]) -> None:
        """Rewrite the lists whose texts are not simply what their tokens spell."""
        drafts = [
            (part, each, texts)
            for part, each in zip(parts, lists, strict=True)
            if (texts := self._drafts(part, each.found))
        ]
        unsettled = {
            (place, row): Pair(part.line.number, part.tokens, part.span, each.found.tokens_of(row))
            for place, (part, each, texts) in enumerate(drafts)
            for row, text in enumerate(texts)
            if part.masked.needs_alignment(text) or self._may_copy(part, text)
        }
        attended, keys = defaultdict(list), list(unsettled)
        for attention in self.direction.alignment_maps if unsettled else ():
            for index, scored in score_pairs(self.direction, attention, [*unsettled.values()]):
                attended[keys[index]].append(scored)
        for place, (part, each, texts) in enumerate(drafts):
            texts = [self._restore(part, t, attended[place, row]) for row, t in enumerate(texts)]
            # A hypothesis that still shows an unknown token is kept only if all others do too.
            allowed, rows = (part.segment.source or "").count(UNKNOWN), range(len(texts))
            kept = [row for row in rows if texts[row].count(UNKNOWN) <= allowed] or list(rows)
            each.rewrite(each.found.take(kept), [texts[row] for row in kept])

    def _drafts(self, part: Part, found: Found) -> list[str]:
        """The model's own texts, with the unknown tokens filled in that need no attention.

        There are none if the part has nothing to restore.
        """
        target = self.direction.tokenizer.target
        is_unknown = found.tokens == target.specials.get("<unk>", -1)
        has_unknown = self.mends_words and is_unknown.any() and (is_unknown & found.written).any()
        if part.masked.is_plain and not has_unknown:
            return []
        rows = list(map(found.tokens_of, range(len(found.tokens))))
        if not has_unknown:
            return target.decode_all(rows)
        language, source = self.direction.target_language, part.masked.text
        texts = (target.decode_marking(row, UNKNOWN) for row in rows)
        return [
            _unless_forbidden(part, text, mend_words(text, target.alphabet, language, source))
            if UNKNOWN in text
            else text
            for text in texts
        ]

    def _may_copy(self, part: Part, text: str) -> bool:
        """An unknown token is left, and the source has something that the model cannot write."""
        alphabet = self.direction.tokenizer.target.alphabet
        return UNKNOWN in text and bool(alphabet.lost(part.masked.text))

    def _restore(self, part: Part, text: str, layers: Sequence[Scored]) -> str:
        source, tokenizer = part.masked.text, self.direction.tokenizer

        def align(output: str, unbreakable: Sequence[range] = ()) -> Alignment:
            tokens = layers[0].tokens
            source_sizes = tokenizer.source.sizes(part.tokens[part.span.start : part.span.stop])
            target_sizes = tokenizer.target.sizes(tokens)
            said = np.isin(tokens, tokenizer.eos, invert=True)
            links = token_links([scored.attention for scored in layers], said)
            return Alignment(links, source, source_sizes, output, target_sizes, unbreakable)

        def copied(unknown: re.Match[str]) -> str:
            at = align(unknown.string).most_attended(unknown.start())
            word = next((w[0] for w in re.finditer(r"\w+|\S", source) if at < w.end()), "")
            return word if tokenizer.target.alphabet.lost(word) else unknown[0]

        if self._may_copy(part, text):
            mended = re.sub(rf"\w*{UNKNOWN}[\w{UNKNOWN}]*", copied, text)
            text = _unless_forbidden(part, text, mended)
        return part.masked.restore(text, partial(align, text))


def _unless_forbidden(part: Part, text: str, mended: str) -> str:
    """The mended text, or the text as it was if mending has spelled out a forbidden phrase."""
    patterns = map(whole_words, part.line.forbidden)
    return text if any(re.search(each, mended, re.IGNORECASE) for each in patterns) else mended
