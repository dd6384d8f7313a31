"""Choose the strategy and the terms that a method and the options ask for."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jax.tree_util import Partial

from jaxdebias.errors import check_count
from jaxdebias.runtime.shapes import bucket
from jaxdebias.scoring.method import Method
from jaxdebias.search.bans import Bans
from jaxdebias.search.options import MAX_LENGTH, SearchOptions
from jaxdebias.search.requests import Phrase
from jaxdebias.search.state import Rules
from jaxdebias.search.strategies.beam import BeamSearch
from jaxdebias.search.strategies.constrained import ConstrainedBeamSearch
from jaxdebias.search.strategies.exact import ExactSearch
from jaxdebias.search.strategies.sampling import Sampling
from jaxdebias.search.strategies.strategy import Strategy
from jaxdebias.search.terms.coverage import Coverage
from jaxdebias.search.terms.guard import CopyPenalty, LoopPenalty
from jaxdebias.search.terms.hook import Hook
from jaxdebias.search.terms.phrases import ENDS_WORD, Phrases, SampledPhrases
from jaxdebias.search.terms.recall import Recall
from jaxdebias.search.terms.term import SearchTerm


def rules_for(
    method: Method,
    options: SearchOptions,
    eos: Sequence[int],
    vocab_size: int,
    coverage: bool,
    tokens_per_word: tuple[int, int] = (1, 1),
) -> Rules:
    """Numbers become arrays, so that another value compiles nothing."""
    for token in (*eos, *options.banned_tokens):
        check_count("a token id", token, 0, vocab_size - 1)
    return Rules(
        strategy=_strategy(options, eos),
        formula=method.search_score,
        terms=tuple(_terms(method, options, coverage, tokens_per_word)),
        bans=_bans(options, eos, vocab_size),
        eos=np.array(eos, np.int32),
        features=tuple(term.name for term in options.terms),
    )


def _strategy(options: SearchOptions, eos: Sequence[int]) -> Strategy:
    if options.exact:
        ends_at_limit = np.bool_(options.min_length == options.max_length)
        return ExactSearch(np.array(eos, np.int32), ends_at_limit, False, int(options.beam_size))
    if not options.samples:
        enough = np.int32(math.ceil(options.patience * options.beam_size - 1e-9))
        standard = options.stop == "standard"
        return BeamSearch(enough if standard else None, int(options.beam_size), len(eos))
    top_p = None if options.top_p in (None, 1) else np.float32(options.top_p)
    most = options.top_k or (options.epsilon and top_p is None and int(1 / options.epsilon))
    return Sampling(
        seed=np.int32(options.seed),
        temperature=None if options.temperature == 1 else np.float32(options.temperature),
        top_k=np.int32(options.top_k) if options.top_k else None,
        top_p=top_p,
        epsilon=np.float32(options.epsilon) if options.epsilon else None,
        most_tokens=bucket(int(most), 64, factor=4) if most else None,
    )


def _terms(
    method: Method, options: SearchOptions, coverage: bool, tokens_per_word: tuple[int, int]
) -> Iterator[SearchTerm]:
    """A term that is switched off is absent, and so costs nothing."""
    if coverage:
        yield Coverage()
    yield from options.terms
    if (hook := options.logits_hook) is not None:
        # A plain function is compiled in. The arguments of a `Partial` are traced.
        yield Hook(function=hook if isinstance(hook, Partial) else Partial(hook))
    if (guard := method.in_search.guard) and guard.copies:
        yield CopyPenalty()
    if guard and guard.loops:
        yield LoopPenalty(tokens_per_word=tokens_per_word)


def _bans(options: SearchOptions, eos: Sequence[int], vocab_size: int) -> Bans:
    first_step, size = np.zeros(vocab_size, np.int32), options.no_repeat_ngram_size
    first_step[list(eos)] = options.min_length
    first_step[list(options.banned_tokens)] = MAX_LENGTH
    return Bans(first_step, np.int32(size), np.int32(MAX_LENGTH if size else first_step.max() - 1))


def room_for(phrases: Sequence[Phrase]) -> tuple[int, int] | None:
    """The sizes of the program for these phrases. One serves up to 8 phrases of up to 62 bytes."""
    if not phrases:
        return None
    longest = max(len(phrase.spelling) for phrase in phrases)
    return bucket(len(phrases), 8, factor=4), bucket(math.ceil((longest + 2) / 32), 2, factor=4)


def with_examples(rules: Rules, places: int) -> Rules:
    """The same search, steered by each request's examples."""
    terms, features = (Recall(places=places), *rules.terms), (Recall.name, *rules.features)
    return dataclasses.replace(rules, terms=terms, features=features)


def with_phrases(rules: Rules, spellings: np.ndarray, room: tuple[int, int]) -> Rules:
    """The same search under lexical constraints."""
    tables: dict[str, Any] = {"spellings": spellings, "eos": rules.eos}
    tables |= {"capacity": room[0], "words": room[1]}
    if rules.strategy.draws:
        term = SampledPhrases(**tables)
        return dataclasses.replace(rules, terms=(*rules.terms, term))
    strategy = ConstrainedBeamSearch(**vars(rules.strategy), ends_word=ENDS_WORD[spellings[:, 0]])
    terms = (*rules.terms, Phrases(**tables))
    return dataclasses.replace(rules, strategy=strategy, terms=terms)
