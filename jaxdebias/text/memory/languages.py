"""Compare the languages that a file declares with those of the translation."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.languages import language_of, script_of

Pair: TypeAlias = tuple[str, str]


class Languages(NamedTuple):
    """A language that is not known is None, and suits any."""

    source: str | None
    target: str | None

    def suit(self, source: str | None, target: str | None) -> bool:
        return are_alike(self.source, source) and are_alike(self.target, target)

    def oriented(
        self, pairs: Iterable[Pair], source: str | None, target: str | None, origin: str
    ) -> Iterable[Pair]:
        """Pairs of these declared languages, turned round if they go the other way."""
        if self.suit(source, target):
            return pairs
        if self.suit(target, source or "en"):  # A gettext catalogue names no source language.
            return ((second, first) for first, second in pairs)
        raise JaxdebiasError(
            f"{origin} holds translations{f' from {source}' if source else ''} into {target}, but "
            f"the translation is from {self.source} to {self.target}"
        )


@lru_cache(256)
def are_alike(first: str | None, second: str | None) -> bool:
    """Regions do not matter, but scripts do.

    >>> are_alike("fr", "fr_CA"), are_alike("zh-CN", "zh-TW"), are_alike("de", None)
    (True, False, True)
    """
    if not (first and second):
        return True
    codes = [code.partition("@")[0] for code in (first, second)]
    return all(len(set(map(fact, codes))) == 1 for fact in (language_of, script_of))
