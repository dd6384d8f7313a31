"""Match the language codes that users type to a model's own."""

import re
from collections.abc import Collection

import langcodes

from jaxdebias.errors import JaxdebiasError, unknown_name

_SAME_LANGUAGE = 5
"""The largest CLDR distance accepted. It spans regions, and stops short of related languages."""


def plain_tag(code: str) -> str:
    """A family's code as a standard tag, or `und` if it is none.

    >>> [plain_tag(code) for code in ("fra_Latn", "en_XX", "zho_Hant", "arb_Arab", "ROMANCE")]
    ['fr', 'en', 'zh-Hant', 'ar', 'und']
    """
    try:
        tag = langcodes.standardize_tag(re.sub(r"_[A-Z]{2}$", "", code), macro=True)
    except ValueError:
        return "und"
    return "und" if langcodes.get(tag).extlangs else tag  # A mistyped script parses as one.


def find_language(code: str, known: Collection[str]) -> str | None:
    if code in known:
        return code
    if (wanted := plain_tag(code)) == "und":
        return None
    by_tag = {plain_tag(own): own for own in reversed(list(known))}
    by_tag.pop("und", None)
    match = langcodes.closest_supported_match(wanted, list(by_tag), _SAME_LANGUAGE)
    return None if match is None else by_tag[match]


def resolve_language(code: str | None, known: Collection[str], side: str) -> str:
    """The model's own code for the `source` or `target` language."""
    if code is None:
        flag = "--from" if side == "source" else "--to"
        raise JaxdebiasError(f"this model needs a {side} language: give {side}_lang, or {flag}")
    if (own := find_language(code, known)) is None:
        raise unknown_name(f"{side} language", code, known)
    return own
