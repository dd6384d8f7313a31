"""The words in which a language model is asked to translate.

A model that was trained on one wording translates worse with any other. Its config does not say
which, so such models are known by their names.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder
from jaxdebias.text.languages import english_name, language_of, resolve_language, script_of
from jaxdebias.tokenization.chat import ChatTemplate

TEXT = "{text}"
_SEED_X_LANGUAGES = (
    "ar cs da de en es fi fr hr hu id it ja ko ms nb nl no pl pt ro ru sv th tr uk vi zh"
)


class Wording(NamedTuple):
    """How one family of models is asked."""

    request: Callable[[str | None, str], str]
    """Maps the source and target languages to the request, with `TEXT` for the sentence."""
    in_chat: bool
    """Whether the request goes into the chat template. If not, the reply ends with EOS."""


def _generic(source: str | None, target: str) -> str:
    into, given = english_name(target, "target"), source and english_name(source, "source")
    origin = f" from {given}" if given else ""
    return f"Translate the following text{origin} into {into}.\n{given or 'Text'}: {TEXT}\n{into}:"


def _alma(source: str | None, target: str) -> str:
    given, into = _plain_name(source, "source"), _plain_name(target, "target")
    return f"Translate this from {given} to {into}:\n{given}: {TEXT}\n{into}:"


def _seed_x(source: str | None, target: str) -> str:
    tag = resolve_language(target, _SEED_X_LANGUAGES.split(), "target")
    given, into = _plain_name(source, "source"), _plain_name(tag, "target")
    return f"Translate the following {given} sentence into {into}:\n{TEXT} <{tag}>"


def _plain_name(code: str | None, side: str) -> str:
    """A language's English name, without its region unless that changes the script."""
    if code is None:
        raise JaxdebiasError("this model needs both languages: give --from and --to")
    name, language = english_name(code, side), language_of(code)
    return english_name(language, side) if script_of(code) == script_of(language) else name


_WORDINGS = {
    "x-alma": Wording(_alma, in_chat=True),
    "alma": Wording(_alma, in_chat=False),
    "seed-x": Wording(_seed_x, in_chat=False),
}


def own_wording(folder: Folder) -> Wording | None:
    """The wording that this model was trained on, if one of its names is that of a known family."""
    for name in folder.known_as():
        for family, wording in _WORDINGS.items():
            if re.search(rf"(?<![a-z]){family}(?![a-z])", name.lower().replace("_", "-")):
                return wording
    return None


def request_for(
    wording: Wording | None, chat: ChatTemplate | None, source: str | None, target: str | None
) -> Any:
    """The user's message. With no languages, each line is the whole message."""
    if chat and chat.takes_language_codes:
        if not (source and target):
            raise JaxdebiasError("this model needs both languages: give --from and --to")
        codes = {
            f"{side}_lang_code": resolve_language(code, chat.languages or [code], side)
            for side, code in (("source", source), ("target", target))
        }
        return [{"type": "text", "text": TEXT, **codes}]
    return TEXT if target is None else (wording.request if wording else _generic)(source, target)
