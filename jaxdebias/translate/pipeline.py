"""Lines of text to ranked lists, with one set of choices."""

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import jax
import msgspec
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.jobs import saved_lists
from jaxdebias.jobs.journal import Journal
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.lists.reranking import rerank
from jaxdebias.lists.to_device import FEW_LISTS
from jaxdebias.runtime.shapes import bucket
from jaxdebias.scoring.method import Method
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.planning import capacity_of, window_size
from jaxdebias.search.requests import Found, Phrase, Request
from jaxdebias.search.terms.own import code_digest
from jaxdebias.text.alignment import token_range
from jaxdebias.text.glossary import Glossary
from jaxdebias.text.layout import with_structure
from jaxdebias.text.lines import Line
from jaxdebias.text.spelling import UNKNOWN, whole_words
from jaxdebias.tokenization import phrasing
from jaxdebias.translate import length_prediction
from jaxdebias.translate.decoding import Progress, cut_off_lines, decode
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced_scoring import Scorer
from jaxdebias.translate.length_predictor import LengthPredictor
from jaxdebias.translate.match import MATCH, identity_of
from jaxdebias.translate.notices import Notices
from jaxdebias.translate.pieces import Piece
from jaxdebias.translate.restoring import Restored, Restorer

_MATCHED = 8
"""Only so many of each list, by the score so far, get to the encoder. More gained nothing."""
_CHARACTERS_PER_TOKEN = 8
"""A warm-up covers texts of up to this many characters for each token allowed."""


class Prepared(NamedTuple):
    """Some lines, ready for the search."""

    pieces: list[Piece]
    segments: list[Segment]
    """One for each piece, as yet without hypotheses."""
    requests: dict[int, Request]
    """By the index of their piece. A blank piece has none."""


class Pipeline:
    def __init__(
        self,
        direction: Direction,
        method: Method,
        options: SearchOptions,
        *,
        split: bool,
        length_predictor: LengthPredictor | None,
        protect: bool | None,
        glossary: Glossary | None,
    ) -> None:
        if length_predictor is not None:
            length_prediction.check_fits(length_predictor, direction)
            method = method.with_predicted_lengths()
        elif any("expected_length" in stage.needs for stage in method.stages):
            raise JaxdebiasError("predicted=true needs --length-predictor, or `length_predictor=`")
        facts, method = direction.facts, method.without_steering() if options.samples else method
        check_count("max_length, for this model,", options.max_length or 1, 1, facts.max_positions)
        self.direction, self.method, self.options = direction, method, options
        self.split, self.length_predictor = split, length_predictor
        self.attention, self.notices = direction.attention_for(method), Notices()
        models = direction.reporting(self.attention)
        self.protect = direction.framing.translates if protect is None else bool(protect)
        self.glossary, self._restore = glossary, Restorer(direction, mends_words=self.protect)
        self._cutter = direction.cutter(split=split, protect=self.protect, glossary=glossary)
        spellings = partial(phrasing.spellings, direction.tokenizer.target, facts.vocab_size)
        eos, own = direction.tokenizer.eos, [term.name for term in options.terms]
        wants_match = any(f"feature:{MATCH}" in stage.needs for stage in method.stages)
        self.match = direction.match() if wants_match and MATCH not in own else None
        self._engine = Engine(models, method, options, eos, facts.vocab_size, spellings=spellings)

    @property
    def window_size(self) -> int:
        return window_size(capacity_of(list(self.direction.models)), self.options)

    def describe(self) -> dict[str, str]:
        """The choices that shape a result. Options at their defaults are left out."""
        options, predictor, framing = self.options, self.length_predictor, self.direction.framing
        changed = {
            field.name: getattr(value, "__qualname__", value)  # A hook goes by its name.
            for field in dataclasses.fields(options)
            if repr(value := getattr(options, field.name)) != repr(field.default)
            and field.name not in ("batch_size", "memory_budget", "terms")
        }
        digest = hashlib.sha256(msgspec.json.encode(predictor)).hexdigest()[:16]
        facts = {
            "dtype": self.direction.facts.dtype,
            "from": framing.source_lang,
            "to": framing.target_lang,
            "prompt": framing.prompt and hashlib.sha256(framing.prompt.encode()).hexdigest()[:16],
            "method": self.method,
            "split": self.split,
            "protect": self.protect or None,
            "glossary": self.glossary and self.glossary.digest(),
            "beam_size": options.beam_size,
            **changed,
            "match_model": self.match and identity_of(self.match),
            "terms": ",".join(term.name for term in options.terms) or None,
            "code": code_digest(options.logits_hook, options.terms, self.direction.facts.vocab_size)
            if options.logits_hook or options.terms
            else None,
            "length_predictor": None if predictor is None else digest,
        }
        return {key: str(value) for key, value in facts.items() if value is not None}

    def structured(self, lines: Iterable[Line], *, quietly: bool = False) -> Iterable[Line]:
        """Whether a line lies within a code fence depends on all lines before it."""
        return with_structure(lines, quietly=quietly) if self.protect else lines

    def prepare(self, lines: Sequence[Line]) -> Prepared:
        """All that the host does before the search. It may run beside another window's search."""
        pieces = self._cutter.cut(lines)
        forbidden = {line.number: line.forbidden for line in lines}
        lengths = length_prediction.predict(self.length_predictor, self.direction, pieces)
        segments: list[Segment] = []
        requests = {}
        for piece, expected in zip(pieces, lengths, strict=True):
            segment = Segment(
                id=piece.line,
                part=piece.part,
                source=piece.text,
                hypotheses=(),
                language_tag=piece.tag,
                before=piece.before,
                after=piece.after,
            )
            if piece.tokens:
                segment = replace(segment, attention=self.attention, expected_length=expected)
                requests[len(segments)] = self._request(piece, forbidden[piece.line], expected)
            segments.append(segment)
        return Prepared(pieces, segments, requests)

    def search_all(self, prepared: Prepared, keep: int | None, progress: Progress | None) -> NBest:
        """The best `keep` hypotheses of each piece, or with None, all."""
        nbest = self._search(prepared, self.method, keep, progress, None)
        self.notices.report()
        return nbest

    def search_window(
        self,
        prepared: Prepared,
        keep: int | None,
        progress: Progress | None = None,
        journal: Journal | None = None,
    ) -> NBest:
        """A method that needs all lists is left for the caller to apply, to whole lists."""
        if self.method.needs_all_lists:
            return self._search(prepared, self.method.in_search, None, progress, journal)
        return self._search(prepared, self.method, keep, progress, journal)

    def search_windows(self, windows: Iterable[Sequence[Line]], keep: int) -> Iterator[NBest]:
        found = (self.search_window(self.prepare(window), keep) for window in windows)
        together = self.method.needs_all_lists
        yield from saved_lists.rank_together(found, self.method) if together else found
        self.notices.report()

    def warm_up(self, length: int, sentences: int, spans: bool) -> None:
        framing, positions = self.direction.framing, self.direction.facts.max_positions
        check_count("source_length", length, 1, positions)
        check_count("sentences", sentences, 1, 1_000_000)
        frame = len(framing.before) + len(framing.after)
        pieces = [
            Piece(0, None, "", (0,) * min(size + frame, positions), range(size))
            for size in range(1, length + 1)
        ]
        length_prediction.predict(self.length_predictor, self.direction, pieces)
        requests = [self._request(piece, (), None) for piece in pieces]
        self._engine.warm_up(requests, sentences)
        if spans or self.glossary:
            some = [phrasing.phrase_of(self.direction.tokenizer.target, "a", required=False)]
            self._engine.warm_up([r._replace(phrases=some) for r in requests], sentences)
        for attention in self.direction.alignment_maps if spans else ():
            hypotheses = sentences * self.options.beam_size
            Scorer(self.direction, attention).warm_up(
                length, hypotheses, self.options, whole_lists=True
            )
        self._warm_up_ranking(length, requests[-1].max_length, sentences)

    def _warm_up_ranking(self, source_length: int, output_length: int, sentences: int) -> None:
        """Rank made-up lists of every shape that the stages tell apart."""
        needs = frozenset().union(*(stage.needs for stage in self.method.rerankers))

        def sizes(most: int, need: str) -> set[int]:
            return {bucket(size, 32) for size in range(1, most + 1 if need in needs else 2)}

        together = sentences > FEW_LISTS or self.method.needs_all_lists
        counts = {
            bucket(n, factor=4) for n in range(1, 1 + min(sentences, 1024) if together else 2)
        }
        for count, sources, steps, characters in itertools.product(
            counts,
            sizes(source_length, "coverage"),
            sizes(output_length, "step_rewards"),
            sizes(_CHARACTERS_PER_TOKEN * output_length, "characters"),
        ):
            hypothesis = Hypothesis(
                "x" * characters,
                0.0,
                1,
                coverage=(0.0,) * sources,
                features=dict.fromkeys([MATCH, *(term.name for term in self.options.terms)], 0.0),
            )
            segment = Segment(
                id=0,
                source="",
                source_length=sources,
                expected_length=sources,
                attention=self.attention,
                step_rewards=(0.0,) * steps,
                hypotheses=(hypothesis,) * self.options.beam_size,
            )
            matched = [replace(segment, hypotheses=segment.hypotheses[:_MATCHED])] * bool(
                self.match
            )
            with jax.default_device(self.direction.device), suppress(JaxdebiasError):  # Too long.
                for each in (segment, *matched):
                    NBest([each] * count).rescore(self.method)
        if self.match:
            texts = [
                "a " * (size - 2) for size in {bucket(n, 32) for n in range(1, output_length + 3)}
            ]
            self.match(texts, texts)

    def _search(
        self,
        prepared: Prepared,
        method: Method,
        keep: int | None,
        progress: Progress | None,
        journal: Journal | None,
    ) -> NBest:
        pieces, segments, requests = prepared

        def restore(places: Sequence[int], results: Sequence[Found]) -> list[Restored]:
            return self._restore([pieces[place] for place in places], results)

        decode_all = self.direction.tokenizer.target.decode_all
        found = partial(
            decode,
            self._engine,
            segments,
            requests,
            detokenize=decode_all,
            progress=progress,
            journal=journal,
            restore=restore,
        )
        if self.match is None:
            nbest = found(method, keep=keep)
        else:
            few = keep and max(_MATCHED, self.options.n_best or 0)
            matched = found(method.up_to_its_scores, keep=few).with_feature(MATCH, self.match)
            nbest = NBest(rerank(matched, method, None, keep))
        self.notices.add("cut_off", cut_off_lines(nbest, self.options))
        self.notices.add("unknown_in_input", self.direction.unknown_tokens(pieces))
        for piece, segment in zip(pieces, nbest, strict=True):
            for winner in segment.hypotheses[:1]:
                self._note_faults(piece, winner)
        return nbest

    def _note_faults(self, piece: Piece, winner: Hypothesis) -> None:
        if not self.protect:
            unknown = self.direction.tokenizer.target.specials.get("<unk>", -1)
            self.notices.add(
                "unknown_in_output", [piece.line] * (winner.tokens or ()).count(unknown)
            )
        elif winner.text.count(UNKNOWN) > piece.text.count(UNKNOWN):
            self.notices.add("marked", [piece.line])
        for wanted in piece.masked.wanted:
            if not wanted.is_span and not re.search(
                whole_words(wanted.text), winner.text, re.IGNORECASE
            ):
                self.notices.add("unplaced", [piece.line])

    def _request(self, piece: Piece, forbidden: Sequence[str], expected: float | None) -> Request:
        direction, (spelled, given) = self.direction, piece.masked.prefix
        if given and not spelled:
            lost = ", ".join(sorted(direction.tokenizer.target.alphabet.lost(given)))
            raise JaxdebiasError(
                f"line {piece.line + 1} cannot begin with {given!r}: this model cannot write {lost}"
            )
        forced = direction.framing.forced
        prefix = (*forced, *direction.tokenizer.target.encode(spelled)) if spelled else forced
        phrases = self._phrases(piece, forbidden) if piece.masked.wanted or forbidden else ()
        needed = len(prefix) + sum(
            len(phrase.spelling) for phrase in phrases if phrase.required and not phrase.source
        )
        room = direction.room_after(piece.tokens)
        limit = min(self.options.length_limit(len(piece.span), needed, room), room)
        if len(prefix) >= limit:
            raise JaxdebiasError(
                f"line {piece.line + 1} must begin with {len(prefix)} given token(s), which leaves "
                f"no room within the maximum length of {limit}"
            )
        start = direction.framing.start
        return Request(
            piece.tokens,
            piece.span,
            start,
            limit,
            prefix,
            len(forced),
            expected or 0.0,
            phrases=phrases,
            number=piece.line,
        )

    def _phrases(self, piece: Piece, forbidden: Sequence[str]) -> list[Phrase]:
        sides, first = self.direction.tokenizer, piece.span.start
        sizes = sides.source.sizes(piece.tokens[first : piece.span.stop])
        # What the model cannot write needs no ban.
        writable = (text for text in forbidden if not sides.target.alphabet.lost(text))
        phrases = [phrasing.phrase_of(sides.target, text, required=False) for text in writable]
        for wanted in (each for each in piece.masked.wanted if each.is_required and each.spelling):
            tokens = token_range(piece.masked.text, sizes, wanted.start, wanted.stop)
            source = range(first + tokens.start, first + tokens.stop)
            phrases.append(
                phrasing.phrase_of(
                    sides.target, wanted.spelling, required=True, once=wanted.is_span, source=source
                )
            )
        return phrases
