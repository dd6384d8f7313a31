"""Write the missing targets of an XLIFF file, and mark them for review."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress

from jaxdebias.documents import Format, Record, Source, Translate, spliced, xliff_segments, xml
from jaxdebias.documents.codes import Coded, with_attributes, written
from jaxdebias.documents.languages import are_alike, tag_of
from jaxdebias.documents.xliff_segments import Segment, is_empty, languages_of
from jaxdebias.documents.xml import Element
from jaxdebias.documents.xml_codes import pieces_of
from jaxdebias.errors import JaxdebiasError

_TAG = re.compile(r"""<([^\s/>]+|/[^\s>]+)(?:[^>"']|"[^"]*"|'[^']*')*+>""")
_FOR_REVIEW = {
    "target": {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    "segment": {"state": "initial", "subState": "jaxdebias:needs-review"},
    "seg": {"conf": "Draft", "origin": "mt"},
}
"""By the element that holds the state: in version 1, in version 2, and for Trados."""
_UNTRANSLATED = ("new", "needs-translation", "initial")
_Edit = tuple[int, int, str]


def own_records(source: Source) -> Iterator[Record]:
    """The finished segments, with their codes spelled as in the texts that `rewrite` asks for."""
    with suppress(JaxdebiasError):  # A template in the source's language has none.
        yield from xliff_segments.records(source, _units(source), with_markup=False)


def rewrite(source: Source, translate: Translate) -> str:
    return spliced(source.text, _Writer(source, translate).edits())


def _units(source: Source) -> list[Element]:
    """Those for our languages. A template may name the source's language as its target too."""
    root, *units = xml.units(source, [source.text], xliff_segments.UNITS)
    if root.name != "xliff":
        raise source.fault(root.start[0], f"it is not XLIFF, but <{root.name}>")

    def suits(first: str | None, second: str | None) -> bool:
        return source.languages.suit(first, None if first and are_alike(first, second) else second)

    ours = [unit for unit in units if suits(*languages_of(unit))]
    if units and not ours:
        raise source.languages.mismatch(source.name, *languages_of(units[0]))
    return ours


class _Writer:
    def __init__(self, source: Source, translate: Translate) -> None:
        self._source, self._translate = source, translate

    def edits(self) -> Iterator[_Edit]:
        units = {unit: list(xliff_segments.segments(unit)) for unit in _units(self._source)}
        unmarked = [s for own in units.values() for s in own if s.target and not s.is_confirmed]
        # Some tools begin each target as a copy of its source. A few copies are meant, though.
        are_prefilled = 2 * sum(each.is_copy for each in unmarked) > len(unmarked)
        headers = dict[Element, None]()
        for unit, own in units.items():
            if missing := [each for each in own if _is_missing(each, are_prefilled)]:
                yield from self._of_unit(unit, missing)
                header = unit
                while header.parent and not header.get("source-language"):
                    header = header.parent
                headers[header] = None
        for header in headers if (target := self._source.languages.target) else ():
            key = "trgLang" if header.name == "xliff" else "target-language"
            if not (header.get(key) and are_alike(header.get(key), target)):
                yield self._with_attributes(header, {key: tag_of(target)})

    def _of_unit(self, unit: Element, missing: list[Segment]) -> Iterator[_Edit]:
        texts = {each: self._translated(each) for each in missing}
        for each in missing:
            if each.marks:
                yield self._with_attributes(each.marks, _FOR_REVIEW[each.marks.name])
        if unit.name == "unit":
            yield from (self._target(s.source, s.target, text, {}) for s, text in texts.items())
            return
        if unit.get("status"):
            yield self._with_attributes(unit, {"mq:status": "MachineTranslated"})
        target, segmented = unit.first("target"), unit.first("seg-source")
        if missing[0].source.name == "source" or not segmented:
            text = texts[missing[0]]
        else:
            text = self._segmented(segmented if is_empty(target) or not target else target, texts)
        yield self._target(segmented or missing[0].source, target, text, _FOR_REVIEW["target"])

    def _segmented(self, frame: Element, texts: dict[Segment, str]) -> str:
        """The content of a target, or of a `seg-source`, with these segments written into it."""
        (_, start, stop, _), edits = self._bounds(frame), []
        for each, text in texts.items():
            old = each.source if frame.name == "seg-source" else each.target
            begin, *_, end = self._bounds(old) if old else (stop, stop)
            edits.append((begin - start, end - start, self._filled(old or each.source, text, {})))
        return spliced(self._source.text[start:stop], edits)

    def _translated(self, segment: Segment) -> str:
        coded = Coded(pieces_of(segment.source, self._tags), wraps=False)
        asked = self._source.text_at(self._bounds(segment.source)[0], coded.text, segment.context)
        pieces = coded.restored(self._translate(asked).text)
        return written(pieces, lambda text: html.escape(text, quote=False).replace("\r", "&#13;"))

    def _target(self, after: Element, old: Element | None, text: str, marks: dict) -> _Edit:
        """Fill a target, or add one after its source, with the same indentation."""
        if old:
            language = self._source.languages.target
            if language and not are_alike(old.get("lang"), language):
                marks = marks | {"xml:lang": tag_of(language)}
            return self._bounds(old)[0], self._bounds(old)[3], self._filled(old, text, marks)
        start, *_, stop = self._bounds(after)
        name = re.sub(r"(seg-)?source$", "target", self._name(after))
        marks = marks | ({"xml:space": after.get("space")} if after.get("space") else {})
        indent = self._source.text[max(start - after.start[1], start - 200) : start]
        gap = "" if indent.strip() else self._source.newline + indent
        return stop, stop, f"{gap}{with_attributes(f'<{name}>', marks)}{text}</{name}>"

    def _filled(self, element: Element, text: str, marks: dict[str, str]) -> str:
        opening = re.sub(r"\s*/>$", ">", self._tags(element)[0])
        return f"{with_attributes(opening, marks)}{text}</{self._name(element)}>"

    def _with_attributes(self, element: Element, values: dict[str, str]) -> _Edit:
        tag = self._tag_at(element.start)
        return *tag.span(), with_attributes(tag[0], values)

    def _name(self, element: Element) -> str:
        return self._tag_at(element.start)[1]

    def _tags(self, element: Element) -> tuple[str, str, str]:
        (start, first, last, stop), text = self._bounds(element), self._source.text
        return text[start:first], text[first:last], text[last:stop]

    def _bounds(self, element: Element) -> tuple[int, int, int, int]:
        """Where its start tag begins and ends, and then its end tag."""
        tag = self._tag_at(element.start)
        if tag[0].endswith("/>"):
            return tag.start(), tag.end(), tag.end(), tag.end()
        return *tag.span(), *self._tag_at(element.end).span()

    def _tag_at(self, place: tuple[int, int]) -> re.Match[str]:
        tag = _TAG.match(self._source.text, self._source.line_starts[place[0] - 1] + place[1])
        assert tag
        return tag


def _is_missing(segment: Segment, are_prefilled: bool) -> bool:
    if segment.is_locked or segment.is_signed or is_empty(segment.source):
        return False
    is_filler = segment.mark("state") in _UNTRANSLATED or are_prefilled
    return is_empty(segment.target) or (segment.is_copy and is_filler and not segment.is_confirmed)


XLIFF = Format(rewrite, xml.DECLARATION, own_records)
