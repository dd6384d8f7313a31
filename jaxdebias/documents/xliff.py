"""Write the missing targets of an XLIFF file, and mark them for review."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress

from jaxdebias.documents import Format, Record, Source, Translate, xliff_segments, xml
from jaxdebias.documents.codes import Coded, render, with_attributes
from jaxdebias.documents.languages import are_alike, tag_of
from jaxdebias.documents.xliff_segments import Segment, is_empty, languages_of
from jaxdebias.documents.xml import Element, Markup
from jaxdebias.documents.xml_codes import pieces_of
from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.edits import Edit, apply

_FOR_REVIEW = {
    "target": {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    "segment": {"state": "initial", "subState": "jaxdebias:needs-review"},
    "seg": {"conf": "Draft", "origin": "mt"},
}
"""The attributes for the element that holds the state: in version 1, in version 2 and in Trados."""


def records(source: Source) -> Iterator[Record]:
    """The finished segments, with their codes as the numbered tags of the texts to translate."""
    with suppress(JaxdebiasError):  # A template in the source's language has none.
        yield from xliff_segments.records(source, _units(source), with_markup=False)


def edits(source: Source, translate: Translate) -> Iterator[Edit]:
    units = {unit: list(xliff_segments.segments(unit)) for unit in _units(source)}
    drafts = [s for segments in units.values() for s in segments if s.target and not s.is_confirmed]
    # Some tools prefill each target with its source. If only a few are copies, those are meant.
    is_prefilled = sum(each.is_copy for each in drafts) > len(drafts) / 2
    headers = set()
    for unit, segments in units.items():
        if missing := [each for each in segments if each.needs_target(is_prefilled)]:
            texts = {each: _translate(source, each, translate) for each in missing}
            yield from _fill_unit(source, unit, texts)
            header = unit
            while header.parent and not header.get("source-language"):
                header = header.parent
            headers.add(header)
    for header in headers if (target := source.languages.target) else ():
        key = "trgLang" if header.name == "xliff" else "target-language"
        if not (header.get(key) and are_alike(header.get(key), target)):
            yield _set_attributes(source, header, {key: tag_of(target)})


def _units(source: Source) -> list[Element]:
    """The units in the wanted languages. A template may give its source language as target too."""
    root, *units = xml.units(source, [source.text], xliff_segments.UNITS)
    if root.name != "xliff":
        raise source.error(root.line, f"it is not XLIFF, but <{root.name}>")

    def suits(first: str | None, second: str | None) -> bool:
        return source.languages.suit(first, None if first and are_alike(first, second) else second)

    wanted = [unit for unit in units if suits(*languages_of(unit))]
    if units and not wanted:
        raise source.languages.mismatch(source.name, *languages_of(units[0]))
    return wanted


def _translate(source: Source, segment: Segment, translate: Translate) -> str:
    coded = Coded(pieces_of(segment.source, source), wraps=False)
    asked = source.text_at(segment.source.markup(source).start, coded.text, segment.context)
    pieces = coded.restore(translate(asked).text)
    return render(pieces, lambda text: html.escape(text, quote=False).replace("\r", "&#13;"))


def _fill_unit(source: Source, unit: Element, texts: dict[Segment, str]) -> Iterator[Edit]:
    for each in texts:
        if each.state_holder:
            yield _set_attributes(source, each.state_holder, _FOR_REVIEW[each.state_holder.name])
    if unit.name == "unit":  # In version 2, each segment has its own target.
        yield from (_set_target(source, s.source, s.target, text, {}) for s, text in texts.items())
        return
    if unit.get("status"):
        yield _set_attributes(source, unit, {"mq:status": "MachineTranslated"})
    (first, text), *_ = texts.items()
    target, segmented = unit.find("target"), unit.find("seg-source")
    if segmented and first.source.name == "mrk":
        frame = target if target and not is_empty(target) else segmented
        text = _with_segments(source, frame, texts)
    yield _set_target(source, segmented or first.source, target, text, _FOR_REVIEW["target"])


def _with_segments(source: Source, frame: Element, texts: dict[Segment, str]) -> str:
    """The content of a `target` or a `seg-source`, with these segments written into it."""
    whole, changes = frame.markup(source), []
    offset, end = whole.start + len(whole.opening), len(whole.content)
    for each, text in texts.items():
        old = each.source if frame.name == "seg-source" else each.target
        markup = (old or each.source).markup(source)
        span = (markup.start - offset, markup.stop - offset) if old else (end, end)
        changes.append(Edit(*span, _with_content(markup, text, {})))
    return apply(whole.content, changes)


def _set_target(
    source: Source, after: Element, old: Element | None, text: str, state: dict
) -> Edit:
    """Fill the `old` target, or else add one after its source, with the same indentation."""
    markup, language = (old or after).markup(source), source.languages.target
    if old:
        if language and not are_alike(old.get("lang"), language):
            state = state | {"xml:lang": tag_of(language)}
        return Edit(markup.start, markup.stop, _with_content(markup, text, state))
    if after.get("space"):
        state = state | {"xml:space": after.get("space")}
    name = re.sub(r"(seg-)?source$", "target", markup.name)
    indent = source.text[markup.start - min(after.column, 200) : markup.start]
    gap = "" if indent.strip() else source.newline + indent
    opening = with_attributes(f"<{name}>", state)
    return Edit(markup.stop, markup.stop, f"{gap}{opening}{text}</{name}>")


def _with_content(element: Markup, text: str, attributes: dict[str, str]) -> str:
    opening = re.sub(r"\s*/>$", ">", element.opening)
    return f"{with_attributes(opening, attributes)}{text}</{element.name}>"


def _set_attributes(source: Source, element: Element, values: dict[str, str]) -> Edit:
    _, start, opening, *_ = element.markup(source)
    return Edit(start, start + len(opening), with_attributes(opening, values))


XLIFF = Format(edits, xml.DECLARATION, records)
