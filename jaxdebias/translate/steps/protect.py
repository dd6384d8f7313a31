"""Prepare lines so that the model reads only their prose, and markup and layout are kept."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from jaxdebias.lists.records import Segment
from jaxdebias.markup.blocks import with_structure
from jaxdebias.markup.spans import Marked
from jaxdebias.protection.masking import Masked
from jaxdebias.protection.segmentation import Segmenter, Sentence
from jaxdebias.text.lines import Line
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.prepare import Preparer, fits_one_sentence


class ProtectingPreparer(Preparer):
    def structured(self, lines: Iterable[Line], *, quietly: bool = False) -> Iterable[Line]:
        return with_structure(lines, quietly=quietly)

    def cut(self, line: Line, segmenter: Segmenter) -> tuple[list[Sentence], str]:
        return segmenter.segment(line)

    def __call__(self, lines: Iterable[Line]) -> list[Part]:
        lines = list(lines)
        plain = self._plain_parts(lines)
        others = self._parts_by_line([line for at, line in enumerate(lines) if at not in plain])
        return [part for at in range(len(lines)) for part in plain.get(at) or next(others)]

    def _plain_parts(self, lines: Sequence[Line]) -> dict[int, list[Part]]:
        """Most lines are one sentence of prose, which the model reads as it stands."""
        plain = [at for at, line in enumerate(lines) if self._is_plain(line)]
        room = self._positions - len(self._framing.before) - len(self._framing.after)
        encoded, parts = self._vocabulary.encode_all([lines[at].text for at in plain]), {}
        for at, tokens in zip(plain, encoded, strict=True):
            line, text = lines[at], lines[at].text
            if tokens and fits_one_sentence(text, len(tokens), room):
                empty = Segment(id=line.number, source=text, hypotheses=())
                masked = Masked(text, text, language=self._masker.language)
                framed = self._framed(masked, tokens, empty)
                parts[at] = [Part(line, empty, *framed, Marked(text), masked)]
        return parts

    def _is_plain(self, line: Line) -> bool:
        is_bare = not (line.indent or line.trailing or line.prefix or line.is_code)
        lacks_tag = self._framing.tags and not self._framing.before
        if not is_bare or lacks_tag or line.text.isupper():
            return False
        is_plain = self._segmenter.is_plain_sentence(line.text)
        return is_plain and not self._masker.target.lost(line.text)

    def _mask(
        self, marked: Marked, line: Line, prefix: str = "", acronyms: Sequence[str] = ()
    ) -> Masked:
        return self._masker.mask(marked, prefix, line.plural, acronyms)

    def _needs_alignment(self, masked: Masked) -> bool:
        """Alignment also traces back the unknown token that an unwritable character becomes."""
        return masked.needs_alignment or bool(self._masker.target.lost(masked.text))

    def _unread(self, line: Line, segment: Segment, is_first: bool) -> list[Part]:
        """Such a sentence is all spans, which the model cannot spell. It is kept as it is."""
        kept = f"{segment.before or ('' if is_first else ' ')}{segment.source}"
        return [Part(line, replace(segment, language_tag=None, before=kept))]
