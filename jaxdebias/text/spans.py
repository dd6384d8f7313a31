"""Find the spans of a text that must come through a translation unchanged."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from jaxdebias.text.spelling import Alphabet, is_unspaced

_FIRST_MARK = 0xF0000
MARK = re.compile("[\U000f0000-\U0010fffd]")
"""Private characters. In a marked text, each stands for one span."""

_NAME = r"[A-Za-z_][\w:.-]*"
_URL_END = r"""(?:[^\s<>"'`()\[\]]|\([^\s()]*\))*(?<![.,;:!?*_”’»])"""
_PATTERNS = {
    "code": r"(?P<ticks>`+)(?!`).*?[^`](?P=ticks)(?!`)|<code\b[^<>]*>.*?</code>|\\[nrt\"]",
    "comment": r"<!--.*?-->|!\[[^\[\]]*\]\([^()\s]*\)",
    "tag": rf"""</?(?:{_NAME}|\d+)(?:\s+{_NAME}(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+))?)*\s*/?>""",
    "link": r"\[(?=[^\[\]]+\]\([^\s()]+\))|\]\([^\s()]+\)",
    "url": rf"\b(?:[a-z][a-z0-9+]{{1,15}}://|www\.){_URL_END}"
    r"|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "path": rf"(?<![\w/<])(?:[A-Za-z]:\\|\\\\|~/|\.{{1,2}}/|/(?=[\w~.])){_URL_END}",
    "number": r"%(?:\(\w+\)|\d+\$)?[-+#0]*\d*(?:\.\d+)?l{0,2}[difu](?![a-zA-Z])",
    "placeholder": r"(?<!\d)%(?:\(\w+\)|\d+\$)?-?\d*[srx@](?![a-zA-Z])"
    r"|%[A-Z_]{2,}%|\$[A-Z_][A-Z0-9_]+\b"
    r"|[$%#]?\{(?:[^{}]|\{[^{}]*\})*\}|&(?:[a-zA-Z]+|#\d+|#x[\da-fA-F]+);"
    r"|\b[^\W_]+(?:_[^\W_]+)+\b",
    "emphasis": r"(?<![\w*~])(?:\*{1,3}|_{1,2}|~~)(?=[^\s*_~])"
    r"|(?<=[^\s*_~])(?:\*{1,3}|_{1,2}|~~)(?![\w*~])",
    "own": MARK.pattern,
}
_ANY = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_SUSPECT = re.compile(r"[`<\[\]/\\@%${&_*~\U000f0000-\U0010fffd]|www\.")
_VOID_TAGS = ("br", "hr", "img", "input", "meta", "link", "wbr")


class Span(NamedTuple):
    text: str
    kind: Literal["word", "number", "symbol", "opens", "closes", "anchor"]
    """The first three stand for words of the sentence. The others are tags, and stand for none."""
    name: str = ""
    """What a pair of tags has in common."""
    spelling: str | None = None
    """For a word with letters that the tokenizer lacks: the nearest that it has."""

    @property
    def is_tag(self) -> bool:
        return self.kind in ("opens", "closes", "anchor")


class Marked(NamedTuple):
    """A text with one private character in the place of each span."""

    text: str
    spans: list[Span]

    def span(self, mark: str) -> Span:
        return self.spans[ord(mark) - _FIRST_MARK]

    def __str__(self) -> str:
        return (
            MARK.sub(lambda found: self.span(found[0]).text, self.text) if self.spans else self.text
        )


def mark_spans(text: str, alphabet: Alphabet) -> Marked:
    """Markup and code are found by their form, and the rest by what `alphabet` would lose."""
    spans: list[Span] = []

    def marked(text: str, found: list[tuple[int, int, Span]]) -> str:
        parts, done = [], 0
        for start, stop, span in found:
            parts += [text[done:start], chr(_FIRST_MARK + len(spans))]
            spans.append(span)
            done = stop
        return "".join(parts) + text[done:]

    if _SUSPECT.search(text):
        text = marked(text, _markup(text))
    if lost := alphabet.lost(MARK.sub("", text) if spans else text):
        text = marked(text, list(_unspellable(text, lost, alphabet)))
    return Marked(text, spans)


def _markup(text: str) -> list[tuple[int, int, Span]]:
    found = [(m.start(), m.end(), _classified(m)) for m in _ANY.finditer(text)]
    # Unlike a tag, an asterisk or a bracket without its partner is just a character.
    waiting: dict[str, list[int]] = {}
    lonely = set()
    for index, (_, _, span) in enumerate(found):
        if span.kind in ("opens", "closes") and not span.text.startswith("<"):
            lonely.add(index)
            if span.kind == "opens":
                waiting.setdefault(span.name, []).append(index)
            elif waiting.get(span.name):
                lonely -= {index, waiting[span.name].pop()}
    return [each for index, each in enumerate(found) if index not in lonely]


def _classified(found: re.Match[str]) -> Span:
    text, kind = found[0], found.lastgroup
    if kind == "tag":
        name = re.split(r"[\s/>]", text.lstrip("</"))[0].lower()
        is_alone = text.endswith("/>") or name in _VOID_TAGS
        return Span(text, "anchor" if is_alone else "closes" if text[1] == "/" else "opens", name)
    if kind == "link":
        return Span(text, "opens" if text == "[" else "closes", "[")
    if kind == "emphasis":
        follows_text = re.match(
            r"[^\s(\[\"“'>]", found.string[max(found.start() - 1, 0) : found.start()]
        )
        return Span(text, "closes" if follows_text else "opens", text)
    if kind == "comment" or text in (r"\n", r"\r", r"\t", r"\""):
        return Span(text, "anchor")
    return Span(text, "number" if kind == "number" else "word")


def _unspellable(text: str, lost: set[str], alphabet: Alphabet) -> Iterator[tuple[int, int, Span]]:
    """A lost letter or digit takes its word along, and a symbol the number that it touches."""
    bad = f"[{''.join(map(re.escape, sorted(lost)))}]"
    unspaced = "".join(sorted(c for c in set(text) if is_unspaced(c)))
    letter, mark = rf"[^\W_{unspaced}]", "[\u0300-\u036f\u200d\ufe0f\u20e3]"
    number = r"(?:\d+(?:[.,]\d+)*)"
    word = rf"(?:\d+[.,](?=\d))*{letter}*(?=\w){bad}(?:{letter}|(?=\w){bad}|{mark})*"
    for found in re.finditer(rf"(?<!{letter}){word}|{number}?(?:{bad}{mark}*)+{number}?", text):
        is_number = any(c.isnumeric() for c in found[0]) and not any(c.isalpha() for c in found[0])
        is_symbol = not any(unicodedata.category(c)[0] in "LN" for c in found[0])
        kind: Literal["number", "symbol", "word"] = (
            "number" if is_number else "symbol" if is_symbol else "word"
        )
        yield found.start(), found.end(), Span(found[0], kind, spelling=alphabet.respell(found[0]))
