"""TMX, and XLIFF 1 and 2. They are read as streams, and may declare no entities."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse
from xopen import xopen

from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.memory.languages import Languages, Pair, are_alike
from jaxdebias.text.reading import FilePath, label

_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_UNFINISHED = ("new", "initial", "needs-", "fuzzy-")
"""How the XLIFF states begin that mark a target as missing or unchecked."""


def read_xml(path: FilePath, languages: Languages) -> list[Pair]:
    reader = _Reader(label(path), languages)
    try:
        with xopen(path, "rb", threads=0) as file:
            pairs = list(reader.pairs(iterparse(file, ("start", "end"))))
    except DefusedXmlException as error:
        raise JaxdebiasError(
            f"{label(path)} declares an XML entity, and those are never expanded: {error}"
        ) from None
    except JaxdebiasError:
        raise
    except (ParseError, OSError, EOFError, LookupError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise JaxdebiasError(f"cannot read {label(path)}: {cause}") from None
    if reader.found and not pairs:
        raise JaxdebiasError(
            f"{label(path)} has no translations from {languages.source} to {languages.target}. "
            f"Its languages are {', '.join(sorted(reader.found))}"
        )
    return pairs


class _Reader:
    def __init__(self, origin: str, wanted: Languages) -> None:
        self._origin, self._wanted, self._declared = origin, wanted, Languages(None, None)
        self.found: set[str] = set()
        """The languages of the entries that were passed over."""

    def pairs(self, events: Iterator[tuple[str, Element]]) -> Iterator[Pair]:
        ancestors = list[Element]()
        for event, element in events:
            if event == "start":
                self._enter(element, is_root=not ancestors)
                ancestors.append(element)
            elif (name := ancestors.pop().tag) in ("tu", "trans-unit", "unit"):
                yield from self._of_tmx(element) if name == "tu" else self._of_xliff(element)
                del ancestors[-1][:]  # So that memory does not grow with the file.

    def _enter(self, element: Element, is_root: bool) -> None:
        element.tag, given = element.tag.rpartition("}")[2], element.attrib
        if is_root and element.tag not in ("tmx", "xliff"):
            raise JaxdebiasError(f"{self._origin} is neither TMX nor XLIFF, but <{element.tag}>")
        if source := given.get("srcLang") or given.get("source-language"):
            self._declared = Languages(source, given.get("trgLang") or given.get("target-language"))
        elif element.tag == "header" and given.get("srclang", "*all*") != "*all*":
            self._declared = Languages(given["srclang"], None)

    def _of_tmx(self, unit: Element) -> Iterator[Pair]:
        texts = {
            variant.get(_LANG) or variant.get("lang") or "": _text(segment, {})
            for variant in unit.findall("tuv")
            if (segment := variant.find("seg")) is not None
        }
        source = _nearest(self._wanted.source or self._declared.source, list(texts))
        others = [code for code in texts if code != source]
        if self._wanted.target is None and len(others) > 1:
            raise JaxdebiasError(
                f"{self._origin} holds {', '.join(texts)}. Choose two, with source_lang and "
                "target_lang"
            )
        if source is not None and (target := _nearest(self._wanted.target, others)) is not None:
            yield texts[source], texts[target]
        else:
            self.found.update(texts)

    def _of_xliff(self, unit: Element) -> Iterator[Pair]:
        """Version 1 has a source and a target in each unit, and version 2 in each segment."""
        source, target = self._declared
        forwards, backwards = self._wanted.suit(source, target), self._wanted.suit(target, source)
        if not (forwards or backwards):
            self.found.update(filter(None, self._declared))
            return
        codes = {data.get("id", ""): data.text or "" for data in unit.iter("data")}
        for each in unit.findall("segment") or [unit]:
            left, right = each.find("source"), each.find("target")
            if left is not None and right is not None and _is_finished(unit, each, right):
                pair = _text(left, codes), _text(right, codes)
                yield pair if forwards else (pair[1], pair[0])


def _nearest(wanted: str | None, codes: list[str]) -> str | None:
    """The same code if it is there, and else the first for the same language."""
    same = [code for code in codes if wanted and code.lower() == wanted.lower().replace("_", "-")]
    return next(iter(same or [code for code in codes if are_alike(wanted, code)]), None)


def _is_finished(*elements: Element) -> bool:
    states = [each.get(key, "") for each in elements for key in ("state", "state-qualifier")]
    is_barred = any(each.get(key) == "no" for each in elements for key in ("translate", "approved"))
    return not (is_barred or any(state.startswith(_UNFINISHED) for state in states))


def _text(element: Element, codes: dict[str, str]) -> str:
    """The text, with the original markup that its inline elements stand for, where they say."""
    parts = [element.text or ""]
    for child in element:
        opening = codes.get(child.get("dataRef") or child.get("dataRefStart") or "-")
        inner = _text(child, codes)
        shown = opening or ("" if inner else child.get("equiv-text") or child.get("equiv") or "")
        parts += [shown, inner, codes.get(child.get("dataRefEnd", "-"), ""), child.tail or ""]
    return "".join(parts)
