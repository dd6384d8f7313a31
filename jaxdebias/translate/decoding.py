"""From requests to ranked lists, for our models and for a user's own."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import jax
import numpy as np
from msgspec.structs import replace

from jaxdebias.errors import JaxdebiasError
from jaxdebias.jobs.journal import Journal
from jaxdebias.lists.nbest import NBest
from jaxdebias.lists.records import Hypothesis, Segment, compact
from jaxdebias.lists.reranking import rank, rerank
from jaxdebias.scoring.method import Method
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Found, Request

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of sentences done, and their total."""
Detokenize: TypeAlias = Callable[[Sequence[int]], str]


def decode(
    engine: Engine,
    segments: Sequence[Segment],
    requests: Mapping[int, Request],
    method: Method,
    detokenize: Detokenize,
    keep: int | None,
    progress: Progress | None = None,
    journal: Journal | None = None,
) -> NBest:
    """Give each segment that has a request, by its index, its best `keep` hypotheses by `method`.

    Each batch is ranked when it ends, while the devices go on with others.
    """
    saved = {} if journal is None else {(s.id, s.part): s for s in journal.found}
    filled = [saved.get((segment.id, segment.part), segment) for segment in segments]
    places, spec = list(requests), str(method.in_search)
    known = frozenset(index for index, place in enumerate(places) if filled[place].hypotheses)
    at_once, kept = (method.in_search, None) if method.needs_all_lists else (method, keep)
    arrived: dict[int, dict[int, _FoundColumns]] = defaultdict(dict)
    done = len(known)
    with jax.default_device(next(iter(engine.models))):
        for batch, index, found in engine.search(list(requests.values()), known):
            members = arrived[batch[0]]
            members[index] = _FoundColumns(segments[places[index]], found, engine, spec, detokenize)
            if len(members) == len(batch):
                ranked = rank([members.pop(index) for index in batch], at_once, None, kept)
                new = {places[i]: s for i, s in zip(batch, ranked, strict=True) if i not in known}
                for place, segment in new.items():
                    filled[place] = segment
                if journal is not None:
                    journal.found.extend(new.values())
                    journal.commit()
            done += index not in known
            if progress:
                progress(done, len(places))
        # Release 0.1.0 noted lists in its journal before it ranked them.
        late = [i for i, s in enumerate(filled) if s.method is None or method.needs_all_lists]
        for place, segment in zip(
            late, rerank([filled[i] for i in late], method, None, keep), strict=True
        ):
            filled[place] = segment
    return NBest(filled)


def cut_off_lines(nbest: NBest, options: SearchOptions) -> Iterator[int]:
    """A limit that the user chose is no surprise, and does not count."""
    if options.max_length is None:
        yield from (s.id for s in nbest if s.hypotheses and s.hypotheses[0].cut_off)


class _FoundColumns:
    """The search's arrays as `Columns`. Texts and objects are made only for those who ask."""

    def __init__(
        self, segment: Segment, found: Found, engine: Engine, spec: str, detokenize: Detokenize
    ) -> None:
        if found.saw_nan or not len(found.tokens):
            where = f"line {segment.id + 1}" + (
                f" ({segment.source[:60]!r})" if segment.source else ""
            )
            raise JaxdebiasError(
                f"the model, or the logits hook, gave NaN or infinity on {where}"
                if found.saw_nan
                else f"the search controls leave no possible output for {where}"
            )
        self._found, self._eos, self._detokenize = found, engine.eos, detokenize
        self.log_probs = found.log_probs.astype(np.float64).round(8)
        self.lengths, self.coverage, greedy = found.lengths, found.coverage, found.request.greedy
        self.segment = replace(
            segment,
            source_length=len(found.request.text),
            search=spec,
            greedy=None if greedy is None else detokenize(greedy),
            approximate=engine.options.fast,
            step_rewards=tuple(compact(found.step_rewards)),
        )

    @cached_property
    def texts(self) -> Sequence[str]:
        return [self._detokenize(self._found.tokens_of(row)) for row in range(len(self.lengths))]

    def feature(self, name: str) -> None:
        return None

    def hypotheses(self, rows: Sequence[int], scores: Sequence[float]) -> tuple[Hypothesis, ...]:
        coverages = None if self.coverage is None else iter(compact(self.coverage[rows]))
        texts = vars(self).get("texts")  # Only if a stage has asked for them all.
        return tuple(
            Hypothesis(
                text=self._detokenize(tokens) if texts is None else texts[row],
                log_prob=self.log_probs.item(row),
                length=len(tokens),
                score=score,
                tokens=tuple(tokens),
                cut_off=tokens[-1] not in self._eos,
                coverage=None if coverages is None else tuple(next(coverages)),
            )
            for row, score, tokens in zip(
                rows, scores, map(self._found.tokens_of, rows), strict=True
            )
        )
