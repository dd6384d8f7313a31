"""TMX, in which each unit holds one text in any number of languages."""

from collections.abc import Iterable, Iterator

from jaxdebias.documents import Record, Source
from jaxdebias.documents.languages import Languages, are_alike, regional_fit
from jaxdebias.documents.xml import Element
from jaxdebias.documents.xml_codes import entry_of
from jaxdebias.errors import JaxdebiasError

UNITS = ("header", "tu")
_CONTEXT = ("file", "id", "path", "prev", "next")
"""The properties by which OmegaT ties a translation to one place."""


def records(source: Source, units: Iterable[Element]) -> Iterator[Record]:
    (source_lang, target_lang), others, is_used = source.languages, set[str](), False
    for unit in units:
        if unit.name == "header":
            source_lang = source_lang or unit.get("srclang").replace("*all*", "")
            continue
        variants = {each.get("lang"): each for each in unit.findall("tuv")}
        left = _nearest(source_lang, variants)
        rest = [code for code in variants if code != left]
        if target_lang is None and len(rest) > 1:
            raise JaxdebiasError(
                f"{source.name} holds {', '.join(variants)}. Choose two, with source_lang and "
                "target_lang"
            )
        if left is None or (right := _nearest(target_lang, rest)) is None:
            others.update(variants)
            continue
        is_used = True
        first, second = variants[left].find("seg"), variants[right].find("seg")
        if first and second:
            context = " ".join(p.text for p in unit.findall("prop") if p.get("type") in _CONTEXT)
            date = variants[right].inherited("changedate") or second.inherited("creationdate")
            yield Record(*entry_of(first, second, {}), context, None, unit.line, right, date)
    if others and not is_used:
        raise Languages(source_lang, target_lang).not_among(source.name, others)


def _nearest(wanted: str | None, codes: Iterable[str]) -> str | None:
    alike = (code for code in codes if are_alike(wanted, code))
    return max(alike, key=lambda code: regional_fit(wanted, code), default=None)
