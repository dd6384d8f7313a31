"""HTML. Each run of text and inline elements between two block tags is one text."""

import html
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from markdown_it.common.html_blocks import block_names

from jaxdebias.documents import Format, Source, Translate
from jaxdebias.documents.codes import Code, Coded, Piece, render, with_attributes
from jaxdebias.documents.languages import are_alike, tag_of
from jaxdebias.text.edits import Edit
from jaxdebias.text.languages import script_of

DECLARATION = r"""(?i)<(?:meta\s|\?xml\s)[^<>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)"""

_BLOCKS = {*block_names, "pre", "script", "style", "textarea", "meta", "hgroup", "noscript"}
_BLOCKS |= {"template", "select", "button", "video", "audio", "object", "canvas", "text", "desc"}
_CODE = {"code", "kbd", "math", "pre", "samp", "script", "style", "textarea", "tt", "var"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param"}
_VOID |= {"source", "track", "wbr"}
_ENDED_BY = {
    "li": ("li",),
    **dict.fromkeys(("dt", "dd"), ("dt", "dd")),
    **dict.fromkeys(("td", "th"), ("td", "th")),
    **dict.fromkeys(("tr", "tbody", "tfoot"), ("td", "th", "tr")),
    **dict.fromkeys(("option", "optgroup"), ("option",)),
}
"""The elements whose end tag may be left out before this start tag. Any block also ends a `p`."""
_PROSE_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label")
_PROSE_META = re.compile(r"description|(?:og|twitter):(?:title|description)")
_TEMPLATE = re.compile(r"(\{\{[^{}]*\}\}|\{[%#][^{}]*[%#]\})")
_KEPT = "kept"
"""The name of the codes within an element that is not translated."""
_TAG_START = re.compile("<[A-Za-z]")
_RIGHT_TO_LEFT = ("Arab", "Hebr", "Nkoo", "Syrc", "Thaa")
_Locate = Callable[[int], int]
"""Maps an offset in some markup to one in the file, whose lines may be indented or end in CRLF."""


class Token(NamedTuple):
    kind: Literal["start", "end", "empty", "text", "other"]
    name: str
    attributes: dict[str, str]
    offset: int
    markup: str = ""


class _Tokenizer(HTMLParser):
    """Notes where each token begins, so that what is not translated can keep its bytes."""

    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea")  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__()
        self.tokens, self._text = list[Token](), text
        self._starts = [0, *(end.end() for end in re.finditer("\n", text))]

    @property
    def position(self) -> int:
        line, column = self.getpos()
        return self._starts[line - 1] + column

    def handle_starttag(self, tag: str, attrs: list, is_empty: bool = False) -> None:
        attributes = {name: value or "" for name, value in reversed(attrs)}
        kind: Literal["empty", "start"] = "empty" if is_empty or tag in _VOID else "start"
        self.tokens.append(Token(kind, tag, attributes, self.position))

    def handle_startendtag(self, tag: str, attrs: list) -> None:
        self.handle_starttag(tag, attrs, is_empty=True)

    def handle_endtag(self, tag: str) -> None:
        self.tokens.append(Token("end", tag, {}, self.position))

    def handle_data(self, data: str) -> None:
        if not self.cdata_elem and _TAG_START.match(self._text, self.position):
            self.handle_comment(data)  # The parser gives a malformed tag as text.
        elif not (self.tokens and self.tokens[-1].kind == "text"):
            self.tokens.append(Token("text", "", {}, self.position))

    def handle_comment(self, data: str) -> None:
        self.tokens.append(Token("other", "", {}, self.position))

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """A browser takes `<![x]>` for a comment, where this parser would fail."""
        if self.rawdata.startswith("<![CDATA[", i):
            return super().parse_marked_section(i)
        return self.parse_bogus_comment(i)

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


def tokenize(text: str) -> tuple[list[Token], int]:
    """The tokens, and the offset where they stop, which is early if something is never closed."""
    tokenizer = _Tokenizer(text)
    # This comment is a token only if all before it is closed. `close()` hides that, and is slow.
    tokenizer.feed(f"{text}<!---->")
    if tokenizer.rawdata and not tokenizer.cdata_elem:  # It waits for the rest of a tag.
        tokenizer.handle_comment("")
    starts = [token.offset for token in tokenizer.tokens] or [0]
    bounds = zip(tokenizer.tokens, starts[1:], strict=False)
    return [t._replace(markup=text[t.offset : stop]) for t, stop in bounds], starts[-1]


class _Element(NamedTuple):
    name: str
    is_translatable: bool
    """False under `translate="no"` or a foreign `lang`."""
    is_code: bool


class Page:
    """Tracks the open elements through a page, or through the HTML of a Markdown file."""

    def __init__(self, source: Source, translate: Translate, *, only_ascii: bool = False) -> None:
        self._source, self._translate, self._only_ascii = source, translate, only_ascii
        self._open, self._counts = [_Element("", True, False)], Counter[str]()

    @property
    def is_prose(self) -> bool:
        return self._open[-1].is_translatable and not self._open[-1].is_code

    def rewritten(self, tokens: list[Token], locate: _Locate = lambda offset: offset) -> str:
        """The markup of these tokens, with their texts translated."""
        groups = itertools.groupby(self._pieces(tokens, locate), lambda each: each[1] is not None)
        runs = (list(group) for is_run, group in groups if is_run)
        return "".join(self._translated(run, locate) for run in runs)

    def follow(self, token: Token, offset: int) -> Code:
        """Track a tag or a comment, and return it as a code with its attributes translated."""
        was_prose, markup = self.is_prose, token.markup
        if token.kind == "end":
            while self._counts[token.name] and self._close() != token.name:
                pass
        elif token.kind != "other":
            ended = ("p", *_ENDED_BY.get(token.name, ())) if token.name in _BLOCKS else ()
            while self._open[-1].name in ended:
                self._close()
            element = self._element(token)
            if element.is_translatable and not self._open[-1].is_code:
                markup = self._ascii(with_attributes(markup, self._new_values(token, offset)))
            if token.kind == "start":
                self._open.append(element)
                self._counts[token.name] += 1
        if not (was_prose and self.is_prose):
            return Code(markup, "word", _KEPT)
        if token.kind in ("start", "end"):
            return Code(markup, "opens" if token.kind == "start" else "closes", token.name)
        return Code(markup, "gap" if token.name == "br" else "anchor")

    def _pieces(self, tokens: list[Token], locate: _Locate) -> Iterator[tuple[int, Piece | None]]:
        """Each piece after its offset, with texts still escaped. A None ends a run."""
        follows_link = False
        for token in tokens:
            at = token.offset
            if token.kind != "text":
                code = self.follow(token, locate(at))
                if token.name in _BLOCKS:
                    yield from ((at, None), (at, code), (at, None))
                    continue
                if follows_link and (token.kind, token.name) == ("start", "a"):
                    yield at, None  # Links with only space between them are a menu.
                yield at, code
            elif not self.is_prose:
                yield at, Code(token.markup, "word", _KEPT)
            else:
                for part in _TEMPLATE.split(token.markup):
                    if not _TEMPLATE.fullmatch(part):
                        yield at, part
                    elif part.startswith("{{"):
                        yield at, Code(part, "word")
                    else:  # A template's statement, such as `{% if %}`, ends the run.
                        yield from ((at, None), (at, Code(part, "word")), (at, None))
                    at += len(part)
            is_link_end = (token.kind, token.name) == ("end", "a")
            follows_link = is_link_end or (follows_link and token.markup.isspace())

    def _translated(self, located: list[tuple[int, Piece | None]], locate: _Locate) -> str:
        run = [piece for _, piece in located if piece]
        coded = Coded(html.unescape(p) if isinstance(p, str) else p for p in _join_kept(run))
        start = locate(located[0][0] + len(render(coded.pieces[: coded.core.start])))
        text = self._translate(self._source.text_at(start, coded.text)).text
        return render(run) if text == coded.text else render(coded.restore(text), self._escape)

    def _escape(self, text: str) -> str:
        return self._ascii(html.escape(text, quote=False).replace("\u00a0", "&nbsp;"))

    def _ascii(self, text: str) -> str:
        return text.encode("ascii", "xmlcharrefreplace").decode() if self._only_ascii else text

    def _close(self) -> str:
        self._counts[name := self._open.pop().name] -= 1
        return name

    def _element(self, tag: Token) -> _Element:
        parent, given = self._open[-1], tag.attributes
        is_foreign = not are_alike(given.get("lang"), self._source.languages.source)
        is_barred = "notranslate" in given.get("class", "").split()
        if is_barred or (is_foreign and tag.name not in ("html", "body")):
            is_translatable = False
        else:
            choice = given.get("translate", "inherit").lower()
            is_translatable = choice in ("yes", "") or (choice != "no" and parent.is_translatable)
        return _Element(tag.name, is_translatable, parent.is_code or tag.name in _CODE)

    def _new_values(self, tag: Token, offset: int) -> dict[str, str]:
        """The translated attributes of a tag, and those that give the language."""
        given, names, new = tag.attributes, list(_PROSE_ATTRIBUTES), {}
        meta_name = given.get("name", given.get("property", ""))
        if tag.name == "meta" and _PROSE_META.fullmatch(meta_name):
            names.append("content")
        if tag.name == "input" and given.get("type") in ("button", "reset", "submit"):
            names.append("value")
        for name in (name for name in reversed(given) if name in names):
            coded = Coded([given[name]])
            text = self._translate(self._source.text_at(offset, coded.text)).text
            if text != coded.text:
                new[name] = render(coded.restore(text))
        if target := self._source.languages.target:
            new |= {name: tag_of(target) for name in ("lang", "xml:lang") if name in given}
            if tag.name == "html":
                new["lang"] = tag_of(target)
                direction = "rtl" if script_of(tag_of(target)) in _RIGHT_TO_LEFT else "ltr"
                if given.get("dir", "ltr") not in (direction, "auto"):
                    new["dir"] = direction
        return new


def _join_kept(run: list[Piece]) -> Iterator[Piece]:
    """Make one code of an element that is not translated, such as `<code>`, and its content."""
    for is_kept, group in itertools.groupby(run, lambda p: isinstance(p, Code) and p.name == _KEPT):
        pieces = list(group)
        yield from [Code(render(pieces), "word")] if is_kept else pieces


def edits(source: Source, translate: Translate) -> Iterator[Edit]:
    tokens, stop = tokenize(source.text)
    if stop < len(source.text):
        shown = source.text[stop : stop + 20].splitlines()[0]
        raise source.error(source.line_at(stop), f"{shown!r} is never closed")
    # A browser must guess the encoding of a page that declares none, so ASCII must stay ASCII.
    is_page = any(token.name == "html" for token in tokens)
    only_ascii = is_page and source.text.isascii() and not source.declares_encoding
    yield Edit(0, stop, Page(source, translate, only_ascii=only_ascii).rewritten(tokens))


HTML = Format(edits, DECLARATION)
