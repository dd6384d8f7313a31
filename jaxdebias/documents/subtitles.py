"""Subtitles. A sentence over several lines or cues is translated whole, and then split again."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import partial

import regex

from jaxdebias.documents import Format, Source, Translate, cues
from jaxdebias.documents.codes import Code, Coded, Piece, merged, partners, render
from jaxdebias.documents.cues import Cue, Dialect
from jaxdebias.text.edits import Edit
from jaxdebias.text.sentences import sentence_starts
from jaxdebias.text.words import UNSPACED

_LONGEST_PAUSE, _SHORT_PAUSE = 5.0, 1.0
"""The most seconds between two cues of one sentence. The short limit applies before a capital."""
_LONGEST_TEXT = 400
"""In characters. Subtitles without punctuation would otherwise be one sentence."""
_CODE = "\0"
"""Holds the place of a code while a text is cut."""
_NEXT_SPEAKER = r"(?<=[.!?…]) +(?=[-–—] ?[^\W\d])"
_TURN = re.compile(r"[\s\0]*(?:[-‐–—]+(?!\d)|>>+|[♪♫#]+(?= ))")
_OPENING = re.compile(rf"(?:{_TURN.pattern})?[\s\0]*(?:\.\.\.|…)?\s*")
_CLOSING = regex.compile(r"[\s\0♪♫]*", regex.REVERSE)
_ELLIPSIS = regex.compile(r"\s*(?:\.\.\.|…)$")
_SENTENCE_END = regex.compile(r"""[\p{Sentence_Terminal}…\])]["'”’»」』 ]*$|(?:--|[–—])$""")
_LABEL = regex.compile(r"[\[(]|\p{Lu}[\p{Lu} ]+:")
"""A sound, or a speaker's name."""
_UNSPACED = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]")
_CUT = regex.compile(
    rf"(?<=[^ «¿¡\0]\0*) +(?=\0*[^ \0?!:;»%])"
    rf"|(?<=[{UNSPACED}\p{{M}}。、，！？])(?=[{UNSPACED}])(?!\p{{M}})"
)
_PAUSE = regex.compile(r"\p{P}(?<!\b\p{Lu}\p{Ll}{0,2}\.)\0*", regex.REVERSE)
"""A mark, other than the full stop of a title such as `Mr.`"""
_PUNCTUATION_BONUS = 8
"""A cut after a mark is preferred to one that is this many characters nearer its ideal place."""


@dataclasses.dataclass
class _Row:
    """A line of a cue, or one speaker's part of it. Only `words` are translated."""

    cue: Cue
    previous_stop: int
    """The offset where the cue's previous row stops, before the line break."""
    start: int
    stop: int
    before: list[Piece]
    words: list[Piece]
    after: list[Piece]
    is_new_turn: bool

    @property
    def text(self) -> str:
        return "".join(piece for piece in self.words if isinstance(piece, str))


def edits(dialect: Dialect, source: Source, translate: Translate) -> Iterator[Edit]:
    rows = (row for cue in dialect.cues(source) for row in _rows(cue, dialect))
    for group in _sentences(rows, source.languages.source or "en"):
        pieces = list(group[0].words)
        for last, row in itertools.pairwise(group):
            is_unspaced = _UNSPACED.match(last.text[-1]) and _UNSPACED.match(row.text)
            pieces += ["" if is_unspaced else " ", *row.words]
        coded = Coded(pieces)
        text = translate(source.text_at(group[0].start, coded.text)).text
        if text != coded.text:
            for row, words in zip(group, _distribute(coded.restore(text), group), strict=True):
                new = render([*row.before, *words, *row.after], dialect.escape)
                # A row that gets no words is removed, since a blank line would end the cue.
                yield Edit(row.start if words else row.previous_stop, row.stop, new)


def _rows(cue: Cue, dialect: Dialect) -> Iterator[_Row]:
    """Split a cue into rows. Dashes, and tags around whole rows, are not among their words."""
    pattern = rf"(?P<tag>{dialect.tag})|{dialect.line_break}|{_NEXT_SPEAKER}"
    found = list(re.finditer(pattern, cue.text))
    codes = [_code(each[0]) for each in found if each["tag"]]
    breaks = [(0, 0), *(each.span() for each in found if not each["tag"]), (len(cue.text), 0)]
    spans = [(gap, start, stop) for (gap, start), (stop, _) in itertools.pairwise(breaks)]
    texts = [dialect.unescape(re.sub(dialect.tag, _CODE, cue.text[a:b])) for _, a, b in spans]
    bounds, remaining = list(map(_words_in, texts)), iter(codes)
    places = [(row, m.start()) for row, text in enumerate(texts) for m in re.finditer(_CODE, text)]
    inner = {number for number, (row, at) in enumerate(places) if at in bounds[row]}
    # A tag at the edge of a row joins the words if its partner is among words.
    for row, at in (places[number] for number, other in partners(codes).items() if other in inner):
        bounds[row] = range(min(bounds[row].start, at), max(bounds[row].stop, at + 1))
    for (gap, start, stop), text, bound in zip(spans, texts, bounds, strict=True):
        parts = text[: bound.start], text[bound.start : bound.stop], text[bound.stop :]
        before, words, after = (_with_codes(part, remaining) for part in parts)
        has_voice = any(isinstance(piece, Code) and piece.name == "v" for piece in before)
        is_new_turn, at = has_voice or bool(_TURN.match(text)), cue.offset
        yield _Row(cue, at + gap, at + start, at + stop, before, words, after, is_new_turn)


def _words_in(text: str) -> range:
    opening, closing = _OPENING.match(text), _CLOSING.match(text)
    assert opening
    assert closing
    return range(opening.end(), max(closing.start(), opening.end()))


def _code(tag: str) -> Code:
    if style := re.fullmatch(r"\{\\([ibus])(\d*)\}", tag):
        return Code(tag, "closes" if style[2] in ("", "0") else "opens", style[1])
    if element := re.match(r"<(/?)([A-Za-z]+)", tag):
        return Code(tag, "closes" if element[1] else "opens", element[2].lower())
    return Code(tag, "anchor")


def _with_codes(text: str, codes: Iterator[Code]) -> list[Piece]:
    return merged(next(codes) if part == _CODE else part for part in re.split(f"({_CODE})", text))


def _sentences(rows: Iterator[_Row], language: str) -> Iterator[list[_Row]]:
    group, size = list[_Row](), 0
    for row in rows:
        if group and not (size < _LONGEST_TEXT and _continues(group[-1], row, language)):
            yield group
            group, size = [], 0
        elif group and (dots := _ELLIPSIS.search(render(group[-1].words[-1:]))):
            group[-1].words[-1] = dots.string[: dots.start()]  # The dots only link two rows.
            group[-1].after.insert(0, dots[0])
        group.append(row)
        size += len(row.text)
    if group:
        yield group


def _continues(last: _Row, row: _Row, language: str) -> bool:
    """Whether a row continues the sentence of the one before it."""
    left, right = last.text, row.text
    if row.is_new_turn or _LABEL.match(right) or "♪" in render(last.after):
        return False
    if not all(any(map(str.isalnum, text)) for text in (left, right)):
        return False
    if row.cue is not last.cue:
        is_open = not right[0].isupper() or left.endswith(",")
        pause, longest = row.cue.start - last.cue.end, _LONGEST_PAUSE if is_open else _SHORT_PAUSE
        is_title = left.isupper() and not right.isupper()
        if row.cue.voice != last.cue.voice or is_title or not -0.5 < pause <= longest:
            return False
    if _ELLIPSIS.search(left):
        return right[0].islower() or bool(_ELLIPSIS.search(render(row.before)))
    if left.endswith("."):  # It may end an abbreviation.
        return len(left) + 1 not in sentence_starts(f"{left} {right.capitalize()}", language)
    return not _SENTENCE_END.search(left)


def _distribute(pieces: list[Piece], rows: Sequence[_Row]) -> Iterator[list[Piece]]:
    """Split a translation over its rows. A pair of tags is closed and reopened at each cut."""
    codes = [piece for piece in pieces if isinstance(piece, Code)]
    text = "".join(_CODE if isinstance(piece, Code) else piece for piece in pieces)
    cues = [list(own) for _, own in itertools.groupby(rows, lambda row: row.cue.offset)]
    shares = _cut(text, [sum(len(row.text) for row in own) for own in cues])
    # If there are fewer words than cues, the last words stay on the screen.
    shares += [shares[-1].replace(_CODE, "")] * (len(cues) - len(shares))
    paired, numbers, opened = partners(codes), itertools.count(), list[int]()
    for share, own in zip(shares, cues, strict=True):
        parts = _cut(share, [len(row.text) for row in own])
        for part in parts:
            held = list(itertools.islice(numbers, part.count(_CODE)))
            words = [*(codes[n] for n in opened), *_with_codes(part, (codes[n] for n in held))]
            last = max(held, default=0)
            opened = [n for n in (*opened, *held) if paired.get(n, n) > max(n, last)]
            yield [*words, *(codes[paired[n]] for n in reversed(opened))]
        yield from ([] for _ in own[len(parts) :])


def _cut(text: str, weights: Sequence[int]) -> list[str]:
    """Cut a text between words, into parts of about these proportions, or into fewer."""
    cuts, parts, done = [found.span() for found in _CUT.finditer(text)], [], 0
    for number, weight in enumerate(weights[:-1]):
        ideal = done + (len(text) - done) * weight / sum(weights[number:])
        spare = len(cuts) - (len(weights) - 2 - number)  # Each later part needs a cut too.
        costs = [
            abs(start - ideal) - (_PUNCTUATION_BONUS if _PAUSE.match(text, 0, start) else 0)
            for start, _ in cuts[: max(spare, 1)]
        ]
        if costs:
            best = costs.index(min(costs))
            parts.append(text[done : cuts[best][0]])
            done, cuts = cuts[best][1], cuts[best + 1 :]
    return [*parts, text[done:]]


SRT, VTT, ASS = (Format(partial(edits, each)) for each in (cues.SRT, cues.VTT, cues.ASS))
