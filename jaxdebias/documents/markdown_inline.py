"""Read Markdown's inline markup as codes, and write a translation that parses the same way."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.dollarmath.index import math_inline_dollar
from mdit_py_plugins.footnote import footnote_plugin

from jaxdebias.documents import Source, Translate, Translated, html
from jaxdebias.documents.codes import Code, Coded, Piece, merged, render

_Rule = Callable[[StateInline, bool], bool]
_AFTER_SCHEME = r"://[^\s<>\[\]`]*[^\s<>\[\]`*_~\\]"
_URL = re.compile(_AFTER_SCHEME)
_FOOTNOTE = re.compile(r"\[\^[^\s\[\]]+\]")
_SPECIAL = re.compile(
    rf"({_AFTER_SCHEME})|[\\`*\[\]<~$#]|&(?=#?\w+;)|!$|(?<![^\W_])_|_(?![^\W_])"
    r"|^\s*(?:[-+>=(:|]|\d+[.)](?!\S))"
)
"""Each sign that could be read as markup. The first group skips a bare URL."""
_EMPHASIS = ("em", "strong", "s")


def _located(rule: _Rule) -> _Rule:
    """Make a rule record on its last token where its markup lies, which the parser does not."""

    def located(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if (matched := rule(state, silent)) and not silent and len(state.tokens) > count:
            last = state.tokens[-1]
            last.meta["span"] = start, state.pos
            if rule in (rules_inline.link, rules_inline.image):
                bracket = state.src.index("[", start)
                last.meta["text"] = bracket + 1, state.md.helpers.parseLinkLabel(state, bracket)
        return matched

    return located


def _matching(pattern: re.Pattern[str], token_type: str) -> _Rule:
    """A rule that makes one token of whatever the pattern matches."""

    def rule(state: StateInline, silent: bool) -> bool:
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push(token_type, "", 0).content = found[0]
            state.pos = found.end()
        return bool(found)

    return rule


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    parser.use(dollarmath_plugin, allow_blank_lines=False)
    rules: dict[str, _Rule] = {
        "backticks": rules_inline.backtick,
        "footnote_ref": _matching(_FOOTNOTE, "footnote_ref"),  # Even if the note is not defined.
        "math_inline": math_inline_dollar(allow_space=False, allow_digits=False, allow_double=True),
        **{n: getattr(rules_inline, n) for n in ("link", "image", "autolink", "html_inline")},
    }
    for name, rule in rules.items():
        parser.inline.ruler.at(name, _located(rule))
    # As on GitHub, the underscores and asterisks in a bare URL are not emphasis.
    parser.inline.ruler.after("text", "bare_url", _matching(_URL, "text"))
    return parser


PARSER = _parser()


def plain_text(content: str, env: dict[str, Any]) -> str:
    """What a reader sees of inline content, without its images."""
    tokens = PARSER.inline.parse(content, PARSER, env, [])
    return "".join(t.content for t in tokens if t.type in ("text", "text_special", "code_inline"))


@dataclasses.dataclass(frozen=True)
class Inline:
    source: Source
    translate: Translate
    env: dict[str, Any]
    """The parser's environment, which holds the link definitions."""

    def rewritten(self, content: str, offset: int, block: str) -> str:
        """Translate the content of a `paragraph`, `heading`, `cell` or `label`."""
        # This reads a text back without translating its images and attributes again.
        reader = dataclasses.replace(self, translate=lambda text: Translated(text.text))
        coded = Coded(self._pieces(content, offset))
        text = self.translate(self.source.text_at(offset, coded.text)).text
        if text == coded.text and "![" not in content and "<" not in content:
            return content
        pieces = merged(coded.restore(text))
        if pieces == merged(reader._pieces(content, offset)):
            return content
        for spelling in _spellings(pieces):
            is_same = _shape(merged(reader._pieces(spelling, offset))) == _shape(pieces)
            if is_same and self._is_single(block, spelling):
                return spelling
        line = self.source.line_at(offset)
        self.source.warn(line, "the text is left as it is, since its translation breaks its markup")
        return content

    def _is_single(self, block: str, content: str) -> bool:
        """Whether the content, in its place, parses as one block of that kind."""
        tokens = list[Token]()
        if block == "label":
            PARSER.inline.parse(f"![{content}](x)", PARSER, self.env, tokens)
            return len(tokens) == 1 and tokens[0].content == content
        if block == "cell":
            return True
        PARSER.block.parse(f"# {content}" if block == "heading" else content, PARSER, {}, tokens)
        is_marker = re.match(r"\[[ xX]\]\s|\[!\w+\]|[-=:| ]+$", content)
        is_whole = len(tokens) == 3 and tokens[1].content == content.strip()
        return is_whole and tokens[0].type == f"{block}_open" and not is_marker

    def _pieces(self, content: str, offset: int) -> list[Piece]:
        tokens = PARSER.inline.parse(content, PARSER, self.env, [])
        page, pieces, kept_from = html.Page(self.source, self.translate), list[Piece](), 0
        for token in tokens:
            start, stop = token.meta.get("span", (0, 0))
            markup, was_prose = content[start:stop].replace("\n", " "), page.is_prose
            if token.type == "html_inline" and (tags := html.tokenize(markup)[0]):
                code = page.follow(tags[0]._replace(markup=markup), offset + start)
                kept_from = start if was_prose else kept_from
                if page.is_prose:  # An element such as `<kbd>` is one code, once it is closed.
                    whole = content[kept_from:stop].replace("\n", " ")
                    pieces.append(code if was_prose else Code(whole, "word"))
            elif was_prose and token.markup == "autolink" and token.nesting < 0:
                pieces[-2:] = [Code(markup, "word")]  # It replaces the link's opening and its text.
            elif was_prose:
                pieces.append(self._piece(token, content, offset))
        if not page.is_prose:
            pieces.append(Code(content[kept_from:].replace("\n", " "), "word"))
        return pieces

    def _piece(self, token: Token, content: str, offset: int) -> Piece:
        start, stop = token.meta.get("span", (0, 0))
        if "text" in token.meta:
            first, last = token.meta["text"]
            label, closer = content[first:last], content[last:stop]
            # The text of `[name]` and `[name][]` is also their link's name, which must stay.
            closer = (f"][{label}]" if closer in ("]", "][]") else closer).replace("\n", " ")
            if token.type == "link_close":
                return Code(closer, "closes", "link")
            alt = label if "![" in label else self.rewritten(label, offset + first, "label")
            markup = content[start:stop] if alt == label else f"![{alt}{closer}"
            return Code(markup.replace("\n", " "), "anchor")
        if token.type == "link_open":
            return Code("[", "opens", "link")
        if token.tag in _EMPHASIS:
            return Code(token.markup, "opens" if token.nesting > 0 else "closes", f"*{token.tag}")
        if token.type == "hardbreak":
            return Code("\\\n" if "\\\n" in content else "  \n", "gap")
        if token.type in ("text", "text_special", "softbreak"):
            return "\n" if token.type == "softbreak" else token.content
        markup = content[start:stop].replace("\n", " ")
        return Code(markup, "anchor" if token.type == "footnote_ref" else "word")


def _spellings(pieces: list[Piece]) -> Iterator[str]:
    """Ways to write a text, the plainest first. Emphasis that Markdown cannot spell is HTML."""
    yield re.sub(r"\[([^\[\]]+)\]\[\1\]", r"[\1][]", render(pieces))
    yield render(pieces, _escaped)
    yield render(map(_as_html, pieces), _escaped)


def _as_html(piece: Piece) -> Piece:
    if isinstance(piece, Code) and piece.name.startswith("*"):
        return piece._replace(markup=f"<{'/' if piece.kind == 'closes' else ''}{piece.name[1:]}>")
    return piece


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: found[1] or f"{found[0][:-1]}\\{found[0][-1]}", text)


def _shape(pieces: list[Piece]) -> list[str]:
    """What a reader would see: the words, and where codes stand among them."""
    seen = (piece.kind if isinstance(piece, Code) else " ".join(piece.split()) for piece in pieces)
    return list(filter(None, seen))
