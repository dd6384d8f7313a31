"""The phrases that a translation must hold, or must not, as the search takes them."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxdebias.search.requests import Phrase
from jaxdebias.text.alignment import token_range
from jaxdebias.tokenization.phrasing import phrase_of
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.prepare import Part, Preparer


def phrases_of(part: Part, tokenizer: Tokenizer) -> Iterator[Phrase]:
    """The line's forbidden phrases, and the part's stand-ins, glossary terms and required ones."""
    source, target, first = tokenizer.source, tokenizer.target, part.span.start
    for text in part.line.forbidden:
        # The search ignores case, but one case of a letter may be a token and the other unknown.
        cases = (text, text.lower(), text.capitalize())
        bans = (phrase_of(target, case, required=False) for case in cases)
        yield from {ban.spelling: ban for ban in bans if ban.spelling}.values()
    for wanted in part.masked.wanted:
        if wanted.is_required and wanted.spelling:
            sizes = source.sizes(part.tokens[first : part.span.stop])
            tokens = token_range(part.masked.text, sizes, wanted.start, wanted.stop)
            place = range(first + tokens.start, first + tokens.stop)
            yield phrase_of(
                target, wanted.spelling, required=True, once=wanted.is_span, source=place
            )


def with_required(
    parts: list[Part], preparer: Preparer, log_probs: Callable[[Sequence[Part]], list[float]]
) -> list[Part]:
    """Give each required phrase of a line to the sentence that loses the least by holding it.

    In a line of several sentences, each is first searched without a phrase and with each in turn.
    `log_probs` runs those searches, and gives the log-probability of each one's best output.
    """
    needy = (i for i, part in enumerate(parts) if part.tokens and part.line.required)
    lines = [list(places) for _, places in itertools.groupby(needy, lambda i: parts[i].line.number)]
    trials = [
        preparer.requiring(parts[place], phrases)
        for places in lines
        if len(places) > 1
        for place in places
        for phrases in [(), *zip(parts[place].line.required)]
    ]
    found, parts = iter(log_probs(trials) if trials else ()), list(parts)
    for places in lines:
        required = parts[places[0]].line.required
        homes = np.zeros(len(required), int)
        if len(places) > 1:
            table = np.array([[*itertools.islice(found, 1 + len(required))] for _ in places])
            homes = (table[:, :1] - table[:, 1:]).argmin(axis=0)
        for home, place in enumerate(places):
            if phrases := list(itertools.compress(required, homes == home)):
                parts[place] = preparer.requiring(parts[place], phrases)
    return parts
