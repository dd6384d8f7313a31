"""Ask the engine for each part's hypotheses, and hand them on as they finish."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.records import Segment, check_feature_name, compact
from jaxdebias.search.engine import Engine
from jaxdebias.search.exact import engine_for
from jaxdebias.search.options import MAX_LENGTH
from jaxdebias.search.requests import Found, Phrase, Request
from jaxdebias.search.terms.coverage import AlignedCoverage
from jaxdebias.text.notices import Notice
from jaxdebias.tokenization import phrasing
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.found_list import Detokenize, FoundList
from jaxdebias.translate.glossary.phrases import phrases_of
from jaxdebias.translate.length import prediction as length_prediction
from jaxdebias.translate.options import Options
from jaxdebias.translate.part import Part
from jaxdebias.translate.steps.step import Groups

_UNPROVEN = Notice("unproven", "the beam was too small to prove that this is the best output")
_ENOUGH_LISTS, _ENOUGH_SECONDS = 128, 1.0
"""Finished lists are handed on in groups, since the later steps pay for each call."""


class Searcher:
    def __init__(self, direction: Direction, options: Options, *, repairs: bool = False) -> None:
        facts, tokenizer, method = direction.facts, direction.tokenizer, options.checked_method
        check_count("max_length, for this model,", options.max_length or 1, 1, facts.max_positions)
        if options.length_predictor is not None:
            length_prediction.check_fits(options.length_predictor, direction)
        self._direction, self._options = direction, options
        self.attention = direction.attention_for(method)
        models = direction.reporting(self.attention)
        # A beam's rows share the work of a lexical shortlist. For one row, a preview is faster.
        prefers_preview = options.beam_size == 1 and direction.profile.preview
        self.engine = engine_for(options)(
            models,
            method,
            options,
            tokenizer.eos,
            facts.vocab_size,
            spellings=partial(phrasing.spellings, tokenizer.target, facts.vocab_size),
            # A guarded search has it with or without repair, so that one program serves both.
            observers=[AlignedCoverage()] if repairs or method.guard else [],
            lexicon=None if prefers_preview else direction.lexicon,
            tokens_per_word=direction.profile.tokens_per_word,
            fast_models=direction.in_fast_mode(models) if options.fast else None,
        )

    def __call__(self, parts: Sequence[Part]) -> Iterator[dict[int, FoundList]]:
        """Yield groups of finished lists, each under the index of its part."""
        segments, decode = [part.segment for part in parts], self._direction.tokenizer.target
        requests = self.requests(parts)
        return find(self.engine, segments, requests, decode.decode_all, attention=self.attention)

    def step(self, groups: Groups) -> Iterator[list[Part]]:
        """Give each part its hypotheses, and hand the parts on as they finish."""
        for parts in groups:
            for lists in self(parts):
                yield [parts[index]._replace(found=each) for index, each in lists.items()]

    def requests(self, parts: Sequence[Part]) -> list[Request]:
        lengths = length_prediction.predict(self._options.length_predictor, self._direction, parts)
        return list(map(self._request, parts, lengths))

    def _request(self, part: Part, expected_length: float | None) -> Request:
        direction, prefix = self._direction, self._prefix(part)
        phrases: Sequence[Phrase] = ()
        added = 0
        if part.forced or part.line.forbidden:
            phrases = list(phrases_of(part, direction.tokenizer.target))
            # A required phrase may make the output longer.
            added = sum(len(each.spelling) for each in phrases if each.required)
        room, factor = direction.room_after(part.tokens), direction.profile.length_factor
        limit = self._options.length_limit(len(part.span), len(prefix) + added, room, factor)
        limit = min(limit, room, MAX_LENGTH)
        if len(prefix) >= limit:
            raise JaxdebiasError(
                f"line {part.line.number + 1} must begin with the {len(prefix)} token(s) of its "
                f"target_prefix or language, which leaves no room within a max_length of {limit}"
            )
        return Request(
            source=part.tokens,
            text=part.span,
            start=direction.framing.start,
            max_length=limit,
            prefix=prefix,
            unscored=len(direction.framing.forced),
            has_users_prefix=bool(part.masked.prefix[0]),
            expected_length=expected_length or 0.0,
            phrases=phrases,
            number=part.line.number,
            aligned=part.needs_alignment or bool(phrases),  # One program serves phrases.
            fuzzy_targets=part.fuzzy_targets,
            copied=self._copied(part),
        )

    def _copied(self, part: Part) -> list[int]:
        """What a lexical shortlist needs, for the model to copy its placeholders and its terms."""
        tokenizer, lexicon = self._direction.tokenizer, self._direction.lexicon
        if lexicon is None or not self._options.fast:
            return []
        texts = [] if lexicon.is_shared else [part.masked.text]
        for word in (each.spelling for each in part.masked.placeholder_tokens):
            texts += [word, f"({word}", word.lower(), word.capitalize()]
        return [token for text in texts for token in tokenizer.target.encode(text)]

    def _prefix(self, part: Part) -> Sequence[int]:
        """The tokens that the model itself requires first, and then the user's target prefix.

        An opening that is longer begins with both.
        """
        forced, target = self._direction.framing.forced, self._direction.tokenizer.target
        spelled, given = part.masked.prefix
        if given and not spelled:
            raise JaxdebiasError(
                f"line {part.line.number + 1} cannot begin with {given!r}: this model cannot "
                f"write {', '.join(sorted(target.alphabet.lost(given)))}"
            )
        return max((*forced, *target.encode(spelled)) if spelled else forced, part.opening, key=len)


def find(
    engine: Engine,
    segments: Sequence[Segment],
    requests: Sequence[Request],
    detokenize: Detokenize,
    **facts: Any,
) -> Iterator[dict[int, FoundList]]:
    """Search on any model. Each request has an empty segment, which gains these `facts`."""
    options = engine.options
    for term in options.terms:
        check_feature_name(term.name)
    steering = [str(engine.method.in_search)]
    steering += (f"term:{term.name}={term.weight:g}" for term in options.terms if term.weight)
    steering += ["logits-hook"] if options.logits_hook else []
    facts |= {"search": " ".join(steering), "sampled": engine.rules.strategy.draws}

    def as_list(index: int, found: Found, greedy: str | None) -> FoundList:
        _check(segments[index], found)
        segment = replace(
            segments[index],
            source_length=len(found.request.text),
            expected_length=requests[index].expected_length or None,
            greedy=greedy,
            proven=found.proven,
            approximate=found.approximate,
            notices=segments[index].notices + ((_UNPROVEN,) if found.proven is False else ()),
            step_rewards=tuple(compact(found.step_rewards)),
            **facts,
        )
        return FoundList(segment, found, engine.eos, detokenize)

    for group in _gathered(engine.search(requests)):
        rows = [found.greedy for _, found in group]
        texts = iter(detokenize([row for row in rows if row is not None]))
        greedy = [None if row is None else next(texts) for row in rows]
        yield {i: as_list(i, found, text) for (i, found), text in zip(group, greedy, strict=True)}


def _gathered(arrivals: Iterator[list[tuple[int, Found]]]) -> Iterator[list[tuple[int, Found]]]:
    group, began = list[tuple[int, Found]](), time.monotonic()
    for arrived in arrivals:
        group += arrived
        if len(group) >= _ENOUGH_LISTS or time.monotonic() - began > _ENOUGH_SECONDS:
            yield group
            group, began = [], time.monotonic()
    if group:
        yield group


def _check(segment: Segment, found: Found) -> None:
    if found.saw_nan or not len(found.tokens):
        where = f"line {segment.id + 1}"
        where += f" ({segment.source[:60]!r})" if segment.source else ""
        raise JaxdebiasError(
            f"the model, a logits hook or a term gave NaN or infinity on {where}"
            if found.saw_nan
            else f"the search controls leave no possible output for {where}"
        )
