"""Emoji, their shortcodes and emoticons, which often stand where a full stop would."""

from collections.abc import Iterator

from jaxdebias.markup.spans import Marked, Place
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.text.words import words_of

_ONE = (
    r"(?=[^\P{Extended_Pictographic}©®™‼⁉↔-↪]|\p{Regional_Indicator}|[\d#*]\ufe0f?\u20e3)\X"
    r"|(?<![\w:\[]):(?:[a-z][a-z\d_+-]*+|[+-]1):(?![\w`\ufffc])"
    r"|(?<!\S)(?:[:;]-?[()DP]|<3)(?![^\s.,!?])"
)
_RUN = lazy_regex(rf"(?:{_ONE})(?: ?(?:{_ONE}))*+")
_FEELING = lazy_regex(r"[😀-🙏🤐-🤯🥰-🥺👋-👏☹☺]|[:;]-?[()DP]")
_CONTEXT = 60


def emoji(marked: Marked) -> Iterator[Place]:
    """Find emoji. One that ends a clause is a break, since models drop run-on clauses."""
    text = marked.readable
    for found in _RUN.finditer(text):
        start, stop = found.span()
        before, after = text[max(start - _CONTEXT, 0) : start], text[stop : stop + _CONTEXT]
        yield Place(start, stop, "break" if _ends_clause(before, found[0], after) else "anchor")


def _ends_clause(before: str, run: str, after: str) -> bool:
    """It does in `Great hotel 😊 We will return`, but not in `Press the ⚙ icon` or `I ❤ Paris`."""
    left, right = words_of(before), words_of(after)
    if not left or not after.lstrip()[:1].isalnum() or not right:
        return False
    if not right[0][0].islower():
        return len(left[-1]) > 2 or (len(left) > 1 and left[-1].lower() not in ("i", "we"))
    if _FEELING.match(run):
        return len(right) > 1 and len(left[-1]) > 2
    return len(left) > 1 and len(left[-1]) > 3 and len(right) > 3
