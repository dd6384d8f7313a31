"""The phrases that a translation must hold, or must not, as the search takes them."""

from collections.abc import Iterator

from jaxdebias.errors import JaxdebiasError
from jaxdebias.search.requests import Phrase
from jaxdebias.text.words import holds
from jaxdebias.tokenization.phrasing import phrase_of
from jaxdebias.tokenization.vocabulary import Vocabulary
from jaxdebias.translate.part import Part


def phrases_of(part: Part, target: Vocabulary) -> Iterator[Phrase]:
    """The line's forbidden phrases, and the required ones that the search must write."""
    for text in part.line.forbidden:
        if any(holds(term.target, text) for term in part.terms if term.is_sure):
            raise JaxdebiasError(
                f"line {part.line.number + 1}: {text!r} is forbidden, but the glossary demands it"
            )
        # The search ignores case, but one case of a letter may be a token and the other unknown.
        cases = (text, text.lower(), text.capitalize())
        bans = (phrase_of(target, case, required=False) for case in cases)
        yield from {ban.spelling: ban for ban in bans if ban.spelling}.values()
    for text in part.forced:
        if not target.alphabet.lost(text):
            yield phrase_of(target, text, required=True)
