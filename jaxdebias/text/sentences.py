"""Split a line into sentences that a model can take, and join their translations."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

import regex

from jaxdebias.text.patterns import lazy_re, lazy_regex

_BREAKS = (r"[.!?;:]\s+|[。！？；]", r",\s+|[，、]", r"\s+")
"""Where a sentence that is too long may be cut, the best first."""
_ABBREVIATION = re.compile(
    r"\b(approx|appr|abbr|app|art|avg|bzw|ca|cf|chap|ch|dept|eqn?s?|env|est|etc|excl|ext|figs?|ggf|"
    r"incl|inkl|max|min|nos?|nr|op|para|pp?|ref|resp|sect?|tab|tel|viz|vols?|vs|\w\.\w)\.$",
    re.IGNORECASE,
)
"""Abbreviations that a number often follows."""
_QUOTES = lazy_re(r"""[()\[\]（）「」『』‹›«»“”„"]|(?<!\w)['‘’‚]|['‘’‚](?!\w)""")
_INNER_GAP = lazy_regex(
    r"""(?:[.!?…]\s+|\.[)\]'"’”»]+\s+|[。！？])(?P<opening>(?:[(\[（「『“„‘'"]|«\s?)*)""",
    regex.REVERSE,
)
"""The text that may precede a sentence within quotes, matched backwards from its first letter."""
_GLUED = re.compile(r"(?<=[.!?])(?=[!-~])(?![A-Z][a-z]* \w+ )")
"""A false start with no space before it, as in `user.Name`. A run of words is a true one."""
_MAY_END = re.compile(
    r"""[^\w ,'"()$%&/’‘“”«»€£–—-](?<![A-Za-z\d][:;])"""
    r"""(?![ '")’”»]*+$|(?<=[!-~])(?:\d|[A-Z]\.|['"”)]?,?+ [a-z]))"""
)
"""A text with no such mark before its end is one sentence."""
_WINDOW = 2000
"""The splitter reads this many characters at a time, since it is not linear in quotes."""


def split_sentences(text: str, language: str) -> list[str]:
    return [text[start:stop].strip() for start, stop in sentence_spans(text, language)]


def sentence_spans(text: str, language: str) -> Iterator[tuple[int, int]]:
    """The range of each sentence, including the space after it."""
    return itertools.pairwise([0, *sentence_starts(text, language), len(text)])


def sentence_starts(text: str, language: str) -> list[int]:
    """Where each sentence but the first begins, within quotes and brackets too.

    >>> sentence_starts('"Why?" she asked. "I do not know. Ask him."', "en")
    [18, 34]
    """
    if not _MAY_END.search(text):
        return []
    starts = set(_starts(text, language))
    # The splitter never cuts within quotes, so it is asked again without them.
    if (bare := _QUOTES.sub(" ", text)) != text:
        for start in _starts(bare, language):
            gap = _INNER_GAP.match(text, max(start - 9, 0), start)
            if gap and not _is_small(text[start]):
                starts.add(gap.start("opening"))
    return sorted(starts)


def _starts(text: str, language: str) -> Iterator[int]:
    import sentencex

    offset = 0
    while True:
        window, start, done = text[offset : offset + _WINDOW], 0, 0
        for sentence in filter(None, map(str.strip, sentencex.segment(language, window))):
            at = window.find(sentence, done)
            is_value = sentence[0].isdigit() or sentence[0] in "([$€£"
            is_abbreviated = is_value and _ABBREVIATION.search(window, max(done - 12, 0), done)
            is_spaced = window[at - 1 : at] == " "
            goes_on = is_abbreviated or (is_spaced and _is_small(sentence.lstrip("(\"'“‘")[:1]))
            if done and at > 0 and not goes_on and not _GLUED.match(window, at):
                yield offset + (start := at)
            done = max(done, at + len(sentence))
        if offset + _WINDOW >= len(text):
            return
        offset += max(start, _WINDOW // 2)


def _is_small(letter: str) -> bool:
    """Whether a letter is lower case and has a capital form, which Georgian's letters lack."""
    return letter.islower() and letter.title() != letter


def shorten(text: str, within: range, fits: Callable[[range], bool]) -> Iterator[range]:
    """Halve a range of a text, at the strongest break near its middle, until each part `fits`."""
    if len(within) < 2 or fits(within):
        yield within
        return
    cut = middle = within[len(within) // 2]
    for pattern in _BREAKS:
        reach = len(within) // 4
        found = re.compile(pattern).finditer(text, middle - reach, middle + reach)
        if ends := [match.end() for match in found]:
            cut = min(ends, key=lambda end: abs(end - middle))
            break
    stop = within.start + len(text[within.start : cut].rstrip())
    start = within.stop - len(text[cut : within.stop].lstrip())
    for half in filter(None, (range(within.start, stop), range(start, within.stop))):
        yield from shorten(text, half, fits)


def join_parts(texts: Iterable[str]) -> str:
    """Join sentences with spaces, except after Chinese or Japanese, which use none.

    >>> join_parts(["Yes.", "", "No."]), join_parts(["是。", "不。"])
    ('Yes. No.', '是。不。')
    """
    unspaced = ("CJK", "IDEOGRAPHIC", "FULLWIDTH", "HIRAGANA", "KATAKANA", "RIGHT CORNER")
    parts: list[str] = []
    for text in filter(None, texts):
        if parts and not unicodedata.name(parts[-1][-1], "").startswith(unspaced):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)
