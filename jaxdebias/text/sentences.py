"""Split a line into sentences that a model can take, and join their translations."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

import sentencex

_BREAKS = (r"[.!?;:]\s+|[。！？；]", r",\s+|[，、]", r"\s+")
"""Strongest first."""
_ABBREVIATION = re.compile(
    r"\b(approx|appr|abbr|app|art|avg|bzw|ca|cf|chap|ch|dept|eqn?s?|env|est|etc|excl|ext|figs?|ggf|"
    r"incl|inkl|max|min|nos?|nr|op|para|pp?|ref|resp|sect?|tab|tel|viz|vols?|vs|\w\.\w)\.$",
    re.IGNORECASE,
)
"""Those that a number or a word in lower case often follows."""


def split_sentences(text: str, language: str) -> list[str]:
    return [sentence.strip() for sentence in sentencex.segment(language, text)]


def sentence_starts(text: str, language: str) -> list[int]:
    """Where each sentence but the first begins. An abbreviation ends none."""
    starts, done = [], 0
    for sentence in filter(None, split_sentences(text, language)):
        start = text.find(sentence, done)
        goes_on = sentence[0].isdigit() or sentence[0].islower() or sentence[0] in "([$€£"
        if (
            done
            and start > 0
            and not (goes_on and _ABBREVIATION.search(text, max(done - 12, 0), done))
        ):
            starts.append(start)
        done = max(done, start + len(sentence))
    return starts


def shorten(text: str, fits: Callable[[str], bool]) -> Iterator[str]:
    """Halve a text, at the strongest break near its middle, until each part `fits`."""
    if len(text) < 2 or fits(text):
        yield text
        return
    cut = middle = len(text) // 2
    for pattern in _BREAKS:
        found = re.compile(pattern).finditer(text, middle // 2, middle + middle // 2)
        if ends := [match.end() for match in found]:
            cut = min(ends, key=lambda end: abs(end - middle))
            break
    yield from shorten(text[:cut].strip(), fits)
    yield from shorten(text[cut:].strip(), fits)


def join_parts(texts: Iterable[str]) -> str:
    """Join sentences with spaces, except after Chinese or Japanese, which use none.

    >>> join_parts(["Yes.", "", "No."]), join_parts(["是。", "不。"])
    ('Yes. No.', '是。不。')
    """
    pieces: list[str] = []
    for text in filter(None, texts):
        if pieces:
            last = pieces[-1][-1]
            unspaced = ("CJK", "IDEOGRAPHIC", "FULLWIDTH", "HIRAGANA", "KATAKANA", "RIGHT CORNER")
            pieces.append("" if unicodedata.name(last, "").startswith(unspaced) else " ")
        pieces.append(text)
    return "".join(pieces)
