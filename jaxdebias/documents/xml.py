"""Stream the translation units of an XML file, with their places. No entity is expanded."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from jaxdebias.documents import Source

DECLARATION = r"""\A\s*<\?xml[^<>]*?encoding\s*=\s*["']([\w.-]+)"""
_TAG = re.compile(r"""</?([^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*+>""")
_MAX_DEPTH = 200


class Markup(NamedTuple):
    """An element as the file writes it. `name` has its prefix, and `start` is its offset."""

    name: str
    start: int
    opening: str
    content: str = ""
    closing: str = ""

    @property
    def stop(self) -> int:
        return self.start + len(self.opening) + len(self.content) + len(self.closing)


@dataclasses.dataclass(eq=False, slots=True)
class Element:
    """The names of elements and attributes have no prefixes."""

    name: str
    attributes: dict[str, str]
    parent: "Element | None"
    line: int
    column: int
    end: tuple[int, int] = (0, 0)
    """The line and column of its end tag."""
    children: list["str | Element"] = dataclasses.field(default_factory=list)

    def get(self, *names: str) -> str:
        """The value of the first of these attributes that it has, or ""."""
        for name in names:
            if value := self.attributes.get(name):
                return value
        return ""

    def inherited(self, *names: str) -> str:
        """The nearest value of any of these attributes, here or in an ancestor."""
        return self.get(*names) or (self.parent.inherited(*names) if self.parent else "")

    def findall(self, name: str) -> list["Element"]:
        return [each for each in self.children if isinstance(each, Element) and each.name == name]

    def find(self, name: str) -> "Element | None":
        return next(iter(self.findall(name)), None)

    def descendants(self, name: str) -> Iterator["Element"]:
        for child in self.children:
            if isinstance(child, Element):
                if child.name == name:
                    yield child
                yield from child.descendants(name)

    @property
    def text(self) -> str:
        return "".join(each if isinstance(each, str) else each.text for each in self.children)

    def markup(self, source: Source) -> Markup:
        def tag_at(line: int, column: int) -> re.Match[str]:
            tag = _TAG.match(source.text, source.line_starts[line - 1] + column)
            assert tag
            return tag

        opening = tag_at(self.line, self.column)
        if opening[0].endswith("/>"):
            return Markup(opening[1], opening.start(), opening[0])
        closing = tag_at(*self.end)
        content = source.text[opening.end() : closing.start()]
        return Markup(opening[1], opening.start(), opening[0], content, closing[0])


def units(source: Source, blocks: Iterable[str], names: Collection[str]) -> Iterator[Element]:
    """Yield the root as soon as it opens, and then each element with one of `names` as it ends.

    Only those elements keep their children, so memory does not grow with the file.
    """
    parser, stack, ready = expat.ParserCreate(), list[Element](), list[Element]()
    unit: Element | None = None

    def refuse(cause: str) -> None:
        raise source.error(parser.CurrentLineNumber, cause)

    def add_child(child: str | Element) -> None:
        if unit:
            stack[-1].children.append(child)

    def start(name: str, given: dict[str, str]) -> None:
        nonlocal unit
        if len(stack) > _MAX_DEPTH:
            refuse(f"elements are nested deeper than the limit of {_MAX_DEPTH}")
        attributes = {key.rpartition(":")[2]: value for key, value in given.items()}
        place = parser.CurrentLineNumber, parser.CurrentColumnNumber
        element = Element(name.rpartition(":")[2], attributes, stack[-1] if stack else None, *place)
        add_child(element)
        if not stack:
            ready.append(element)
        elif not unit and element.name in names:
            unit = element
        stack.append(element)

    def end(name: str) -> None:
        nonlocal unit
        element = stack.pop()
        element.end = parser.CurrentLineNumber, parser.CurrentColumnNumber
        if element is unit:
            ready.append(element)
            unit = None

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = add_child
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
        raise source.error(error.lineno, cause) from None
    yield from ready
