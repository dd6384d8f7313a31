"""Cut and mask an entry of a translation memory, just as a new line is."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import regex
from msgspec.structs import replace

from jaxdebias.lists.records import MemoryMatch
from jaxdebias.markup.messages import has_directive, without_directives
from jaxdebias.protection.masking import Masked, PlaceholderToken
from jaxdebias.protection.segmentation import Segmenter
from jaxdebias.text.lines import Line
from jaxdebias.text.words import units_of
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.memory.adapting import in_quotes
from jaxdebias.translate.memory.index import similarity
from jaxdebias.translate.memory.typography import renumbered
from jaxdebias.translate.part import FuzzyMatch, Part
from jaxdebias.translate.steps.prepare import Preparer

_Quoting: TypeAlias = dict[tuple[str, str], tuple[str, str]]

_OPENS, _CLOSES = r"""(?:[«‹]\s?|[»„“”‚‘'"`「])""", r"""(?:\s?[»›]|[«“”‘’'"」])"""


class EntrySentences:
    def __init__(self, direction: Direction, preparer: Preparer, *, split: bool) -> None:
        self._prepare, language = preparer, direction.target_language if split else None
        self._segmenter = Segmenter(direction.tokenizer.target.alphabet, language)

    def __call__(self, match: MemoryMatch, new: Part) -> Iterator[FuzzyMatch]:
        """The entry's sentences, each with its similarity to the new part as the model reads them.

        Sentences are paired in order. If several cannot be, the entry is of no use: one
        sentence's vote for the whole target would bring in what the others said.
        """
        line = Line(0, f"{new.segment.language_tag or ''} {match.source}".lstrip())
        parts = [part for part in self._prepare([line]) if part.tokens]
        whole = renumbered(match, new.segment.source or "")
        sentences, _ = self._prepare.cut(Line(0, whole), self._segmenter)
        targets = [str(each.marked) for each in sentences]
        if len(parts) == 1 and len(targets) != 1:
            targets = [whole]
        if len(targets) != len(parts):
            return
        for part, target in zip(parts, targets, strict=True):
            nearness = similarity(units_of(new.masked.text), units_of(part.masked.text))
            yield FuzzyMatch(match._replace(similarity=nearness), part, *_masked_like(part, target))


def quoted_like(masked: Masked, fuzzy_matches: Sequence[FuzzyMatch]) -> Masked:
    """Quote each placeholder as the nearest fuzzy match with such a placeholder does."""
    quoting = {old: new for each in fuzzy_matches[::-1] for old, new in each.quoting.items()}
    return replace(
        masked, placeholder_tokens=[_requoted(s, quoting) for s in masked.placeholder_tokens]
    )


def _masked_like(part: Part, target: str) -> tuple[str, _Quoting]:
    """The target with its source's placeholder tokens and no tags, and how it quotes the spans."""
    quoting, tags = _Quoting(), list(part.masked.tags)
    before, after = (
        r"\s*".join(map(regex.escape, "".join((edge or "").split())))
        for edge in (part.segment.before, part.segment.after)
    )
    target = regex.sub(f"^{before}|{after}$", "", target)  # The model never sees these.
    for tag in tags:
        tags += tag.inner
        for text in filter(None, (tag.opening.strip(), tag.closing)):
            target = target.replace(text, "", 1)
    for placeholder_token in (
        each for each in part.masked.placeholder_tokens if each.role == "span"
    ):
        left, inner, right = in_quotes(placeholder_token.text)
        marks = (_OPENS, _CLOSES) if left else ("", "")
        if found := regex.search(f"({marks[0]}){regex.escape(inner)}({marks[1]})", target):
            quoting |= {(left, right): (found[1], found[2])} if left else {}
            target = f"{target[: found.start()]}{placeholder_token.spelling}{target[found.end() :]}"
        else:
            target = target.replace(inner, placeholder_token.spelling, 1)
    if part.masked.accelerator:
        target = target.replace(part.masked.accelerator[0], "", 1)
    return " ".join(without_directives(target).split()), quoting


def _requoted(placeholder_token: PlaceholderToken, quoting: _Quoting) -> PlaceholderToken:
    """Round anything but a placeholder, the quotes may be part of what must be kept."""
    left, inner, right = in_quotes(placeholder_token.text)
    if placeholder_token.role != "span" or not (has_directive(inner) or inner.startswith("{")):
        return placeholder_token
    left, right = quoting.get((left, right), (left, right))
    return placeholder_token._replace(text=f"{left}{inner}{right}")
