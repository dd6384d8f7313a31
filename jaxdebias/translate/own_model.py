"""The search on token ids, for a model that we did not load."""

from collections.abc import Callable, Sequence
from typing import Unpack

import jax
import numpy as np

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Segment
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.scoring.method import MethodLike, as_method
from jaxdebias.search import programs
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import MAX_LENGTH, SearchKeywords, SearchOptions, takes_search_options
from jaxdebias.search.planning import SHORTEST_SOURCE
from jaxdebias.search.protocol import SearchModel
from jaxdebias.search.requests import Request
from jaxdebias.translate.decoding import cut_off_lines, decode
from jaxdebias.translate.notices import Notices


@takes_search_options
def beam_search(
    model: SearchModel,
    sources: Sequence[Sequence[int]],
    *,
    start_id: int,
    eos_id: int | Sequence[int],
    method: MethodLike = "raw",
    detokenize: Callable[[Sequence[int]], str] | None = None,
    devices: Devices | None = None,
    forced_ids: Sequence[int] = (),
    **keywords: Unpack[SearchKeywords],
) -> NBest:
    """Search with your own model.

    Args:
        model: A `PlainModel`, or any pytree that follows `SearchModel`.
        sources: Token ids as the encoder takes them. A final EOS does not count as source text.
        start_id: The decoder's first input.
        eos_id: The token, or tokens, that end a hypothesis.
        method: How to search and rank, such as `"cs s-hsr"`.
        detokenize: Gives a text from its tokens, without EOS. By default, the ids with spaces.
        devices: Each gets a copy of the model. By default, all local ones.
        forced_ids: Tokens that begin every output and cost nothing, such as a language tag.

    Returns:
        One ranked list for each source.

    Raises:
        JaxdebiasError: For a bad option, a method that the model cannot serve, or NaN from it.
    """
    if not isinstance(model, SearchModel):
        raise JaxdebiasError(
            f"a {type(model).__name__} lacks the methods of `SearchModel`. Wrap it in `PlainModel`"
        )
    options, chosen, eos = SearchOptions(**keywords), as_method(method), np.ravel(eos_id).tolist()
    chosen = chosen.without_steering() if options.samples else chosen
    models = {device: jax.device_put(model, device) for device in choose_devices(devices)}
    logits, _, attention, _ = programs.step_shapes(next(iter(models.values())), SHORTEST_SOURCE)
    for stage in chosen.stages:
        if "expected_length" in stage.needs:
            raise JaxdebiasError("predicted=true needs a length predictor, and so a `Translator`")
        if "coverage" in stage.needs and attention is None:
            raise JaxdebiasError(f"{stage.name} needs attention, and this model returns none")
        if stage.attention_map:
            raise JaxdebiasError(f"{stage.name}: a model of your own chooses its layer and head")

    segments, requests = [], {}
    for line, source in enumerate(sources):
        if np.ndim(source) != 1:
            raise JaxdebiasError(f"each source is a list of token ids, not {source!r:.60}")
        tokens = np.asarray(source, np.int32).tolist()
        check_count(f"the length of source {line}", len(tokens), 0, MAX_LENGTH)
        # With no source text the guard's last check finds no copies, but its penalties still act.
        segments.append(Segment(id=line, source="" if chosen.guard else None, hypotheses=()))
        if tokens:
            text = range(len(tokens) - (tokens[-1] in eos))
            limit = options.length_limit(len(text), len(forced_ids), MAX_LENGTH)
            forced = forced_ids[:limit], len(forced_ids)
            requests[line] = Request(tokens, text, start_id, limit, *forced, number=line)

    def text_of(rows: Sequence[Sequence[int]]) -> list[str]:
        said = ([token for token in row if token not in eos] for row in rows)
        return [detokenize(row) if detokenize else " ".join(map(str, row)) for row in said]

    engine = Engine(models, chosen, options, eos, logits.shape[-1], attention is not None)
    nbest, notices = decode(engine, segments, requests, chosen, text_of, options.n_best), Notices()
    notices.add("cut_off", cut_off_lines(nbest, options))
    notices.report()
    return nbest
