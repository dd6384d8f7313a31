"""The segments of XLIFF 1 and 2, and their states as each tool records them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxdebias.documents import Record, Source
from jaxdebias.documents.languages import Languages
from jaxdebias.documents.xml import Element
from jaxdebias.documents.xml_codes import entry_of

UNITS = ("trans-unit", "unit")
_UNTRANSLATED = ("new", "needs-translation", "initial")
_UNFINISHED = re.compile(r"new|initial|needs|fuzzy|draft|reject|suggestion|-mt\b", re.IGNORECASE)
_SIGNED_OFF = ("final", "signed-off", "reviewed")
_CONFIRMED = re.compile(r"Translated|Approved\w+|\w+Confirmed|Proofread")
"""The states of Trados and of memoQ in which a person has confirmed the target."""


class Segment(NamedTuple):
    unit: Element
    source: Element
    target: Element | None
    state_holder: Element | None
    """The `segment` of version 2, or the `seg` of Trados."""

    def get(self, name: str) -> str:
        """An attribute of the target, or else of the nearest element that describes it."""
        whole_target = self.unit.find("target") if self.unit.name == "trans-unit" else None
        holders = (self.target, self.state_holder, whole_target, self.unit)
        return next((value for each in holders if each and (value := each.get(name))), "")

    @property
    def is_translatable(self) -> bool:
        return self.source.inherited("translate") != "no"

    @property
    def is_signed_off(self) -> bool:
        is_approved = self.get("state") in _SIGNED_OFF or self.get("approved") == "yes"
        return is_approved or bool(_CONFIRMED.fullmatch(self.get("conf") or self.get("status")))

    @property
    def is_confirmed(self) -> bool | None:
        """Whether a person has confirmed the target, or None if the file does not say."""
        if (self.state_holder and self.state_holder.name == "seg") or self.get("status"):
            return self.is_signed_off  # Trados and memoQ mark every confirmed target.
        states = " ".join(map(self.get, ("state", "state-qualifier", "subState")))
        if self.is_signed_off and "reject" not in states:
            return True
        if _UNFINISHED.search(states) or self.get("approved") == "no":
            return False
        if confirmed := self.get("confirmed"):  # Phrase counts the steps that have confirmed it.
            return confirmed != "0"
        return True if self.get("state") else None

    @property
    def is_copy(self) -> bool:
        return bool(self.target and self.target.text.split() == self.source.text.split())

    @property
    def context(self) -> str:
        return self.unit.get("resname", "name")

    def needs_target(self, is_prefilled: bool) -> bool:
        """In a file that `is_prefilled`, any unconfirmed copy of the source counts as empty."""
        is_locked = self.get("locked") in ("true", "locked", "yes") or not self.is_translatable
        if is_locked or self.is_signed_off or is_empty(self.source):
            return False
        is_filler = self.is_copy and (is_prefilled or self.get("state") in _UNTRANSLATED)
        return is_empty(self.target) or (is_filler and not self.is_confirmed)


def segments(unit: Element) -> Iterator[Segment]:
    """Version 2 has `segment` elements. Version 1 may mark segments in a `seg-source`."""
    for each in unit.findall("segment"):
        if source := each.find("source"):
            yield Segment(unit, source, each.find("target"), each)
    source, target = unit.find("source"), unit.find("target")
    sources, targets = _marked_segments(unit.find("seg-source")), _marked_segments(target)
    if sources and (targets or is_empty(target)):
        states = {each.get("id").replace("_x0020_", " "): each for each in unit.descendants("seg")}
        for mid, each in sources.items():
            yield Segment(unit, each, targets.get(mid), states.get(mid.replace("_x0020_", " ")))
    elif source:
        yield Segment(unit, source, target, None)


def is_empty(target: Element | None) -> bool:
    return not target or all(isinstance(c, str) and c.isspace() for c in target.children)


def _marked_segments(side: Element | None) -> dict[str, Element]:
    marks = side.descendants("mrk") if side else ()
    return {each.get("mid"): each for each in marks if each.get("mtype") == "seg"}


def languages_of(unit: Element) -> Languages:
    source, target = ("srcLang", "source-language"), ("trgLang", "target-language")
    return Languages(unit.inherited(*source) or None, unit.inherited(*target) or None)


def records(
    source: Source, units: Iterable[Element], *, with_markup: bool = True
) -> Iterator[Record]:
    """The finished segments. A copy of the source counts only if someone has confirmed it."""
    wanted, others, is_used = source.languages, set[str](), False
    for unit in (each for each in units if each.name in UNITS):
        first, second = languages_of(unit)
        if not ((is_forwards := wanted.suit(first, second)) or wanted.suit(second, first)):
            others.update(filter(None, (first, second)))
            continue
        is_used, language = True, second if is_forwards else first
        data = {each.get("id"): each.text for each in unit.descendants("data")}
        for each in segments(unit):
            is_finished = not each.is_copy if each.is_confirmed is None else each.is_confirmed
            if each.target and is_finished and each.is_translatable:
                sides = (each.source, each.target) if is_forwards else (each.target, each.source)
                texts = entry_of(*sides, data if with_markup else None)
                yield Record(*texts, each.context, None, unit.line, language)
    if others and not is_used:
        raise wanted.not_among(source.name, others)
