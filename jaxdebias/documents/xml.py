"""Read the units of an XML file as a stream, with their places. It may declare no entities."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator
from xml.parsers import expat

from jaxdebias.documents import Source

DECLARATION = r"""\A\s*<\?xml[^<>]*?encoding\s*=\s*["']([\w.-]+)"""
_DEEPEST = 200


@dataclasses.dataclass(eq=False, slots=True)
class Element:
    """The names of elements and attributes are without their prefixes."""

    name: str
    attributes: dict[str, str]
    parent: "Element | None"
    start: tuple[int, int]
    """The line, from 1, and the column of its start tag."""
    end: tuple[int, int] = (0, 0)
    """Those of its end tag."""
    children: list["str | Element"] = dataclasses.field(default_factory=list)

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    def inherited(self, *names: str) -> str:
        """The nearest value of any of these attributes, here or in an ancestor."""
        own = next(filter(None, map(self.get, names)), "")
        return own or (self.parent.inherited(*names) if self.parent else "")

    def all(self, name: str) -> list["Element"]:
        return [each for each in self.children if isinstance(each, Element) and each.name == name]

    def first(self, name: str) -> "Element | None":
        return next(iter(self.all(name)), None)

    def within(self, name: str) -> Iterator["Element"]:
        """The elements of this name at any depth."""
        for child in self.children:
            if isinstance(child, Element):
                yield from [child] if child.name == name else ()
                yield from child.within(name)

    @property
    def text(self) -> str:
        return "".join(each if isinstance(each, str) else each.text for each in self.children)


def units(source: Source, blocks: Iterable[str], names: Collection[str]) -> Iterator[Element]:
    """The root as soon as it opens, and then each element with one of these names when it ends.

    Nothing outside those is kept, so memory does not grow with the file.
    """
    parser, stack, ready = expat.ParserCreate(), list[Element](), list[Element]()
    depth_in_unit = 0

    def refuse(cause: str) -> None:
        raise source.fault(parser.CurrentLineNumber, cause)

    def start(name: str, given: dict[str, str]) -> None:
        nonlocal depth_in_unit
        if len(stack) > _DEEPEST:
            refuse(f"elements are nested deeper than the limit of {_DEEPEST}")
        attributes = {key.rpartition(":")[2]: value for key, value in given.items()}
        place = parser.CurrentLineNumber, parser.CurrentColumnNumber
        element = Element(name.rpartition(":")[2], attributes, stack[-1] if stack else None, place)
        if depth_in_unit or not stack:
            (stack[-1].children if stack else ready).append(element)
        if depth_in_unit or element.name in names:
            depth_in_unit += 1
        stack.append(element)

    def end(name: str) -> None:
        nonlocal depth_in_unit
        element = stack.pop()
        element.end = parser.CurrentLineNumber, parser.CurrentColumnNumber
        if depth_in_unit == 1:
            ready.append(element)
        depth_in_unit = max(depth_in_unit - 1, 0)

    def characters(text: str) -> None:
        if depth_in_unit:
            stack[-1].children.append(text)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = characters
    parser.EntityDeclHandler = lambda *_: refuse("it declares an XML entity, and none is expanded")
    parser.SkippedEntityHandler = lambda name, _: refuse(f"undefined entity &{name};")
    try:
        for block in blocks:
            parser.Parse(block)
            yield from ready
            ready.clear()
        parser.Parse("", True)
    except expat.ExpatError as error:
        cause = f"not valid XML: {expat.ErrorString(error.code)}, in column {error.offset + 1}"
        raise source.fault(error.lineno, cause) from None
    yield from ready
