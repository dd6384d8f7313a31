"""The segments of XLIFF 1 and 2, and what each tool's marks say of them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxdebias.documents import Record, Source
from jaxdebias.documents.languages import Languages
from jaxdebias.documents.xml import Element
from jaxdebias.documents.xml_codes import entry_of
from jaxdebias.errors import JaxdebiasError

UNITS = ("trans-unit", "unit")
_UNFINISHED = re.compile(r"new|initial|needs|fuzzy|draft|reject|suggestion|-mt\b", re.IGNORECASE)
_SIGNED = ("final", "signed-off", "reviewed")
_CONFIRMED = re.compile(r"Translated|Approved\w+|\w+Confirmed|Proofread")
"""The states of Trados and of memoQ in which a person has confirmed the target."""


class Segment(NamedTuple):
    unit: Element
    source: Element
    target: Element | None
    marks: Element | None
    """The element that holds its state apart from the target: a `segment`, or that of Trados."""

    def mark(self, name: str) -> str:
        whole = self.unit.first("target") if self.unit.name == "trans-unit" else None
        holders = (self.target, self.marks, whole, self.unit)
        return next((each.get(name) for each in holders if each and each.get(name)), "")

    @property
    def is_locked(self) -> bool:
        is_barred = self.source.inherited("translate") == "no"
        return is_barred or self.mark("locked") in ("true", "locked", "yes")

    @property
    def is_signed(self) -> bool:
        is_approved = self.mark("state") in _SIGNED or self.mark("approved") == "yes"
        return is_approved or bool(_CONFIRMED.fullmatch(self.mark("conf") or self.mark("status")))

    @property
    def is_confirmed(self) -> bool | None:
        """None if the file does not say."""
        if (self.marks and self.marks.name == "seg") or self.mark("status"):
            return self.is_signed
        states = " ".join(map(self.mark, ("state", "state-qualifier", "subState")))
        if self.is_signed and "reject" not in states:
            return True
        if _UNFINISHED.search(states) or self.mark("approved") == "no":
            return False
        if confirmed := self.mark("confirmed"):  # Phrase counts the steps that have confirmed it.
            return confirmed != "0"
        return True if self.mark("state") else None

    @property
    def is_copy(self) -> bool:
        return bool(self.target and self.target.text.split() == self.source.text.split())

    @property
    def context(self) -> str:
        return self.unit.get("resname") or self.unit.get("name")


def segments(unit: Element) -> Iterator[Segment]:
    """Version 2 has `segment` elements. Version 1 may mark them in a `seg-source`."""
    for each in unit.all("segment"):
        if source := each.first("source"):
            yield Segment(unit, source, each.first("target"), each)
    source, target = unit.first("source"), unit.first("target")
    sources, targets = _marked(unit.first("seg-source")), _marked(target)
    if sources and (targets or is_empty(target)):
        states = {each.get("id").replace("_x0020_", " "): each for each in unit.within("seg")}
        for mid, each in sources.items():
            yield Segment(unit, each, targets.get(mid), states.get(mid.replace("_x0020_", " ")))
    elif source:
        yield Segment(unit, source, target, None)


def is_empty(target: Element | None) -> bool:
    return not target or all(isinstance(c, str) and c.isspace() for c in target.children)


def _marked(side: Element | None) -> dict[str, Element]:
    marks = side.within("mrk") if side else ()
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
        if not ((forwards := wanted.suit(first, second)) or wanted.suit(second, first)):
            others.update(filter(None, (first, second)))
            continue
        is_used, data = True, {each.get("id"): each.text for each in unit.within("data")}
        for each in segments(unit):
            is_finished = not each.is_copy if each.is_confirmed is None else each.is_confirmed
            if each.target and is_finished and each.source.inherited("translate") != "no":
                sides = (each.source, each.target) if forwards else (each.target, each.source)
                texts = entry_of(*sides, data if with_markup else None)
                yield Record(
                    *texts, each.context, None, unit.start[0], second if forwards else first
                )
    if others and not is_used:
        raise JaxdebiasError(
            f"{source.name} has no translations from {wanted.source} to {wanted.target}. Its "
            f"languages are {', '.join(sorted(others))}"
        )
