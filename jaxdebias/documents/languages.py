"""Compare the languages that a file declares with those of the translation."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import langcodes

from jaxdebias.errors import JaxdebiasError
from jaxdebias.text.languages import language_of, script_of

_SCRIPTS = {"latin": "Latn", "latn": "Latn", "cyrillic": "Cyrl", "devanagari": "Deva"}
"""The script for each modifier of a POSIX locale."""
_WRITTEN_ALIKE = {"nb": "no"}


class Languages(NamedTuple):
    """The languages of a translation. One that is unknown is None, and suits any language."""

    source: str | None
    target: str | None

    def suit(self, source: str | None, target: str | None) -> bool:
        return are_alike(self.source, source) and are_alike(self.target, target)

    def mismatch(self, origin: str, source: str | None, target: str | None) -> JaxdebiasError:
        held = " ".join(f"{word} {c}" for word, c in (("from", source), ("into", target)) if c)
        return JaxdebiasError(
            f"{origin} holds translations {held}, but the translation is from {self.source} to "
            f"{self.target}"
        )

    def not_among(self, origin: str, others: Iterable[str]) -> JaxdebiasError:
        return JaxdebiasError(
            f"{origin} has no translations from {self.source} to {self.target}. Its languages are "
            f"{', '.join(sorted(others))}"
        )


@lru_cache(256)
def tag_of(code: str) -> str:
    """A model's code or a POSIX locale as a BCP 47 tag, without any variant.

    >>> [tag_of(code) for code in ("sr@latin", "fr_FR.UTF-8", "ca-valencia", "fra_Latn", "en_XX")]
    ['sr-Latn', 'fr-FR', 'ca', 'fr', 'en']
    """
    locale, _, modifier = code.strip().partition("@")
    with suppress(ValueError):
        parsed = langcodes.get(re.sub(r"\..*", "", locale)).prefer_macrolanguage()
        script = _SCRIPTS.get(modifier.lower(), parsed.script)
        region = None if parsed.territory == "XX" else parsed.territory
        return str(langcodes.Language.make(parsed.language, None, script, region).simplify_script())
    return code


@lru_cache(256)
def are_alike(first: str | None, second: str | None) -> bool:
    """Whether two codes name the same language in the same script, whatever their regions.

    >>> are_alike("fr", "fr_CA"), are_alike("zh-CN", "zh-TW"), are_alike("de", None)
    (True, False, True)
    """
    if not (first and second):
        return True
    tags = tag_of(first), tag_of(second)
    languages = {_WRITTEN_ALIKE.get(each, each) for each in map(language_of, tags)}
    return len(languages) == len(set(map(script_of, tags))) == 1


@lru_cache(256)
def regional_fit(wanted: str | None, code: str | None) -> int:
    """2 for the region that is asked for or implied, 1 for no region, and 0 for another.

    >>> [regional_fit("fr-CA", code) for code in ("fr_CA", "fr", "fr-FR")]
    [2, 1, 0]
    """
    if not (wanted and code) or "und" in (language_of(tag_of(c)) for c in (wanted, code)):
        return 2
    ours, theirs = langcodes.get(tag_of(wanted)), langcodes.get(tag_of(code))
    if theirs.territory in (ours.territory, ours.maximize().territory):
        return 2
    return 0 if theirs.territory else 1
