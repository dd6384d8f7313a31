"""Hypotheses and their lists, as they are held in memory and in the native file."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from jaxdebias.errors import JaxdebiasError, warn
from jaxdebias.text.notices import Notice
from jaxdebias.text.sentences import join_parts

MAX_ID = 100_000_000
MAX_CANDIDATES = 100_000
_MAX_MISSING = 1_000_000

Count = Annotated[int, Meta(ge=0, le=MAX_ID)]
Number = Annotated[float, Meta(ge=-1e15, le=1e15)]  # Its square must fit a float32.


class Hypothesis(Struct, frozen=True, omit_defaults=True, gc=False):
    """One candidate translation."""

    text: str
    log_prob: Number
    """The sum of its tokens' natural-log probabilities."""
    length: Annotated[int, Meta(ge=1, le=MAX_ID)]
    """Its number of tokens, counting EOS."""
    score: float | None = None
    """Its score by the last method that ranked its list."""
    tokens: tuple[Count, ...] | None = None
    """Its token ids, without the start token."""
    cut_off: bool = False
    """It reached the length limit, and so has no EOS."""
    coverage: tuple[Number, ...] | None = None
    """The attention that each token of the source text received."""
    features: dict[str, Number] | None = None
    memory_gain: Number = 0.0
    """What a translation memory added to `log_prob` in the search. Ranking starts from the sum."""
    notices: tuple[Notice, ...] = ()
    """What is wrong with this text, or was changed in it."""


class MemoryMatch(NamedTuple):
    """An entry of a translation memory, and how near its source is to a sentence, from 0 to 1."""

    source: str
    target: str
    similarity: float


class AttentionMap(Struct, frozen=True, gc=False):
    """The layer and head whose attention gave the coverage. No head means the mean of all."""

    layer: int
    layers: Annotated[int, Meta(ge=1)]
    head: int | None = None

    def matches(self, layer: int | None, head: int | None) -> bool:
        """Whether a stage's `layer` and `head` name this map. A layer of None means the last."""
        wanted = -1 if layer is None else layer
        return head == self.head and wanted in (self.layer, self.layer - self.layers)


class Segment(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """The n-best list of one input line, or of one part of a line that was split."""

    id: Count
    """The input line, counted from 0."""
    part: Count | None = None
    source: str | None = None
    source_length: Count | None = None
    """Tokens of source text, without task prefix, language tag or EOS."""
    expected_length: Annotated[float, Meta(ge=0, le=MAX_ID)] | None = None
    """The output's length with EOS, as a length predictor expects it."""
    search: str | None = None
    """The spec of the stages that acted inside the search, and any `term:` or `logits-hook`."""
    greedy: str | None = None
    """The greedy output, from which `guard` learns how much copying is meant."""
    method: str | None = None
    """The spec that gave each hypothesis its `score`."""
    approximate: bool = False
    """The fast mode found the list, so its log-probabilities are a little too high."""
    attention: AttentionMap | None = None
    step_rewards: tuple[Number, ...] | None = None
    hypotheses: Annotated[tuple[Hypothesis, ...], Meta(max_length=MAX_CANDIDATES)]
    """Best first. A blank line has none."""
    language_tag: str | None = None
    """Such as `>>por<<`, if the input line began with one. It is no part of `source`."""
    before: str | None = None
    """Text that was not translated, such as indentation. It replaces the gap between two parts."""
    after: str | None = None
    sampled: bool = False
    """The hypotheses are samples, repeats included, so `mbr` weighs them alike."""
    proven: bool | None = None
    """After an exact search: whether its hypothesis is certainly the most probable output."""
    matches: tuple[MemoryMatch, ...] = ()
    """The entries of a translation memory that it drew on, nearest first."""
    recalled: bool = False
    """Its one hypothesis is an exact match from a memory, which is neither scored nor ranked."""
    notices: tuple[Notice, ...] = ()
    """The notices that apply whichever hypothesis wins. Each hypothesis also has its own."""

    @property
    def can_be_ranked(self) -> bool:
        return bool(self.hypotheses) and not self.recalled

    @property
    def notices_of_winner(self) -> tuple[Notice, ...]:
        """The list's own notices, and those of its first hypothesis."""
        return self.notices + self.hypotheses[0].notices if self.hypotheses else self.notices


def check_feature_name(name: str) -> None:
    reserved = ("length", "source_length", "F0", "Length", "WordScores")
    if not re.fullmatch(r"[\w.-]+", name) or name in reserved:
        raise JaxdebiasError(
            f"{name!r} cannot name a feature. Use letters, digits, '_', '-' and '.', and none of "
            f"{', '.join(reserved)}"
        )


def join_line(parts: Iterable[Segment], texts: Iterable[str]) -> str:
    """Put a line's output together, from one text for each of its parts that has hypotheses."""
    line, given = "", iter(texts)
    for part in parts:
        text = next(given) if part.hypotheses else ""
        line = join_parts([line, text]) if part.before is None else f"{line}{part.before}{text}"
        line += part.after or ""
    return line


def compact(values: Any) -> list:
    """Turn a float32 array into lists, rounded so that its noise does not double a file's size."""
    if not len(values):
        return []
    return (np.rint(values.astype(float) * 1e8) / 1e8).tolist()  # This is quicker than `round`.


def line_order(segment: Segment) -> tuple[int, int]:
    return segment.id, segment.part or 0


def fill_gaps(ordered: Iterable[Segment], origin: str) -> Iterator[Segment]:
    """Give each missing line an empty list, so that output stays aligned with input."""
    missing, next_line, next_part = 0, 0, 0
    for segment in ordered:
        line, part = line_order(segment)
        expected_part = 0 if line >= next_line else next_part
        if part != expected_part:
            fault = "occurs twice" if part < expected_part else "lacks a part"
            raise JaxdebiasError(f"{origin}: id {line} {fault}")
        missing += max(line - next_line, 0)
        if missing > _MAX_MISSING:
            raise JaxdebiasError(
                f"{origin}: over {_MAX_MISSING:,} ids are missing before id {line}, which is "
                "the limit. Ids count input lines from 0"
            )
        yield from (Segment(id=gap, hypotheses=()) for gap in range(next_line, line))
        yield segment
        next_line, next_part = line + 1, part + 1
    if missing:
        warn(f"{origin}: ids count from 0, and {missing:,} are missing. Their lines stay blank")
