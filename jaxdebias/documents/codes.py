"""Inline codes: the markup within a text, which the pipeline sees as numbered tags.

Only those tags are read back from a translation. The rest is text, which each format escapes, so a
model cannot write markup.
"""

import html
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

_SPELLINGS = {
    "opens": '<g id="{}">',
    "word": '<x id="{}"/>',
    "gap": '<br id="{}"/>',
    "break": '<hr id="{}"/>',
    "anchor": '<img id="{}"/>',
}
_TAG = re.compile(r'(</g>|<g id="\d+">|<(?:x|br|hr|img) id="\d+"/>)')
_SPACES = re.compile(r"[ \t\r\n\f]+")
_TAG_NAME = re.compile(r"<[^\s/>]+")
_ATTRIBUTE = re.compile(r"""([^\s/>=]+)(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s>]+))?""")

Kind: TypeAlias = Literal["opens", "closes", "word", "gap", "anchor"]
"""A code is half of a pair, or stands for a word, or parts two words, or only marks a place."""


class Code(NamedTuple):
    markup: str
    kind: Kind
    name: str = ""
    """The two codes of a pair have the same name."""


Piece: TypeAlias = str | Code


class Coded:
    """Text with inline codes. Only its `core` is translated, without the outer codes and spaces.

    >>> coded = Coded([" Go ", Code("[", "opens"), "home", Code("](/)", "closes")])
    >>> coded.text, render(coded.restore('<g id="1">Rentrez</g> <b>'), html.escape)
    ('Go <g id="1">home</g>', ' [Rentrez](/) &lt;b&gt;')
    """

    def __init__(self, pieces: Iterable[Piece], *, wraps: bool = True) -> None:
        """If the format `wraps` its lines, each run of white space becomes one space."""
        self.pieces = [part for piece in merged(pieces) for part in _parts_of(piece)]
        self._partners = partners(self.pieces)
        self.core = self._core()
        self._tagged = self.tagged(self.core, {})
        text = "".join(self._tagged.values())
        self.text = _SPACES.sub(" ", text) if wraps else text

    def tagged(self, places: range, numbers: dict[tuple[str, int], int]) -> dict[int, str]:
        """The text or the tag at each place. Two texts that share `numbers` get matching tags."""
        parts, seen = {}, Counter[str]()
        for at in places:
            if isinstance(piece := self.pieces[at], str) and not _TAG.fullmatch(piece):
                parts[at] = piece
                continue
            kind, name = ("word", "") if isinstance(piece, str) else (piece.kind, piece.name)
            if kind == "closes" and at in self._partners:
                parts[at] = "</g>"
                continue
            seen[name] += 1
            number = numbers.setdefault((name, seen[name]), len(numbers) + 1)
            is_lone = kind in ("opens", "closes") and at not in self._partners
            role = "break" if kind == "gap" and self._ends_heading(at) else kind
            parts[at] = _SPELLINGS["anchor" if is_lone else role].format(number)
        return parts

    def _ends_heading(self, at: int) -> bool:
        """Whether a line break ends a heading, as in `<b>Taxis</b><br>They wait outside.`

        A sentence runs across any other, as in `Welcome to<br>Zermatt`.
        """
        beside = [*self.pieces[max(at - 1, 0) : at], *self.pieces[at + 1 : at + 2]]
        after = "".join(p for p in self.pieces[at + 1 : at + 6] if isinstance(p, str)).lstrip()
        is_set_off = any(isinstance(p, Code) and p.kind in ("closes", "gap") for p in beside)
        return is_set_off and not after[:1].islower()

    def restore(self, translation: str) -> list[Piece]:
        """The pieces of a translation of `text`. Each code comes once, and pairs nest well."""
        if translation == self.text:
            return self.pieces
        unused = {t: at for at, t in self._tagged.items() if _TAG.fullmatch(t) and t != "</g>"}
        new, closers = list[Piece](), list[Piece]()
        for part in _TAG.split(translation):
            if part in unused:
                new.append(self.pieces[at := unused.pop(part)])
                if at in self._partners:
                    closers.append(self.pieces[self._partners[at]])
            elif part == "</g>" and closers:
                new.append(closers.pop())
            elif part.startswith(("<br", "<hr")) and _TAG.fullmatch(part):
                new.append(" ")
            elif not _TAG.fullmatch(part):
                new.append(part)
        lost = {place for at in unused.values() for place in (at, self._partners.get(at, at))}
        new += [*reversed(closers), *(self.pieces[at] for at in sorted(lost))]
        return merged([*self.pieces[: self.core.start], *new, *self.pieces[self.core.stop :]])

    def _core(self) -> range:
        if not any(isinstance(each, str) and any(map(str.isalpha, each)) for each in self.pieces):
            return range(0)
        first, last = 0, len(self.pieces) - 1
        while True:
            if self._partners.get(first) == last:
                first, last = first + 1, last - 1
            elif size := self._outside(first, 1):
                first += size
            elif size := self._outside(last, -1):
                last -= size
            else:
                return range(first, last + 1)

    def _outside(self, at: int, inwards: int) -> int:
        """How many pieces at this edge are not part of the sentence. An empty pair is two."""
        if isinstance(piece := self.pieces[at], str):
            return 1 if piece.isspace() else 0
        if at in self._partners:
            return 2 if self._partners[at] == at + inwards else 0
        return 0 if piece.kind == "word" else 1


def _parts_of(piece: Piece) -> list[Piece]:
    """Outer spaces become pieces of their own, and so does text that looks like one of our tags."""
    if isinstance(piece, Code):
        return [piece]
    before, text, after = piece.partition(piece.strip() or piece)
    return [part for part in (before, *_TAG.split(text), after) if part]


def partners(pieces: Sequence[Piece]) -> dict[int, int]:
    """Map the index of each code that is in a well-nested pair to the index of its partner."""
    found, stack, waiting = dict[int, int](), list[tuple[int, str]](), Counter[str]()
    for at, piece in enumerate(pieces):
        if isinstance(piece, Code) and piece.kind == "opens":
            stack.append((at, piece.name))
            waiting[piece.name] += 1
        while isinstance(piece, Code) and piece.kind == "closes" and waiting[piece.name]:
            opener, name = stack.pop()
            waiting[name] -= 1
            if name == piece.name:
                found |= {opener: at, at: opener}
                break
    return found


def merged(pieces: Iterable[Piece]) -> list[Piece]:
    """Join neighbouring texts, and drop empty ones."""
    runs = itertools.groupby(filter(None, pieces), lambda piece: isinstance(piece, str))
    return [p for is_text, run in runs for p in (["".join(map(str, run))] if is_text else run)]


def render(pieces: Iterable[Piece], escape: Callable[[str], str] = str) -> str:
    return "".join(p.markup if isinstance(p, Code) else escape(p) for p in merged(pieces))


def with_attributes(tag: str, values: Mapping[str, str]) -> str:
    """Set attributes in a start tag of HTML or XML, and leave the rest as it is written.

    >>> with_attributes("<img ALT=x src='a'/>", {"alt": '"y"', "lang": "fr"})
    '<img ALT="&quot;y&quot;" src=\\'a\\' lang="fr"/>'
    """
    missing = {name.lower(): name for name in values}

    def assignment(spelling: str) -> str:
        value = html.escape(values[missing.pop(spelling.lower())], quote=False)
        return '{}="{}"'.format(spelling, value.replace('"', "&quot;"))

    name = _TAG_NAME.match(tag)
    assert name
    rest = _ATTRIBUTE.sub(
        lambda old: assignment(old[1]) if old[1].lower() in missing else old[0], tag[name.end() :]
    )
    added = "".join(f" {assignment(each)}" for each in list(missing.values()))
    end = len(rest) - (2 if rest.endswith("/>") else 1)
    return f"{name[0]}{rest[:end]}{added}{rest[end:]}"
