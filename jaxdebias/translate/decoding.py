"""From requests to ranked lists, for our models and for a user's own."""

import itertools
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
from jaxdebias.lists.records import Hypothesis, Segment, check_feature_name, compact
from jaxdebias.lists.reranking import rank, rerank
from jaxdebias.scoring.method import Method
from jaxdebias.search.engine import Engine
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Found, Request

Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of sentences done, and their total."""
Detokenize: TypeAlias = Callable[[Sequence[Sequence[int]]], list[str]]


Restore: TypeAlias = Callable[
    [Sequence[int], Sequence[Found]], Sequence[tuple[Found, list[str] | None]]
]
"""Given segments by index, it may drop some hypotheses, and give the others their texts."""


def decode(
    engine: Engine,
    segments: Sequence[Segment],
    requests: Mapping[int, Request],
    method: Method,
    detokenize: Detokenize,
    keep: int | None,
    progress: Progress | None = None,
    journal: Journal | None = None,
    restore: Restore | None = None,
) -> NBest:
    """Give each segment that has a request, by its index, its best `keep` hypotheses by `method`.

    Each batch is ranked when it ends, while the devices go on with others.
    """
    for term in engine.options.terms:
        check_feature_name(term.name)
    saved = {} if journal is None else {(s.id, s.part): s for s in journal.found}
    filled = [saved.get((segment.id, segment.part), segment) for segment in segments]
    places = list(requests)
    known = frozenset(index for index, place in enumerate(places) if filled[place].hypotheses)
    at_once, kept = (method.in_search, None) if method.needs_all_lists else (method, keep)
    arrived: dict[int, dict[int, Found]] = defaultdict(dict)
    done = len(known)
    with jax.default_device(next(iter(engine.models))):
        for batch, index, found in engine.search(list(requests.values()), known):
            members = arrived[batch[0]]
            members[index] = found
            if len(members) == len(batch):
                mine, results = [places[i] for i in batch], [*map(members.pop, batch)]
                for place, result in zip(mine, results, strict=True):
                    _check(segments[place], result)
                restored = restore(mine, results) if restore else [(r, None) for r in results]
                blanks = [segments[place] for place in mine]
                ranked = _rank_found(blanks, restored, engine, at_once, detokenize, kept)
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
        late = [i for i, s in enumerate(filled) if s.method is None or at_once is not method]
        for place, segment in zip(
            late, rerank([filled[i] for i in late], method, None, keep), strict=True
        ):
            filled[place] = segment
    return NBest(filled)


def cut_off_lines(nbest: NBest, options: SearchOptions) -> Iterator[int]:
    """A limit that the user chose is no surprise, and does not count."""
    if options.max_length is None:
        yield from (s.id for s in nbest if s.hypotheses and s.hypotheses[0].cut_off)


def _check(segment: Segment, found: Found) -> None:
    if found.saw_nan or not len(found.tokens):
        where = f"line {segment.id + 1}"
        where += f" ({segment.source[:60]!r})" if segment.source else ""
        raise JaxdebiasError(
            f"the model, a logits hook or a term gave NaN or infinity on {where}"
            if found.saw_nan
            else f"the search controls leave no possible output for {where}"
        )


def _rank_found(
    blanks: Sequence[Segment],
    restored: Sequence[tuple[Found, list[str] | None]],
    engine: Engine,
    method: Method,
    detokenize: Detokenize,
    keep: int | None,
) -> list[Segment]:
    """Only the hypotheses that are kept get a text, unless a stage reads the texts."""
    spec, fast = str(method.in_search), engine.options.fast
    results = [found for found, _ in restored]
    greedy = iter(detokenize([f.request.greedy for f in results if f.request.greedy is not None]))
    lists = [
        _FoundColumns(
            replace(
                blank,
                source_length=len(found.request.text),
                search=spec,
                greedy=None if found.request.greedy is None else next(greedy),
                approximate=fast,
                sampled=engine.options.samples is not None,
                step_rewards=tuple(compact(found.step_rewards)),
            ),
            found,
            engine.eos,
            detokenize,
        )
        for blank, found in zip(blanks, results, strict=True)
    ]
    for columns, (_, given) in zip(lists, restored, strict=True):
        if given is not None:
            columns.texts = given
    plain = [columns for columns in lists if "texts" not in vars(columns)]
    if method.reads_texts:
        texts = iter(detokenize([row for columns in plain for row in columns.all_tokens()]))
        for columns in plain:
            columns.texts = list(itertools.islice(texts, len(columns.lengths)))
    ranked = rank(lists, method, None, keep)
    bare = [place for place, columns in enumerate(lists) if "texts" not in vars(columns)]
    texts = iter(detokenize([h.tokens or () for i in bare for h in ranked[i].hypotheses]))
    for place in bare:
        hypotheses = tuple(replace(h, text=next(texts)) for h in ranked[place].hypotheses)
        ranked[place] = replace(ranked[place], hypotheses=hypotheses)
    return ranked


class _FoundColumns:
    """The search's arrays as `Columns`."""

    def __init__(
        self, segment: Segment, found: Found, eos: Sequence[int], detokenize: Detokenize
    ) -> None:
        self.segment, self._found, self._eos, self._detokenize = segment, found, eos, detokenize
        self.log_probs, self.lengths, self.coverage = found.log_probs, found.lengths, found.coverage

    @cached_property
    def texts(self) -> Sequence[str]:
        return self._detokenize(self.all_tokens())

    def all_tokens(self) -> list[list[int]]:
        return list(map(self._found.tokens_of, range(len(self.lengths))))

    def feature(self, name: str) -> np.ndarray | None:
        return self._found.features.get(name)

    def hypotheses(self, rows: Sequence[int], scores: Sequence[float]) -> tuple[Hypothesis, ...]:
        """Their texts are empty unless `texts` has been read or set."""
        texts, coverage = vars(self).get("texts"), self.coverage
        return tuple(
            Hypothesis(
                text="" if texts is None else texts[row],
                log_prob=round(self.log_probs.item(row), 8),
                length=len(tokens := self._found.tokens_of(row)),
                score=score,
                tokens=tuple(tokens),
                cut_off=tokens[-1] not in self._eos,
                features={name: round(v.item(row), 8) for name, v in self._found.features.items()}
                or None,
                coverage=None if coverage is None else tuple(compact(coverage[row])),
            )
            for row, score in zip(rows, scores, strict=True)
        )
