"""Forced scoring of texts and n-best lists."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import AttentionMap, Hypothesis, Segment, compact
from jaxdebias.text.lines import clean_lines
from jaxdebias.text.notices import Summary
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.forward import Pair, score_pairs
from jaxdebias.translate.length import prediction as length_prediction
from jaxdebias.translate.length.predictor import LengthPredictor
from jaxdebias.translate.options import Progress
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.notices import unread
from jaxdebias.translate.steps.prepare import whole_lines
from jaxdebias.translate.translation import Scored, with_texts


@dataclasses.dataclass(frozen=True)
class Scorer:
    direction: Direction
    attention: AttentionMap

    def score(self, sources: Sequence[str], targets: Sequence[str | Sequence[int]]) -> list[Scored]:
        if len(sources) != len(targets):
            raise JaxdebiasError(f"there are {len(sources):,} sources but {len(targets):,} targets")
        parts = whole_lines(self.direction, enumerate(sources))
        summary = Summary()
        for part in parts:
            summary.add(part.line.number, unread(part, self.direction.tokenizer))
        summary.report()
        pairs = [self._ways(part, target) for part, target in zip(parts, targets, strict=True)]
        return self._score(pairs)

    def score_nbest(
        self,
        nbest: NBest,
        keep_as: str | None,
        predictor: LengthPredictor | None,
        progress: Progress | None,
    ) -> NBest:
        parts, pairs = [], []
        for segment in (segment for segment in nbest if segment.hypotheses):
            if segment.source is None:
                raise JaxdebiasError(
                    f"id {segment.id} has no source. Give it with --source, or `with_sources`"
                )
            line = clean_lines(f"{segment.language_tag or ''} {segment.source}")[0]
            (part,) = whole_lines(self.direction, [(segment.id, line)])
            parts.append(part)
            for h in segment.hypotheses:
                # Tokens keep what text loses, such as a missing EOS, if they are this model's.
                ours = (
                    h.tokens and self.direction.tokenizer.target.decode(h.tokens) == h.text.strip()
                )
                pairs.append(self._ways(part, h.tokens if h.tokens and ours else h.text))
        expected = iter(length_prediction.predict(predictor, self.direction, parts))
        results = iter(self._score(pairs, progress))

        def rescored(segment: Segment) -> Segment:
            scored = [(old, next(results)) for old in segment.hypotheses]
            hypotheses = tuple(
                replace(
                    self._as_hypothesis(old.text, new),
                    features={keep_as: old.log_prob, **(old.features or {})}
                    if keep_as
                    else old.features,
                    notices=old.notices,
                )
                for old, new in scored
            )
            return replace(
                segment,
                source_length=len(scored[0][1].source_pieces),
                expected_length=next(expected),
                method=None,
                approximate=False,
                attention=self.attention,
                hypotheses=hypotheses,
            )

        return NBest(rescored(segment) if segment.hypotheses else segment for segment in nbest)

    def _as_hypothesis(self, text: str, scored: Scored) -> Hypothesis:
        return Hypothesis(
            text=text,
            log_prob=round(scored.log_prob, 8),
            length=scored.length,
            tokens=scored.tokens,
            cut_off=scored.tokens[-1] not in self.direction.tokenizer.eos,
            coverage=tuple(compact(scored.coverage)),
        )

    def explain(self, parts: Sequence[Part], nbest: NBest) -> dict[int, list[Scored]]:
        """Score each line's winners token by token, which is cheaper than recording the search."""
        won = [(p, s.hypotheses[0]) for p, s in zip(parts, nbest, strict=True) if s.can_be_ranked]
        scored = self._score([self._ways(part, winner.tokens or ()) for part, winner in won])
        by_line = defaultdict(list)
        for (part, winner), each in zip(won, scored, strict=True):
            spans = [each.text for each in part.masked.placeholder_tokens if each.role == "span"]
            by_line[part.line.number].append(
                with_texts(each, part.segment.source or "", winner.text, spans)
            )
        return by_line

    def log_probs(
        self, sources: Sequence[str], targets: Sequence[str], per_token: bool
    ) -> list[float]:
        parts = whole_lines(self.direction, enumerate(clean_lines(sources)))
        scored = self._score([self._ways(*pair) for pair in zip(parts, targets, strict=True)])
        return [each.log_prob / (each.length if per_token else 1) for each in scored]

    def log_probs_alone(self, texts: Sequence[str], per_token: bool) -> list[float]:
        """The log-probability of each text with no source, as the first line of a document."""
        side, start = self.direction.tokenizer.source, self.direction.framing.before
        lines = side.encode_all([f"{text}\n" for text in clean_lines(texts)])
        scored = self._score([[Pair(n, start, range(0), line)] for n, line in enumerate(lines)])
        return [each.log_prob / (each.length if per_token else 1) for each in scored]

    def _ways(self, part: Part, target: str | Sequence[int]) -> list[Pair]:
        """The target as tokens. A text gives one pair for each way in which it may end."""
        if isinstance(target, str):
            ways = self.direction.ways_to_write(clean_lines(target)[0])
        else:
            tokens = np.asarray(target).tolist()
            ways, highest = [tokens], self.direction.facts.vocab_size - 1
            for token in tokens or [None]:
                check_count(f"a target token of line {part.line.number + 1}", token, 0, highest)
        source = part.tokens or (*self.direction.framing.before, *self.direction.framing.after)
        return [Pair(part.line.number, source, part.span, way) for way in ways]

    def _score(
        self, targets: Sequence[Sequence[Pair]], progress: Progress | None = None
    ) -> list[Scored]:
        """Score each target by its likeliest way, which is the one that a search would take."""
        pairs, results = [pair for ways in targets for pair in ways], dict[int, Scored]()
        for index, scored in score_pairs(self.direction, self.attention, pairs):
            results[index] = scored
            if progress:
                progress(len(results), len(pairs))
        in_order = (results[index] for index in range(len(pairs)))
        return [max(islice(in_order, len(ways)), key=attrgetter("log_prob")) for ways in targets]
