"""Turn the search's tokens back into the user's text: spans, tags, capitals and unknown tokens."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from jaxdebias.search.requests import Found
from jaxdebias.text.alignment import Alignment, token_links
from jaxdebias.text.spelling import UNKNOWN, mend_words
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced_pass import Pair, score_pairs
from jaxdebias.translate.pieces import Piece
from jaxdebias.translate.translation import Scored

Restored = tuple[Found, list[str] | None]
"""Hypotheses with their texts, or with None if plain detokenising gives those."""


@dataclasses.dataclass(frozen=True)
class Restorer:
    direction: Direction
    mends_words: bool

    def __call__(self, pieces: Sequence[Piece], results: Sequence[Found]) -> list[Restored]:
        """Every hypothesis is restored before it is ranked, so that saved lists rank alike."""
        drafts = list(map(self._draft, pieces, results))
        unsettled = [
            (place, row)
            for place, (piece, (_, texts)) in enumerate(zip(pieces, drafts, strict=True))
            for row, text in enumerate(texts or ())
            if piece.masked.needs_alignment(text) or self._may_copy(piece, text)
        ]
        pairs = [
            Pair(pieces[i].line, pieces[i].tokens, pieces[i].span, drafts[i][0].tokens_of(row))
            for i, row in unsettled
        ]
        attended = defaultdict(list)
        for attention in self.direction.alignment_maps if pairs else ():
            for index, scored in score_pairs(self.direction, attention, pairs):
                attended[unsettled[index]].append(scored)
        return [
            self._finish(
                piece,
                found,
                [self._restore(piece, t, attended[place, row]) for row, t in enumerate(texts)],
            )
            if texts
            else (found, None)
            for place, (piece, (found, texts)) in enumerate(zip(pieces, drafts, strict=True))
        ]

    def _draft(self, piece: Piece, found: Found) -> Restored:
        """The model's own text, with the unknown tokens filled in that need no attention."""
        target = self.direction.tokenizer.target
        is_unknown = found.tokens == target.specials.get("<unk>", -1)
        has_unknown = self.mends_words and is_unknown.any() and (is_unknown & found.written).any()
        if piece.masked.is_plain and not has_unknown:
            return found, None
        rows = list(map(found.tokens_of, range(len(found.tokens))))
        if not has_unknown:
            return found, target.decode_all(rows)
        language, source = self.direction.target_language, piece.masked.text
        texts = (target.decode_marking(row, UNKNOWN) for row in rows)
        return found, [
            mend_words(t, target.alphabet, language, source) if UNKNOWN in t else t for t in texts
        ]

    def _may_copy(self, piece: Piece, text: str) -> bool:
        """An unknown token is left, and the source has something that the model cannot write."""
        return UNKNOWN in text and bool(
            self.direction.tokenizer.target.alphabet.lost(piece.masked.text)
        )

    def _restore(self, piece: Piece, text: str, layers: Sequence[Scored]) -> str:
        source, alphabet = piece.masked.text, self.direction.tokenizer.target.alphabet

        def align(output: str, unbreakable: Sequence[range] = ()) -> Alignment:
            tokenizer, tokens = self.direction.tokenizer, layers[0].tokens
            source_sizes = tokenizer.source.sizes(piece.tokens[piece.span.start : piece.span.stop])
            target_sizes = tokenizer.target.sizes(tokens)
            said = np.isin(tokens, tokenizer.eos, invert=True)
            links = token_links([scored.attention for scored in layers], said)
            return Alignment(links, source, source_sizes, output, target_sizes, unbreakable)

        def copied(unknown: re.Match[str]) -> str:
            at = align(unknown.string).most_attended(unknown.start())
            word = next((w[0] for w in re.finditer(r"\w+|\S", source) if at < w.end()), "")
            return word if alphabet.lost(word) else unknown[0]

        if self._may_copy(piece, text):
            text = re.sub(rf"\w*{UNKNOWN}[\w{UNKNOWN}]*", copied, text)
        return piece.masked.restore(text, partial(align, text))

    def _finish(self, piece: Piece, found: Found, texts: list[str]) -> Restored:
        """A hypothesis that still shows an unknown token is kept only if all others do too."""
        whole = [
            row
            for row, text in enumerate(texts)
            if text.count(UNKNOWN) <= piece.text.count(UNKNOWN)
        ]
        return (found.take(whole), [texts[row] for row in whole]) if whole else (found, texts)
