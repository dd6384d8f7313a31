"""Match the language codes that users type to a model's own, and never to another script."""

import functools
from collections.abc import Collection
from typing import NamedTuple

import langcodes
from langcodes.data_dicts import MACROLANGUAGES

from jaxdebias.errors import JaxdebiasError, unknown_name

_SAME_LANGUAGE = 5
"""The largest CLDR distance accepted. It joins `no` and `nb`, but no related languages."""
_NOT_STANDARD = {"pob": "pt-BR", "ns": "nso"}
"""The standard forms of some codes that OPUS and M2M100 use."""
_SAME_SCRIPT = {"Kore": "Hang"}


class _Code(NamedTuple):
    iso: str
    """The three-letter code of the language as it was written: `arb` for `arb_Arab`."""
    language: str
    """Its usual code: `ar`."""
    script: str | None
    region: str | None
    names_script: bool
    """Whether the code gives a script, or a region that uses an unusual one, as `zh-TW` does."""


@functools.cache
def _parse(code: str) -> _Code | None:
    try:
        written = langcodes.get(_NOT_STANDARD.get(code, code), normalize=False)
        tag = langcodes.get(_NOT_STANDARD.get(code, code)).prefer_macrolanguage()
        iso = written.to_alpha3()
    except (ValueError, LookupError):
        return None
    if tag.language is None or written.extlangs or written.variants:  # Such as a mistyped script.
        return None
    script, usual = tag.maximize().script, langcodes.get(tag.language).maximize().script
    region = None if tag.territory == "XX" else tag.territory
    named = tag.script is not None or script != usual
    return _Code(iso, tag.language, _SAME_SCRIPT.get(script or "", script), region, named)


def language_of(code: str) -> str:
    """The usual code of a language, or `und`.

    >>> [language_of(code) for code in ("fra_Latn", "en_XX", "zho_Hant", "arb_Arab", "ROMANCE")]
    ['fr', 'en', 'zh', 'ar', 'und']
    """
    return parsed.language if (parsed := _parse(code)) else "und"


def english_name(code: str, side: str) -> str:
    """The English name of a language, for a prompt.

    >>> [english_name(code, "target") for code in ("fr", "deu_Latn", "pt-BR")]
    ['French', 'German', 'Portuguese (Brazil)']
    """
    if (parsed := _parse(code)) is None or not langcodes.tag_is_valid(parsed.language):
        raise JaxdebiasError(f"unknown {side} language {code!r}. Give a code such as fr or zh-TW")
    usual = langcodes.get(parsed.language).maximize().script
    script = None if parsed.script == _SAME_SCRIPT.get(usual or "", usual) else parsed.script
    language = langcodes.Language.make(parsed.language, script=script, territory=parsed.region)
    return language.display_name()


def script_of(code: str) -> str | None:
    """The script that a code names or implies, if it is a valid one."""
    parsed = _parse(code)
    return parsed.script if parsed and langcodes.tag_is_valid(parsed.language) else None


def resolve_language(code: str | None, known: Collection[str], side: str) -> str:
    """The model's own code for the `source` or `target` language."""
    if code is None:
        flag = "--from" if side == "source" else "--to"
        raise JaxdebiasError(f"this model needs a {side} language: give {side}_lang, or {flag}")
    if code in known:
        return code
    wanted, owns = _parse(code), {own: parsed for own in known if (parsed := _parse(own))}
    related = {} if wanted is None else _same_language(wanted, owns)
    if wanted is None or not related:
        raise unknown_name(f"{side} language", code, known)

    def distance(name: str) -> tuple[int, ...]:
        own = related[name]
        other_region = own.region != wanted.region
        return (
            own.script != wanted.script,
            other_region,
            other_region and own.region is not None,
            own.iso != wanted.iso,
            langcodes.tag_distance(wanted.language, own.language),
        )

    best = min(related, key=distance)
    if wanted.names_script and related[best].script != wanted.script:
        raise JaxdebiasError(
            f"the {side} language {code!r} is written in the script {wanted.script}, and this "
            f"model has it only as {' or '.join(related)}"
        )
    return best


def _may_substitute(member: _Code) -> bool:
    """Whether a variety may serve for its macrolanguage, as Cantonese may not for Chinese."""
    return MACROLANGUAGES[member.language] not in ("ms", "ar", "zh") or member.iso == "zlm"


def _same_language(wanted: _Code, owns: dict[str, _Code]) -> dict[str, _Code]:
    """The model's codes for a language, or else for its varieties, or else for close relatives."""
    for is_it in (
        lambda own: own.iso == wanted.iso or own.language == wanted.language,
        lambda own: MACROLANGUAGES.get(own.language) == wanted.language and _may_substitute(own),
        lambda own: langcodes.tag_distance(wanted.language, own.language) <= _SAME_LANGUAGE,
    ):
        if found := {name: own for name, own in owns.items() if is_it(own)}:
            return found
    return {}
