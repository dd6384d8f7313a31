"""Forced scoring of texts and n-best lists."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import AttentionMap, Hypothesis, Segment, compact
from jaxdebias.runtime.shapes import bucket
from jaxdebias.search.options import SearchOptions
from jaxdebias.text.lines import clean_lines
from jaxdebias.translate import length_prediction
from jaxdebias.translate.decoding import Progress
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced_pass import LARGEST_TREE, Pair, score_pairs
from jaxdebias.translate.length_predictor import LengthPredictor
from jaxdebias.translate.notices import Notices
from jaxdebias.translate.pieces import Piece
from jaxdebias.translate.translation import Scored


@dataclasses.dataclass(frozen=True)
class Scorer:
    direction: Direction
    attention: AttentionMap

    def score(
        self,
        sources: Sequence[str],
        targets: Sequence[str | Sequence[int]],
    ) -> list[Scored]:
        if len(sources) != len(targets):
            raise JaxdebiasError(f"there are {len(sources):,} sources but {len(targets):,} targets")
        pieces, notices = self.direction.whole(enumerate(sources)), Notices()
        notices.add("unknown_in_input", self.direction.unknown_tokens(pieces))
        notices.report()
        pairs = [self._pair(piece, target) for piece, target in zip(pieces, targets, strict=True)]
        return self._score(pairs)

    def score_nbest(
        self,
        nbest: NBest,
        keep_as: str | None,
        predictor: LengthPredictor | None,
        progress: Progress | None,
    ) -> NBest:
        pieces, pairs = [], []
        for segment in (segment for segment in nbest if segment.hypotheses):
            if segment.source is None:
                raise JaxdebiasError(
                    f"id {segment.id} has no source. Give it with --source, or `with_sources`"
                )
            line = clean_lines(f"{segment.language_tag or ''} {segment.source}")[0]
            (piece,) = self.direction.whole([(segment.id, line)])
            pieces.append(piece)
            for h in segment.hypotheses:
                # Tokens keep what text loses, such as a missing EOS, if they are this model's.
                ours = (
                    h.tokens and self.direction.tokenizer.target.decode(h.tokens) == h.text.strip()
                )
                pairs.append(self._pair(piece, h.tokens if h.tokens and ours else h.text))
        expected = iter(length_prediction.predict(predictor, self.direction, pieces))
        results = iter(self._score(pairs, progress))

        def rescored(segment: Segment) -> Segment:
            scored = [(old, next(results)) for old in segment.hypotheses]
            hypotheses = tuple(
                replace(
                    self._as_hypothesis(old.text, new),
                    features={keep_as: old.log_prob, **(old.features or {})}
                    if keep_as
                    else old.features,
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

    def explain(self, pieces: Sequence[Piece], nbest: NBest) -> dict[int, list[Scored]]:
        """Each line's winners, token by token. One forced pass is cheaper than keeping it all."""
        pairs = [
            self._pair(piece, segment.hypotheses[0].tokens or ())
            for piece, segment in zip(pieces, nbest, strict=True)
            if segment.hypotheses
        ]
        by_line = defaultdict(list)
        for pair, scored in zip(pairs, self._score(pairs), strict=True):
            by_line[pair.line].append(scored)
        return by_line

    def warm_up(
        self, source_length: int, sentences: int, options: SearchOptions, whole_lists: bool = False
    ) -> None:
        """Score made-up pairs of every shape that the winners, or whole lists, could have."""
        framing, positions = self.direction.framing, self.direction.facts.max_positions
        longest = options.length_limit(source_length, len(framing.forced), positions)
        framed = min(source_length + len(framing.before) + len(framing.after), positions)
        longest = max(longest, min(LARGEST_TREE - 1, positions) * whole_lists)
        for width, length, count in itertools.product(
            {min(bucket(size, 32), framed) for size in range(1, framed + 1)},
            {min(bucket(size + 1, 32) - 1, longest) for size in range(1, longest + 1)},
            {min(bucket(size, factor=4), 256) for size in range(1, min(sentences, 256) + 1)},
        ):
            target = [self.direction.tokenizer.eos[0]] * length
            self._score([Pair(0, [0] * width, range(n, n), target) for n in range(count)])

    def log_probs(
        self, sources: Sequence[str], targets: Sequence[str], per_token: bool
    ) -> list[float]:
        pieces = self.direction.whole(enumerate(clean_lines(sources)))
        scored = self._score([self._pair(*pair) for pair in zip(pieces, targets, strict=True)])
        return [each.log_prob / (each.length if per_token else 1) for each in scored]

    def log_probs_alone(self, texts: Sequence[str], per_token: bool) -> list[float]:
        """Of each text as a line that begins a document."""
        side, start = self.direction.tokenizer.source, self.direction.framing.before
        lines = side.encode_all([f"{text}\n" for text in clean_lines(texts)])
        scored = self._score([Pair(n, start, range(0), line) for n, line in enumerate(lines)])
        return [each.log_prob / (each.length if per_token else 1) for each in scored]

    def _pair(self, piece: Piece, target: str | Sequence[int]) -> Pair:
        if isinstance(target, str):
            tokens = self.direction.target_tokens(clean_lines(target)[0])
        else:
            tokens = np.asarray(target).tolist()
            highest = self.direction.facts.vocab_size - 1
            for token in tokens or [None]:
                check_count(f"a target token of line {piece.line + 1}", token, 0, highest)
        source = piece.tokens or (*self.direction.framing.before, *self.direction.framing.after)
        return Pair(piece.line, source, piece.span, tokens)

    def _score(self, pairs: Sequence[Pair], progress: Progress | None = None) -> list[Scored]:
        results: dict[int, Scored] = {}
        for index, scored in score_pairs(self.direction, self.attention, pairs):
            results[index] = scored
            if progress:
                progress(len(results), len(pairs))
        return [results[index] for index in range(len(pairs))]
