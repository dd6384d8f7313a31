"""Choose the strategy and the terms that a method and the options ask for."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
from jax.tree_util import Partial

from jaxdebias.errors import check_count
from jaxdebias.runtime.shapes import bucket
from jaxdebias.scoring.method import Method
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Phrase
from jaxdebias.search.state import Rules
from jaxdebias.search.strategies.beam import BeamSearch
from jaxdebias.search.strategies.constrained import ConstrainedBeamSearch
from jaxdebias.search.strategies.sampling import Sampling
from jaxdebias.search.strategies.strategy import Strategy
from jaxdebias.search.terms import controls, guard
from jaxdebias.search.terms.own import OwnTerm
from jaxdebias.search.terms.phrases import ENDS_WORD, Phrases, SampledPhrases
from jaxdebias.search.terms.term import Coverage, Term


def rules_for(
    method: Method, options: SearchOptions, eos: Sequence[int], vocab_size: int, coverage: bool
) -> Rules:
    """Whatever is switched off is absent, and so costs nothing."""
    for token in (*eos, *options.banned_tokens):
        check_count("a token id", token, 0, vocab_size - 1)
    eos_ids = np.array(eos, np.int32)
    terms = (
        *([Coverage()] if coverage else []),
        *(OwnTerm(term, coverage) for term in options.terms),
        *_terms(method, options, eos_ids),
    )
    return Rules(_strategy(options, len(eos)), method.search_score, terms, eos_ids, vocab_size)


def _strategy(options: SearchOptions, eos_count: int) -> Strategy:
    if options.samples:
        return Sampling(
            seed=np.int32(options.seed),
            temperature=None if options.temperature == 1 else np.float32(options.temperature),
            top_k=options.top_k and int(options.top_k),
            top_p=None if options.top_p in (None, 1) else np.float32(options.top_p),
            epsilon=float(options.epsilon) if options.epsilon else None,
        )
    enough = np.int32(math.ceil(options.patience * options.beam_size - 1e-9))
    return BeamSearch(
        enough if options.stop == "standard" else None, int(options.beam_size), eos_count
    )


def _terms(method: Method, options: SearchOptions, eos: np.ndarray) -> Iterator[Term]:
    if (hook := options.logits_hook) is not None:  # First, so that it cannot lift a ban.
        # A plain function is compiled in. The arguments of a `Partial` are traced.
        yield controls.Hook(hook if isinstance(hook, Partial) else Partial(hook))
    if options.min_length:
        yield controls.MinLength(eos, np.int32(options.min_length))
    if len(options.banned_tokens):
        size = bucket(len(options.banned_tokens), 64, factor=8)  # Repeats keep the shapes few.
        yield controls.BannedTokens(np.resize(np.array(options.banned_tokens, np.int32), size))
    if options.no_repeat_ngram_size:
        yield controls.NoRepeats(np.int32(options.no_repeat_ngram_size))
    if (guarded := method.in_search.guard) and guarded.copies:
        yield guard.CopyPenalty()
    if guarded and guarded.loops:
        yield guard.LoopPenalty()


def room_for(phrases: Sequence[Phrase]) -> tuple[int, int] | None:
    """The sizes of the program for these phrases. One serves up to 8 phrases of up to 62 bytes."""
    if not phrases:
        return None
    longest = max(len(phrase.spelling) for phrase in phrases)
    return bucket(len(phrases), 8, factor=4), bucket(math.ceil((longest + 2) / 32), 2, factor=4)


def with_phrases(rules: Rules, spellings: np.ndarray, room: tuple[int, int]) -> Rules:
    """The same search under lexical constraints."""
    if rules.strategy.draws:
        term = SampledPhrases(spellings, rules.eos, *room)
        return dataclasses.replace(rules, terms=(*rules.terms, term))
    strategy = ConstrainedBeamSearch(**vars(rules.strategy), ends_word=ENDS_WORD[spellings[:, 0]])
    terms = (*rules.terms, Phrases(spellings, rules.eos, *room))
    return dataclasses.replace(rules, strategy=strategy, terms=terms)
