"""Draw on a translation memory: return its exact matches, and steer the search by near ones."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import regex
from msgspec.structs import replace
from rapidfuzz.distance import Levenshtein

from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.search.requests import Example
from jaxdebias.text.alignment import alignment_layers, token_links
from jaxdebias.text.lines import Line
from jaxdebias.text.markup.messages import without_directives
from jaxdebias.text.masking import StandIn
from jaxdebias.text.memory import MemoryMatch
from jaxdebias.text.memory.index import similarity, units_of
from jaxdebias.text.memory.memory import TranslationMemory
from jaxdebias.text.negation import negations
from jaxdebias.text.segmentation import Segmenter
from jaxdebias.text.spelling import holds
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced_pass import LARGEST_TREE, Pair, score_pairs
from jaxdebias.translate.prepare import Part, Precedent, Preparer
from jaxdebias.translate.translation import Scored

_LEAST_SIMILARITY = 0.5
_MOST_EXAMPLES = 3
_STRENGTH, _SHARPNESS = 15.0, 4
"""An example's votes weigh `_STRENGTH * similarity ** _SHARPNESS`, where the model's weigh 1."""
_STALE, _STRAY_ATTENTION = 8.0, 0.15
"""A token's bar rises by this many nats, times its attention on changed words beyond this."""
_WITHIN_WORD = 3.0
"""The later pieces of a word have a lower bar, so that one which is begun is also finished."""
_BEFORE_INSERTION = 0.5
_IF_NEGATED = 0.2
"""A factor on the votes of an entry that has more negations or fewer."""
_FURTHEST = 0.2
"""An entry is left out if it is this much less similar than the nearest."""
_LONGEST = 600
"""Characters. A longer entry counts only as an exact match."""
_QUOTED = regex.compile(r"""(['"`‘“]?)(.+?)(['"’”]?)""", regex.DOTALL)
_OPENS, _CLOSES = r"""(?:[«‹]\s?|[»„“”‚‘'"`「])""", r"""(?:\s?[»›]|[«“”‘’'"」])"""


class Recaller:
    def __init__(
        self, memory: TranslationMemory, direction: Direction, *, split: bool, protect: bool
    ) -> None:
        self.memory, self._direction = memory, direction
        # Entries get no glossary. So the model doubts their own word for a term, which then loses.
        self._prepare = Preparer(direction, split=split, protect=protect)
        language = direction.target_language if split else None
        self._segmenter = Segmenter(direction.tokenizer.target.alphabet, language)

    def __call__(self, parts: Sequence[Part]) -> list[Part]:
        """The parts, with their exact matches filled in, and their near ones noted."""
        lines = itertools.groupby(parts, lambda part: part.line.number)
        return [part for _, own in lines for part in self._of_line(list(own))]

    def with_examples(self, parts: Sequence[Part]) -> list[Part]:
        """Give each part its precedents' tokens, and what the model makes of each in its place."""
        direction, pairs = self._direction, list[Pair]()
        for precedent in (each for part in parts for each in part.precedents):
            tokens, source = direction.ways_to_write(precedent.target)[0], precedent.part
            pairs.append(Pair(0, source.tokens, source.span, tokens[: self._most_tokens]))
        layers = alignment_layers(direction.facts.layers)
        attention = direction.attention(layers[len(layers) // 2])
        scored = dict(score_pairs(direction, attention, pairs))
        in_order = (scored[index] for index in range(len(pairs)))

        return [
            part._replace(
                examples=[self._example(part, p, next(in_order)) for p in part.precedents]
            )
            for part in parts
        ]

    def _example(self, part: Part, precedent: Precedent, scored: Scored) -> Example:
        """A token that translates a changed part of the past source must clear a higher bar."""
        new, old = (
            self._direction.tokenizer.source.words(each.tokens[each.span.start : each.span.stop])
            for each in (part, precedent.part)
        )
        changes, by_token = (
            _changes(*([w.lower() for w, _ in each] for each in (old, new))),
            np.zeros(len(precedent.part.span)),
        )
        for change, (_, places) in zip(changes, old, strict=True):
            by_token[places] = change
        shares = token_links(scored.attention, np.ones(scored.length, bool)) @ by_token
        bars = scored.token_log_probs.copy()
        for _, places in self._direction.tokenizer.target.words(scored.tokens):
            bars[places] += _STALE * max(shares[places].mean() - _STRAY_ATTENTION, 0)
            bars[places[2:]] -= _WITHIN_WORD
        weight = _STRENGTH * precedent.match.similarity**_SHARPNESS
        language = self._direction.source_language
        if len({negations(each.masked.text, language) for each in (part, precedent.part)}) > 1:
            weight *= _IF_NEGATED
        return Example(scored.tokens, bars.tolist(), weight)

    @property
    def _most_tokens(self) -> int:
        return min(LARGEST_TREE - 1, self._direction.facts.max_positions // 2)

    def _of_line(self, parts: list[Part]) -> list[Part]:
        line = parts[0].line
        if line.is_code or not line.text:
            return parts
        if (target := self.memory.get(line.text)) and _obeys(target, line, parts):
            edges = {"before": line.indent or None, "after": line.trailing or None}
            whole = Segment(id=line.number, source=line.text, hypotheses=(), **edges)  # type: ignore[arg-type]
            return [Part(line, _recalled(whole, target))]
        is_whole = [part.segment.source for part in parts] == [line.text]
        of_line = [] if is_whole or len(line.text) > _LONGEST else self._near(line.text)
        return [self._of_part(part, of_line) if part.tokens else part for part in parts]

    def _of_part(self, part: Part, of_line: list[MemoryMatch]) -> Part:
        source = part.segment.source or ""
        if (target := self.memory.get(source)) and _obeys(target, part.line, [part]):
            return Part(part.line, _recalled(part.segment, target))
        entries = {match[:2]: match for match in (*of_line, *self._near(source))}
        units = units_of(part.masked.text) if entries else []
        nearest = (
            max(self._precedents(m, units), key=_nearness, default=None) for m in entries.values()
        )
        chosen = sorted(filter(None, nearest), key=_nearness, reverse=True)[:_MOST_EXAMPLES]
        least = max([_LEAST_SIMILARITY, *(_nearness(each) - _FURTHEST for each in chosen)])
        if not (chosen := [each for each in chosen if _nearness(each) >= least]):
            return part
        quoting = {old: new for each in chosen[::-1] for old, new in each.quoting.items()}
        stand_ins = [_requoted(each, quoting) for each in part.masked.stand_ins]
        return part._replace(
            segment=replace(part.segment, matches=tuple(each.match for each in chosen)),
            masked=dataclasses.replace(part.masked, stand_ins=stand_ins),
            precedents=chosen,
        )

    def _near(self, text: str) -> list[MemoryMatch]:
        matches = self.memory.matches(text, _MOST_EXAMPLES)
        return [
            match
            for match in matches
            if match.similarity >= _LEAST_SIMILARITY
            and max(map(len, match[:2])) <= min(_LONGEST, self._direction.facts.max_positions)
        ]

    def _precedents(self, match: MemoryMatch, units: list[str]) -> Iterator[Precedent]:
        """An entry's sentences are paired in order, if its two sides have equally many."""
        parts = [part for part in self._prepare([Line(0, match.source)]) if part.tokens]
        targets = [str(each.marked) for each in self._segmenter.segment(Line(0, match.target))[0]]
        if len(targets) != len(parts) or not self._prepare.protects:
            targets = targets if len(targets) == len(parts) > 1 else [match.target] * len(parts)
        for part, target in zip(parts, targets, strict=True):
            nearness = similarity(units, units_of(part.masked.text))
            yield Precedent(match._replace(similarity=nearness), part, *_masked_like(part, target))


def _changes(old: list[str], new: list[str]) -> list[float]:
    """How much each old word has changed: wholly if it is gone, and partly if a new one follows.

    >>> _changes(["it", "is", "open"], ["it", "is", "not", "shut"])
    [0.0, 0.5, 1.0]
    """
    changes = [float(word not in new) for word in old]
    for edit in Levenshtein.opcodes(old, new):
        if edit.tag == "insert" and edit.src_start:
            changes[edit.src_start - 1] = max(changes[edit.src_start - 1], _BEFORE_INSERTION)
    return changes


def _nearness(precedent: Precedent) -> float:
    return precedent.match.similarity


def _recalled(segment: Segment, target: str) -> Segment:
    hypothesis = Hypothesis(target, log_prob=0.0, length=len(target.split()) + 1, score=0.0)
    match = MemoryMatch(segment.source or "", target, 1.0)
    return replace(segment, hypotheses=(hypothesis,), matches=(match,), recalled=True)


def _obeys(target: str, line: Line, parts: Sequence[Part]) -> bool:
    """Whether a past translation keeps to this call's glossary, phrases and prefix."""
    spans = (span for part in parts for span in part.marked.spans.values())
    wanted = [*line.required, *(span.reading or "" for span in spans if span.kind == "entry")]
    return (
        target.startswith(parts[0].masked.prefix[1])
        and all(holds(target, phrase) for phrase in wanted)
        and not any(holds(target, phrase) for phrase in line.forbidden)
    )


def _masked_like(part: Part, target: str) -> tuple[str, dict[tuple[str, str], tuple[str, str]]]:
    """The target with the stand-ins of its source and no tags, and how it quotes those spans."""
    quoting, tags = dict[tuple[str, str], tuple[str, str]](), list(part.masked.tags)
    before, after = (
        r"\s*".join(map(regex.escape, "".join((edge or "").split())))
        for edge in (part.segment.before, part.segment.after)
    )
    target = regex.sub(f"^{before}|{after}$", "", target)  # The model never sees these.
    for tag in tags:
        tags += tag.inner
        for text in filter(None, (tag.opening.strip(), tag.closing)):
            target = target.replace(text, "", 1)
    for stand_in in (each for each in part.masked.stand_ins if each.role == "span"):
        left, inner, right = _in_quotes(stand_in.text)
        marks = (_OPENS, _CLOSES) if left else ("", "")
        if found := regex.search(f"({marks[0]}){regex.escape(inner)}({marks[1]})", target):
            quoting |= {(left, right): (found[1], found[2])} if left else {}
            target = f"{target[: found.start()]}{stand_in.spelling}{target[found.end() :]}"
        else:
            target = target.replace(inner, stand_in.spelling, 1)
    if part.masked.accelerator:
        target = target.replace(part.masked.accelerator[0], "", 1)
    return " ".join(without_directives(target).split()), quoting


def _requoted(stand_in: StandIn, quoting: dict[tuple[str, str], tuple[str, str]]) -> StandIn:
    left, inner, right = _in_quotes(stand_in.text)
    left, right = quoting.get((left, right), (left, right))
    return stand_in._replace(text=f"{left}{inner}{right}") if stand_in.role == "span" else stand_in


def _in_quotes(text: str) -> tuple[str, str, str]:
    """The opening mark, the rest and the closing mark. Backticks on both sides are code."""
    found = _QUOTED.fullmatch(text)
    return (found[1], found[2], found[3]) if found and found[1] and found[3] else ("", text, "")
