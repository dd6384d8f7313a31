"""Restore lists under `protect=False`, where the output stays as the model wrote it.

Only a glossary's targets are written in.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial

from jaxdebias.protection.unmasking import Unmasked, unmask
from jaxdebias.text.notices import Notice
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.found_list import FoundList
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.restore import alignment_of, has_unknown

_UNWRITTEN = Notice("unknown_character", "the model wrote an unknown token, which is left out")


@dataclasses.dataclass(frozen=True)
class VerbatimRestorer:
    direction: Direction

    def __call__(self, parts: Sequence[Part], lists: Sequence[FoundList]) -> None:
        for part, each in zip(parts, lists, strict=True):
            if not part.masked.is_plain or has_unknown(each.found, self.direction.tokenizer):
                restored = (self._restore(part, each, row) for row in range(len(each.lengths)))
                texts, _, notices = zip(*restored, strict=True)
                each.rewrite(each.found, texts, notices)

    def leaders(self, chosen: Sequence[tuple[Part, FoundList, int]]) -> list[Unmasked | None]:
        FoundList.decode([each for _, each, _ in chosen], [[row] for *_, row in chosen])
        return [self._restore(*each) for each in chosen]

    def _restore(self, part: Part, each: FoundList, row: int) -> Unmasked:
        (text,), tokenizer = each.texts([row]), self.direction.tokenizer
        restored = Unmasked(text)
        if not part.masked.is_plain:
            align = partial(alignment_of, part, each.found, row, text, tokenizer)
            language = self.direction.target_language
            restored = unmask(part.masked, text, align, language, checks=False)
        if tokenizer.target.specials.get("<unk>", -1) in each.found.tokens_of(row):
            return restored._replace(notices=(*restored.notices, _UNWRITTEN))
        return restored
