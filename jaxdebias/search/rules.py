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
from jaxdebias.search.strategies.constrained import ConstrainedBeamSearch
from jaxdebias.search.terms.coverage import Coverage
from jaxdebias.search.terms.fuzzy_votes import FuzzyVotes
from jaxdebias.search.terms.guard import CopyPenalty, LoopPenalty
from jaxdebias.search.terms.hook import Hook
from jaxdebias.search.terms.phrases import ENDS_WORD, Phrases, SampledPhrases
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
        strategy=options.strategy.of(options, eos),
        formula=method.search_score,
        terms=tuple(_terms(method, options, coverage, tokens_per_word)),
        bans=_bans(options, eos, vocab_size),
        eos=np.array(eos, np.int32),
        features=tuple(term.name for term in options.terms),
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


def with_fuzzy_targets(rules: Rules, places: int) -> Rules:
    """The same search, steered by each request's fuzzy matches."""
    terms, features = (FuzzyVotes(places=places), *rules.terms), (FuzzyVotes.name, *rules.features)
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
