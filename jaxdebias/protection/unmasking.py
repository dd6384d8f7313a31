"""Turn the model's output for a masked sentence into the user's text."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from jaxdebias.markup import accelerators
from jaxdebias.protection import directives, mending
from jaxdebias.protection.draft import Draft
from jaxdebias.protection.locating import place_tokens
from jaxdebias.protection.masking import Masked
from jaxdebias.protection.tags import place_tags
from jaxdebias.text.alignment import Alignment
from jaxdebias.text.edits import Edit, apply
from jaxdebias.text.notices import Notice


class Unmasked(NamedTuple):
    text: str
    mend_count: int = 0
    """How many of the model's errors were fixed here. A hypothesis with fewer is better."""
    notices: tuple[Notice, ...] = ()


def unmask(
    masked: Masked,
    output: str,
    align: Callable[[], Alignment],
    language: str | None = None,
    *,
    checks: bool = True,
    is_cut_off: bool = False,
) -> Unmasked:
    """Put spans and tags back into an output in the target `language`.

    `align` is called only if it is needed, and never unless `masked.needs_alignment`. With
    `checks`, loops, wrong currencies and the like are mended too.
    """
    draft = Draft(masked, masked.text if _is_one_entry(masked) else output, align, language)
    place_tokens(draft)
    if checks:
        spans = [(token.spelling, token.text) for token in draft.tokens if token.role == "span"]
        proposed = mending.proposals(draft.output, masked.text, spans, is_cut_off=is_cut_off)
        draft.mends += mending.accepted(proposed, draft.output, masked, language)
        draft.mends += directives.percent_signs(draft)
    if masked.tags:
        draft.tags = list(_not_in(draft.prefix.text, place_tags(masked.tags, draft.alignment)))
    directives.keep_arguments(draft)
    return _assembled(draft)


def _not_in(prefix: str, tags: Iterable[Edit]) -> Iterator[Edit]:
    """The tags that the user has not written already, in a target prefix."""
    for tag in tags:
        if tag.text.strip() and tag.text.strip() in prefix:
            prefix = prefix.replace(tag.text.strip(), "", 1)
        else:
            yield tag


def _is_one_entry(masked: Masked) -> bool:
    """Whether the sentence is just one glossary entry, whose target is then its translation."""
    tokens = masked.placeholder_tokens
    if masked.tags or masked.prefix[1] or [token.role for token in tokens] != ["entry"]:
        return False
    return not any(map(str.isalnum, masked.text.replace(tokens[0].spelling, "", 1)))


def _assembled(draft: Draft) -> Unmasked:
    """Apply the draft's edits, except within the prefix, which is written as the user gave it."""
    prefix = draft.prefix
    mends = [mend for mend in draft.mends if mend.edit.start >= prefix.stop]
    mending_edits = [mend.edit for mend in mends]
    accelerator = _mark_accelerator(draft, [prefix, *mending_edits])
    placed = (edit for _, edit in sorted(draft.placed.items()) if edit.start >= prefix.stop)
    spans = sorted(placed, key=lambda edit: (edit.start, edit.stop))
    # Edits at one offset apply in this order, so an opening tag precedes the span that it wraps.
    edits = [prefix, *draft.tags, *spans, *_unpadding(draft), *mending_edits, *accelerator]
    text = apply(draft.output, edits, draft.styled).strip(" ")
    if directives.OUT_OF_ORDER in draft.notices:  # Directives within tags appear only now.
        text = directives.in_order_of(draft.masked.source, text)
    notices = draft.notices + [Notice(mend.kind, mend.message) for mend in mends]
    return Unmasked(text, draft.faults + len(mends), tuple(dict.fromkeys(notices)))


def _unpadding(draft: Draft) -> Iterator[Edit]:
    """Edits that delete the spaces which masking added around placeholder tokens."""
    tagged = {tag.start for tag in draft.tags}
    for index, (start, stop, _) in draft.placed.items():
        for at, is_padded in zip((start - 1, stop), draft.tokens[index].padding, strict=True):
            is_space = at >= draft.prefix.stop and draft.output[at : at + 1] == " "
            if is_padded and is_space and start < stop and not tagged & {at, at + 1}:
                yield Edit(at, at + 1)


def _mark_accelerator(draft: Draft, others: list[Edit]) -> list[Edit]:
    """Edits that add the menu accelerator, as in `&File`. In a term, update `draft.placed`."""
    key = draft.masked.accelerator
    if not key or key[0] in draft.prefix.text:
        return []
    if edit := accelerators.marking(key, draft.output, [*others, *draft.placed.values()]):
        return [edit]
    for index, word in draft.placed.items():
        if draft.tokens[index].role != "span" and (edit := accelerators.marking(key, word.text)):
            draft.placed[index] = word._replace(text=apply(word.text, [edit]))
            return []
    return [accelerators.appended(key, draft.output)]
