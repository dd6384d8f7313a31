"""Keep a translation valid as a format string, whose `%s` and `{}` are filled in order."""

import re
from collections.abc import Iterator

from jaxdebias.markup.messages import UNNUMBERED, has_directive
from jaxdebias.protection.draft import Draft
from jaxdebias.protection.mending import Mend
from jaxdebias.text.edits import Edit, deletion
from jaxdebias.text.notices import Notice

OUT_OF_ORDER = Notice(
    "placeholder",
    "the model reordered directives that a program fills in order, so they were put back, "
    "which may swap their meaning. Number them in the source, as in %1$s",
)
_ONLY_IN_C = re.compile(r"%[-+#\d.]*+(?:(?:hh|ll|[hljz])[diux]|@)")


def percent_signs(draft: Draft) -> Iterator[Mend]:
    """Mends that escape or drop each `%` which the model added to a format string."""
    spans = (token.text for token in draft.tokens if token.role == "span")
    if "%" in draft.masked.text or not any(map(has_directive, spans)):
        return
    percentages = {edit.stop for edit in draft.placed.values() if edit.text.endswith("%%")}
    for found in re.finditer(r"\s?(%)", draft.output):
        if found.start() in percentages:
            yield Mend(deletion(draft.output, *found.span(1)), "the model repeated a %")
        elif draft.is_free(*found.span(1)):
            yield Mend(Edit(*found.span(1), "%%"), "the model wrote a %, which was escaped")


def keep_arguments(draft: Draft) -> None:
    """Number the directives if the model moved them, or else put them back in the source's order.

    Tags may hold directives too, as `<a href="%s">` does.
    """
    source, placed, tags = draft.masked.source, draft.placed, draft.tags
    spans = [index for index in sorted(placed) if draft.tokens[index].role == "span"]
    spans = [index for index in spans if UNNUMBERED.search(placed[index].text)]
    if not (spans or tags) or len(directives := [d[0] for d in UNNUMBERED.finditer(source)]) < 2:
        return
    edits = [*tags, *(placed[index] for index in spans)]
    arguments = _arguments(source, edits)
    as_written = sorted(zip(edits, arguments, strict=True), key=lambda pair: pair[0].start)
    order = [argument for _, own in as_written for argument in own]
    if order == sorted(order):
        return

    # A format must number all its directives or none, and a prefix is written as it was given.
    is_whole = len(directives) == draft.masked.directives and not draft.prefix.text
    if is_whole and (forms := _numbered(directives, source)):
        for at, own in enumerate(arguments):
            text = _with_directives(edits[at].text, [forms[argument] for argument in own])
            edits[at] = edits[at]._replace(text=text)
        draft.tags = edits[: len(tags)]
        placed.update(zip(spans, edits[len(tags) :], strict=True))
        draft.faults += 1
        draft.notices.append(Notice("mended", "directives changed places, and were numbered"))
    else:
        slots = sorted((placed[index][:2], index, placed[index].text) for index in spans)
        for right, (where, wrong, text) in zip(spans, slots, strict=True):
            text = text.replace(draft.tokens[wrong].text, draft.tokens[right].text)
            placed[right] = Edit(*where, text)
        draft.faults += 2
        draft.notices.append(OUT_OF_ORDER)


def in_order_of(source: str, text: str) -> str:
    """The text with its unnumbered directives in the source's order, if both have the same ones.

    >>> in_order_of("%d of %s", "%s: %d")
    '%d: %s'
    """
    wanted, found = ([d[0] for d in UNNUMBERED.finditer(each)] for each in (source, text))
    return _with_directives(text, wanted) if sorted(wanted) == sorted(found) else text


def _arguments(source: str, edits: list[Edit]) -> list[range]:
    """For each edit, the indices of the source's directives that its text holds."""
    free = dict(enumerate(found.start() for found in UNNUMBERED.finditer(source)))
    held = []
    for text in (edit.text.strip() for edit in edits):
        offsets = [found.start() for found in UNNUMBERED.finditer(text)]
        fits = (index for index, at in free.items() if source.startswith(text, at - offsets[0]))
        first = next(fits, None) if offsets else None
        held.append(range(0) if first is None else range(first, first + len(offsets)))
        for index in held[-1]:
            free.pop(index, None)
    return held


def _numbered(directives: list[str], source: str) -> list[str] | None:
    """The directives with their arguments' numbers, or None if the format may not allow those.

    Python's `%` has no numbers, so `%s` gets one only in a source that is surely for C.

    >>> _numbered(["{}", "{:>5}"], ""), _numbered(["%s"], "%s %zu"), _numbered(["%s"], "%s %d")
    (['{0}', '{1:>5}'], ['%1$s'], None)
    """
    if all(each[0] == "{" for each in directives):
        return [f"{{{index}{each[1:]}" for index, each in enumerate(directives)]
    are_standard = all("*" not in each and each[-1] in "cdefgiopsuxX@" for each in directives)
    if are_standard and _ONLY_IN_C.search(source):
        return [f"%{index}${each[1:]}" for index, each in enumerate(directives, 1)]
    return None


def _with_directives(text: str, directives: list[str]) -> str:
    remaining = iter(directives)
    return UNNUMBERED.sub(lambda found: next(remaining, found[0]), text)
