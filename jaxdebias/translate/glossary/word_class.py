"""Keep a term out of the place of another word with the same spelling.

An entry for the noun `file` does not serve `file a report`, nor one for `user` `user-friendly`. An
entry does not say its word class, so the model is asked. With the original source, a term makes a
translation less likely. A rare term that fits costs about as much as it does as the translation of
its word alone. One that does not fit costs much more.
"""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from jaxdebias.markup.spans import Place
from jaxdebias.text.patterns import lazy_regex
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.forward import Pair, log_probs_of, pair_for
from jaxdebias.translate.glossary.entries import Term
from jaxdebias.translate.part import Part

_NOT_BEFORE_NOUN = lazy_regex(
    r"(?i)(?:\b(?:to|please|not|never|also|can|cannot|could|may|might|must|shall|should|will|would"
    r"|i|we|you|he|she|it|they|who|which|very|too|so|quite)|['’](?:t|ll|d))\s+$"
)
_NOT_AFTER_NOUN = lazy_regex(
    r"(?i)\s+(?:the|an?|my|our|your|his|her|its|their|me|us|him|them|all)\b"
)
"""Words that seldom stand just before a noun, and just after one."""
_HYPHENATED = lazy_regex(r"(?<=\w-)\w|\w+-\w")
_IN_NAME = lazy_regex(r"(?<=\p{Lu}\w+ )\p{Lu}")
_ORDINARY_CASE = lazy_regex(r"\b\p{Ll}{4}")
"""A text without such a word is a title, whose capitals say nothing about names."""
_LONGEST_CUE = 16
_MOST_EXTRA_COST = 4.5
"""Nats, beyond what the terms cost alone. Chosen on verbs with French and Portuguese entries."""


class Trial(NamedTuple):
    """A hypothesis that has some terms which the plain translation lacks."""

    plain: Part
    text: str
    terms: Collection[Term]


def is_doubtful(text: str, place: Place, language: str | None) -> bool:
    """Whether the word may be no noun, or part of a compound. This spares most terms the scoring.

    The cues are those of English, where a verb is so often spelt like a noun.

    >>> [is_doubtful("To file a file", Place(n, n + 4, "entry"), "en") for n in (3, 10)]
    [True, False]
    """
    return language == "en" and bool(
        _NOT_BEFORE_NOUN.search(text, max(place.start - _LONGEST_CUE, 0), place.start)
        or _NOT_AFTER_NOUN.match(text, place.stop)
        or _HYPHENATED.match(text, place.start)
        or (_IN_NAME.match(text, place.start) and _ORDINARY_CASE.search(text))
    )


def fit_their_places(trials: Sequence[Trial], direction: Direction) -> list[bool]:
    """For each trial, whether its terms are about as likely in the sentence as they are alone."""
    lacking = [_in_sentence(t.plain.result.hypotheses[0].text, t.plain, direction) for t in trials]
    having = [_in_sentence(t.text, t.plain, direction) for t in trials]
    alone = [[_alone(term, t.plain, direction) for term in t.terms] for t in trials]
    # The trials of one sentence share most of their pairs.
    pairs = list(dict.fromkeys(chain(lacking, having, *chain(*alone))))
    cost = {pair: -score for pair, score in zip(pairs, log_probs_of(direction, pairs), strict=True)}

    def allowance(terms: list[list[Pair]]) -> float:
        return sum(min(cost[pair] for pair in spellings) for spellings in terms) + _MOST_EXTRA_COST

    return [
        cost[new] - cost[old] <= allowance(terms)
        for old, new, terms in zip(lacking, having, alone, strict=True)
    ]


def _in_sentence(text: str, part: Part, direction: Direction) -> Pair:
    return pair_for(part, tuple(direction.ways_to_write(_as_read(text, part))[0]), direction)


def _as_read(text: str, part: Part) -> str:
    """The model translates a sentence in capitals as an ordinary one."""
    return text.capitalize() if part.masked.in_capitals else text


def _alone(term: Term, part: Part, direction: Direction) -> list[Pair]:
    """The term's words as a source, with its target in small letters and with a capital."""
    tokenizer, start = direction.tokenizer, part.span.start
    words = tokenizer.source.encode(_as_read(term.words, part))
    source = (*part.tokens[:start], *words, *part.tokens[part.span.stop :])
    alone = part._replace(tokens=source, span=range(start, start + len(words)))
    return [
        pair_for(alone, (*direction.framing.forced, *tokenizer.target.encode(target)), direction)
        for target in (term.target, term.target[0].upper() + term.target[1:])
    ]
