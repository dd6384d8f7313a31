"""The search on token ids, for a model that we did not load."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.keywords import takes
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.scoring.method import Method, MethodLike, as_method
from jaxdebias.search import programs
from jaxdebias.search.exact import engine_for
from jaxdebias.search.options import MAX_LENGTH, SearchOptions
from jaxdebias.search.planning import SHORTEST_SOURCE
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.requests import Request
from jaxdebias.translate.steps.notices import summary_for
from jaxdebias.translate.steps.rank import Ranker
from jaxdebias.translate.steps.search import find


@dataclass(frozen=True, kw_only=True)
class OwnModelOptions(SearchOptions):
    """Options for `beam_search`.

    Attributes:
        start_id: The decoder's first input.
        eos_id: The token, or tokens, that end a hypothesis.
        method: How to search and rank, such as `"cs s-hsr"`.
        detokenize: Gives a text from its tokens, without EOS. By default, the ids with spaces.
        devices: Each gets a copy of the model. By default, all local ones.
        forced_ids: Tokens that begin every output and cost nothing, such as a language tag.
    """

    start_id: int
    eos_id: int | Sequence[int]
    method: MethodLike = "raw"
    detokenize: Callable[[Sequence[int]], str] | None = None
    devices: Devices | None = None
    forced_ids: Sequence[int] = ()


@takes(OwnModelOptions)
def beam_search(
    model: SearchModel, sources: Sequence[Sequence[int]], options: OwnModelOptions
) -> NBest:
    """Search with your own model.

    Args:
        model: A `PlainModel`, or any pytree that follows `SearchModel`.
        sources: Token ids as the encoder takes them. A final EOS does not count as source text.

    Returns:
        One ranked list for each source.

    Raises:
        JaxdebiasError: For a bad option, a method that the model cannot serve, or NaN from it.
    """
    if not isinstance(model, SearchModel):
        raise JaxdebiasError(
            f"a {type(model).__name__} lacks the methods of `SearchModel`. Wrap it in `PlainModel`"
        )
    options = options.completed()
    check_count("n_best, at this beam_size,", options.n_best or 1, 1, options.beam_size)
    method, eos = as_method(options.method), np.ravel(options.eos_id).tolist()
    method = method.without_steering() if options.samples else method
    models = {device: jax.device_put(model, device) for device in choose_devices(options.devices)}
    logits, _, attention, _ = programs.step_shapes(next(iter(models.values())), SHORTEST_SOURCE)
    _check_method(method, has_attention=attention is not None)
    engine = engine_for(options)(
        models, method, options, eos, logits.shape[-1], attention is not None
    )

    def texts_of(rows: Sequence[Sequence[int]]) -> list[str]:
        text_of = options.detokenize or (lambda row: " ".join(map(str, row)))
        return [text_of([token for token in row if token not in eos]) for row in rows]

    # With no source text the guard's last check finds no copies, but its penalties still act.
    requests = [_request(line, source, eos, options) for line, source in enumerate(sources)]
    text = "" if method.guard else None
    segments = [Segment(id=line, source=text, hypotheses=()) for line in range(len(requests))]
    requests, rank = [r for r in requests if r.source], Ranker(method, options.n_best)
    with jax.default_device(next(iter(models))):
        for group in find(engine, [segments[r.number] for r in requests], requests, texts_of):
            for segment in rank(list(group.values())):
                segments[segment.id] = segment
        nbest = rank.finish(segments)
    summary = summary_for(options, method)
    for segment in nbest:
        summary.add(segment.id, segment.notices_of_winner)
    summary.report()
    return nbest


def _check_method(method: Method, has_attention: bool) -> None:
    for stage in method.stages:
        if "expected_length" in stage.needs:
            raise JaxdebiasError("predicted=true needs a length predictor, and so a `Translator`")
        if "coverage" in stage.needs and not has_attention:
            raise JaxdebiasError(f"{stage.name} needs attention, and this model returns none")
        if stage.attention_map:
            raise JaxdebiasError(f"{stage.name}: a model of your own chooses its layer and head")


def _request(line: int, source: Sequence[int], eos: list[int], options: OwnModelOptions) -> Request:
    if np.ndim(source) != 1:
        raise JaxdebiasError(f"each source is a list of token ids, not {source!r:.60}")
    tokens, forced = np.asarray(source, np.int32).tolist(), options.forced_ids
    check_count(f"the length of source {line}", len(tokens), 0, MAX_LENGTH)
    text = range(len(tokens) - 1 if tokens and tokens[-1] in eos else len(tokens))
    limit = options.length_limit(len(text), len(forced), MAX_LENGTH)
    return Request(tokens, text, options.start_id, limit, forced[:limit], len(forced), number=line)
