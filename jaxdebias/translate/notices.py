"""Faults that are counted over a whole run, and reported once at its end."""

import html
import itertools
from collections.abc import Iterable, Iterator, Sequence

from jaxdebias.errors import warn
from jaxdebias.lists.records import Segment, join_line
from jaxdebias.search.options import SearchOptions
from jaxdebias.text.spelling import UNKNOWN, holds
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.prepare import Part


class Notices:
    """Each list holds a line's number once for each such fault on that line."""

    def __init__(self, tokenizer: Tokenizer, protects: bool, options: SearchOptions) -> None:
        self._tokenizer, self._protects, self._options = tokenizer, protects, options
        self._cut_off, self._marked, self._unplaced = list[int](), list[int](), list[int]()
        self._unknown_read, self._unknown_written = list[int](), list[int]()
        self.unrepaired, self._unproven = list[int](), list[int]()

    def note(self, parts: Sequence[Part], segments: Sequence[Segment]) -> None:
        """Look for faults in the parts, and in the winner of each one's list."""
        self._cut_off += cut_off_lines(segments, self._options)
        self._unknown_read += unknown_lines(parts, self._tokenizer)
        unknown = self._tokenizer.target.specials.get("<unk>", -1)
        for segment in segments:
            if not segment.hypotheses:
                continue
            winner, line = segment.hypotheses[0], segment.id + 1
            if not self._protects:
                self._unknown_written += [line] * (winner.tokens or ()).count(unknown)
            elif winner.text.count(UNKNOWN) > (segment.source or "").count(UNKNOWN):
                self._marked.append(line)
        self._unproven += [segment.id + 1 for segment in segments if segment.proven is False]
        self._unplaced += _lacking_phrases(parts, segments)

    def report(self) -> None:
        warn_of_cut_off(self._cut_off)
        warn_of_unknown(self._unknown_read, self._unknown_written)
        if self._marked:
            warn(
                f"unknown tokens: {UNKNOWN} stands for what the model could not write, "
                f"on {_named(self._marked)}"
            )
        if self._unplaced:
            where = _named(self._unplaced)
            warn(f"a required phrase could not be placed on {where}")
        if self.unrepaired:
            warn(f"text may be missing or made up, and repair failed, on {_named(self.unrepaired)}")
        if self._unproven:
            where, budget = _named(self._unproven), self._options.beam_size
            warn(f"a beam of {budget:,} could not prove that the output is the best, on {where}")


def _lacking_phrases(parts: Sequence[Part], segments: Sequence[Segment]) -> Iterator[int]:
    needy = (pair for pair in zip(parts, segments, strict=True) if pair[0].line.required)
    for line, pairs in itertools.groupby(needy, lambda pair: pair[0].line):
        own = [segment for _, segment in pairs]
        text = join_line(own, (each.hypotheses[0].text for each in own if each.hypotheses))
        if line.text and not all(holds(html.unescape(text), each) for each in line.required):
            yield line.number + 1


def cut_off_lines(segments: Iterable[Segment], options: SearchOptions) -> list[int]:
    """The lines whose winner reached the length limit, unless the user chose that limit."""
    cut = (s.id + 1 for s in segments if s.hypotheses and s.hypotheses[0].cut_off)
    return list(cut) if options.max_length is None else []


def unknown_lines(parts: Iterable[Part], tokenizer: Tokenizer) -> list[int]:
    """The line of each unknown token in the input."""
    unknown = tokenizer.source.specials.get("<unk>", -1)
    return [part.line.number + 1 for part in parts for _ in range(part.tokens.count(unknown))]


def warn_of_cut_off(lines: list[int]) -> None:
    if lines:
        warn(f"the length limit cut off {len(lines):,} output(s), on {_named(lines)}")


def warn_of_unknown(read: list[int], written: list[int]) -> None:
    if read or written:
        warn(
            f"unknown tokens: {len(read):,} in the input and {len(written):,} in the output, "
            f"which leaves them out. The first is on line {min(read + written)}"
        )


def _named(lines: list[int]) -> str:
    distinct = sorted(set(lines))
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct))}"
