"""A model set to one pair of languages: turns text into the work of the search."""

import dataclasses
import itertools
from collections.abc import Sequence

import jax
from msgspec.structs import replace

from jaxdebias.checkpoints.tokenizer import Framing, Tokenizer
from jaxdebias.decoding import Progress, decode, length_limit
from jaxdebias.errors import JaxdebiasError, check_count, warn
from jaxdebias.formats.records import AttentionMap, Hypothesis, Segment
from jaxdebias.model.stepper import AttentionChoice, Stepper
from jaxdebias.model.transformer import Transformer
from jaxdebias.nbest import NBest
from jaxdebias.padding import bucket
from jaxdebias.scoring.coverage import CoverageFormula
from jaxdebias.scoring.method import Method
from jaxdebias.search.batch import Request
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import SearchOptions
from jaxdebias.segmentation import Piece, clean_lines, cut_line


@dataclasses.dataclass(frozen=True)
class Direction:
    model: Transformer
    tokenizer: Tokenizer
    framing: Framing
    device: jax.Device

    def cut(self, lines: Sequence[str], *, split: bool) -> list[Piece]:
        return [
            piece for n, line in enumerate(lines) for piece in self.cut_line(n, line, split=split)
        ]

    def attention(self, layer: int | None, head: int | None) -> AttentionMap:
        stack = self.model.config.decoder
        layer = -1 if layer is None else layer
        check_count("layer", layer, -stack.layers, stack.layers - 1)
        if head is not None:
            check_count("head", head, 0, stack.heads - 1)
        return AttentionMap(layer % stack.layers, stack.layers, head)

    def search(
        self,
        pieces: Sequence[Piece],
        method: Method,
        options: SearchOptions,
        target_prefix: str | Sequence[str] | None,
        progress: Progress | None,
    ) -> NBest:
        attention = self.attention_for(method)
        prefixes = self._prefixes(target_prefix, pieces[-1].line + 1 if pieces else 0)
        segments, requests = [], {}
        for place, piece in enumerate(pieces):
            segment = Segment(id=piece.line, part=piece.part, source=piece.text, hypotheses=())
            if piece.tokens:
                segment = replace(segment, attention=attention)
                prefix = () if piece.part else prefixes[piece.line]
                requests[place] = self._request(piece, prefix, options)
            segments.append(segment)
        engine, detokenize = self._engine(attention), self.tokenizer.target.decode
        nbest = decode(engine, segments, requests, method, options, detokenize, progress)
        self.report_unknown(pieces, nbest)
        return nbest

    def warm_up(self, length: int, sentences: int, method: Method, options: SearchOptions) -> None:
        positions = self.model.config.max_positions
        check_count("source_length", length, 1, positions)
        check_count("sentences", sentences, 1, 1_000_000)
        frame = len(self.framing.before) + len(self.framing.after)
        pieces = [
            Piece(0, None, "", (0,) * min(size + frame, positions), range(size))
            for size in range(1, length + 1)
        ]
        requests = [self._request(piece, (), options) for piece in pieces]
        attention = self.attention_for(method)
        self._engine(attention).warm_up(requests, sentences, method.steering, options)

        sizes = {bucket(len(piece.span), 32) for piece in pieces}
        counts = {bucket(count, factor=4) for count in range(1, min(sentences, 1024) + 1)}
        for size, count in itertools.product(sizes, counts):
            hypotheses = (Hypothesis("", 0.0, 1, coverage=(0.0,) * size),) * options.beam_size
            segment = Segment(
                id=0,
                source_length=size,
                attention=attention,
                step_rewards=(),
                hypotheses=hypotheses,
            )
            with jax.default_device(self.device):
                NBest([segment] * count).rescore(method)

    def cut_line(self, line: int, text: str, *, split: bool) -> list[Piece]:
        vocabulary, positions = self.tokenizer.source, self.model.config.max_positions
        return cut_line(line, text, vocabulary, self.framing, split=split, positions=positions)

    def attention_for(self, method: Method) -> AttentionMap:
        chosen = {
            self.attention(stage.layer, stage.head)
            for stage in method.stages
            if isinstance(stage, CoverageFormula) and (stage.layer, stage.head) != (None, None)
        }
        if len(chosen) > 1:
            raise JaxdebiasError(
                "a search records one attention map, so its stages must agree on layer and head. "
                "`jaxdebias score` computes another for saved lists"
            )
        return chosen.pop() if chosen else self.attention(None, None)

    def stepper(self, attention: AttentionMap) -> Stepper:
        return Stepper(self.model, AttentionChoice(attention.layer, attention.head))

    def _engine(self, attention: AttentionMap) -> Engine:
        vocab_size = self.model.config.decoder.vocab_size
        return Engine(self.stepper(attention), self.tokenizer.eos, vocab_size, self.device)

    def _prefixes(self, given: str | Sequence[str] | None, lines: int) -> list[list[int]]:
        texts = clean_lines("" if given is None else given, "target_prefix")
        encoded = [self.tokenizer.target.encode(text) if text else [] for text in texts]
        if given is None or isinstance(given, str):
            return encoded * lines
        if len(encoded) != lines:
            raise JaxdebiasError(f"there are {len(encoded):,} target prefixes for {lines:,} lines")
        return encoded

    def _request(self, piece: Piece, prefix: Sequence[int], options: SearchOptions) -> Request:
        forced, positions = self.framing.forced, self.model.config.max_positions
        check_count("max_length, for this model,", options.max_length or 1, 1, positions)
        prefix = (*forced, *prefix)
        limit = length_limit(len(piece.span), len(prefix), options, positions)
        if len(prefix) >= limit:
            raise JaxdebiasError(
                f"line {piece.line + 1} must begin with {len(prefix)} given token(s), which leaves "
                f"no room within the maximum length of {limit}"
            )
        return Request(piece.tokens, piece.span, self.framing.start, limit, prefix, len(forced))

    def report_unknown(self, pieces: Sequence[Piece], nbest: NBest) -> None:
        source, target = self.tokenizer.source, self.tokenizer.target
        unread = [p.line for p in pieces for t in p.tokens if t == source.specials.get("<unk>")]
        winners = [(s.id, s.hypotheses[0].tokens or ()) for s in nbest if s.hypotheses]
        unsaid = [n for n, tokens in winners for t in tokens if t == target.specials.get("<unk>")]
        if unread or unsaid:
            warn(
                f"unknown tokens: {len(unread):,} in the input and {len(unsaid):,} in the output, "
                f"which leaves them out. The first is on line {min(unread + unsaid) + 1}"
            )
