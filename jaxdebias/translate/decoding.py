"""From token ids to an `NBest`, for our models and for a user's own."""

from collections.abc import Callable, Iterator, Sequence
from typing import Unpack

import jax
import numpy as np
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.jobs.journal import Journal
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.scoring.coverage import CoverageFormula
from jaxdebias.scoring.method import Method, MethodLike, as_method
from jaxdebias.search import programs
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import MAX_LENGTH, SearchKeywords, SearchOptions
from jaxdebias.search.planning import default_max_length
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.slots import SHORTEST_SOURCE, Found, Request
from jaxdebias.translate.notices import Notices

Progress = Callable[[int, int], None]
"""Called with the number of sentences done, and their total."""


def beam_search(
    model: SearchModel,
    sources: Sequence[Sequence[int]],
    *,
    start_id: int,
    eos_id: int | Sequence[int],
    method: MethodLike = "raw",
    detokenize: Callable[[Sequence[int]], str] | None = None,
    devices: Devices | None = None,
    **keywords: Unpack[SearchKeywords],
) -> NBest:
    """Search with your own model: a `PlainModel`, or any pytree that follows `SearchModel`.

    Args:
        sources: Token ids as the encoder takes them. A final EOS does not count as source text.
        start_id: The decoder's first input.
        eos_id: The token, or tokens, that end a hypothesis.
        detokenize: Gives a text from its tokens, without EOS. By default, the ids with spaces.
        devices: Each gets a copy of the model. By default, all local ones.
        keywords: The search options of `Translator.translate`, such as `beam_size`.
    """
    if not isinstance(model, SearchModel):
        raise JaxdebiasError(
            f"a {type(model).__name__} lacks the methods of `SearchModel`. Wrap it in `PlainModel`"
        )
    options, chosen = SearchOptions(**keywords), as_method(method)
    eos = np.atleast_1d(eos_id).tolist()
    models = {device: jax.device_put(model, device) for device in choose_devices(devices)}
    output = programs.step_shapes(next(iter(models.values())), SHORTEST_SOURCE)
    if any("expected_length" in stage.needs for stage in chosen.stages):
        raise JaxdebiasError("predicted=true needs a length predictor, and so a `Translator`")
    for stage in (s for s in chosen.stages if isinstance(s, CoverageFormula)):
        if output.attention is None:
            raise JaxdebiasError(f"{stage.name} needs attention, and this model returns none")
        if (stage.layer, stage.head) != (None, None):
            raise JaxdebiasError(f"{stage.name}: a model of your own chooses its layer and head")

    segments, requests = [], {}
    for line, source in enumerate(sources):
        if np.ndim(source) != 1:
            raise JaxdebiasError(f"each source is a list of token ids, not {source!r:.60}")
        tokens = np.asarray(source, np.int32).tolist()
        check_count(f"the length of source {line}", len(tokens), 0, MAX_LENGTH)
        # With no source text, a guard's last check finds no copies. Its tolls need only the ids.
        segments.append(Segment(id=line, source="" if chosen.guard else None, hypotheses=()))
        if tokens:
            text = range(len(tokens) - (tokens[-1] in eos))
            limit = length_limit(len(text), 0, options, MAX_LENGTH)
            requests[line] = Request(tokens, text, start_id, limit)

    def text_of(tokens: Sequence[int]) -> str:
        said = [token for token in tokens if token not in eos]
        return detokenize(said) if detokenize else " ".join(map(str, said))

    engine, notices = Engine(models, eos, output.logits.shape[-1]), Notices()
    nbest = decode(engine, segments, requests, chosen, options, text_of)
    notices.add("cut", cut_off_lines(nbest, options))
    notices.report()
    return nbest.top(options.n_best or options.beam_size)


def length_limit(text_length: int, prefix_length: int, options: SearchOptions, most: int) -> int:
    """A sentence's limit follows its own source, so that its neighbours cannot affect it."""
    if options.max_length is not None:
        return options.max_length
    return min(default_max_length(text_length) + max(prefix_length, options.min_length), most)


def decode(
    engine: Engine,
    segments: Sequence[Segment],
    requests: dict[int, Request],
    method: Method,
    options: SearchOptions,
    detokenize: Callable[[Sequence[int]], str],
    progress: Progress | None = None,
    journal: Journal | None = None,
) -> NBest:
    """Fill each segment that has a request, by its index, with hypotheses ranked by `method`."""
    saved = {} if journal is None else {(s.id, s.part): s for s in journal.found}
    filled = [saved.get((segment.id, segment.part), segment) for segment in segments]
    places, in_search = list(requests), method.in_search
    done = {index for index, place in enumerate(places) if filled[place].hypotheses}
    spec = str(in_search)
    for delivery in engine.search(list(requests.values()), in_search, options, frozenset(done)):
        place, found = places[delivery.request], delivery.found
        if delivery.request not in done:
            done.add(delivery.request)
            filled[place] = replace(
                segments[place],
                source_length=len(requests[place].text),
                search=spec,
                greedy=None if delivery.greedy is None else detokenize(delivery.greedy),
                approximate=options.fast,
                step_rewards=tuple(compact(found.step_rewards)),
                hypotheses=_hypotheses(segments[place], found, engine.eos, detokenize),
            )
            if journal is not None:
                journal.found.extend([filled[place]])
        if journal is not None and delivery.ends_batch:
            journal.commit()
        if progress:
            progress(len(done), len(places))
    with jax.default_device(next(iter(engine.models))):
        return NBest(filled).rescore(method)


def cut_off_lines(nbest: NBest, options: SearchOptions) -> Iterator[int]:
    """A limit that the user chose is no surprise, and does not count."""
    if options.max_length is None:
        yield from (s.id for s in nbest if s.hypotheses and s.hypotheses[0].cut_off)


def compact(values: np.ndarray) -> list:
    """Float32 values without the spurious digits that would double a file's size."""
    return values.astype(np.float64).round(8).tolist()


def _hypotheses(
    segment: Segment, found: Found, eos: Sequence[int], detokenize: Callable[[Sequence[int]], str]
) -> tuple[Hypothesis, ...]:
    where = f"line {segment.id + 1}" + (f" ({segment.source[:60]!r})" if segment.source else "")
    if found.saw_nan:
        raise JaxdebiasError(f"the model, or the logits hook, gave NaN or infinity on {where}")
    if not found.tokens:
        raise JaxdebiasError(f"the search controls leave no possible output for {where}")
    coverages = None if found.coverage is None else compact(found.coverage)
    return tuple(
        Hypothesis(
            text=detokenize(tokens),
            log_prob=log_prob,
            length=len(tokens),
            tokens=tuple(tokens),
            cut_off=tokens[-1] not in eos,
            coverage=None if coverages is None else tuple(coverages[row]),
        )
        for row, (tokens, log_prob) in enumerate(
            zip(found.tokens, compact(found.log_probs), strict=True)
        )
    )
