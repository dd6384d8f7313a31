"""The words in which a language model is asked to translate.

A model that was trained on one wording translates worse with any other. Its config does not say
which, so such models are recognised by their names.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import langcodes

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder
from jaxdebias.text.languages import english_name, language_of, resolve_language, script_of
from jaxdebias.tokenization.chat import ChatTemplate

TEXT = "{text}"
_SEED_X_LANGUAGES = (
    "ar cs da de en es fi fr hr hu id it ja ko ms nb nl no pl pt ro ru sv th tr uk vi zh"
)

_OLDER_NAMES = {"Bangla": "Bengali", "Filipino": "Tagalog", "Norwegian Bokmål": "Norwegian"}
"""Where the Unicode CLDR's name for a language is not the one in ALMA's kind of prompt."""
_MILMMT_NAMES = _OLDER_NAMES | {"Chinese": "Chinese (Simplified)"}
_HUNYUAN_NAMES = {"Bangla": "Bengali", "印度尼西亚语": "印尼语", "中文（繁体）": "繁体中文"}
_HUNYUAN_ENGLISH = "Translate the following segment into {}, without additional explanation."
_HUNYUAN_CHINESE = "把下面的文本翻译成{}，不要额外解释。"
_HY_MT_CHINESE = "将以下文本翻译为{}，注意只需要输出翻译后的结果，不要额外解释："
_HY_MT_2_ENGLISH = (
    "Translate the following text into {}. Note that you should only output the translated result "
    "without any additional explanation:"
)


class Wording(NamedTuple):
    """The prompt of one family of translation models."""

    request: Callable[[str | None, str], str]
    """Maps the source and target languages to the request, with `TEXT` for the sentence."""
    in_chat: bool
    """Whether the request goes into the chat template. If not, the reply ends with EOS."""
    adds_bos: bool = True
    """Whether a request outside a template gets the tokenizer's BOS."""


def _generic(source: str | None, target: str) -> str:
    into, given = english_name(target, "target"), source and english_name(source, "source")
    origin = f" from {given}" if given else ""
    return f"Translate the following text{origin} into {into}.\n{given or 'Text'}: {TEXT}\n{into}:"


def _alma(source: str | None, target: str, names: dict[str, str] = _OLDER_NAMES) -> str:
    plain = _plain_name(source, "source"), _plain_name(target, "target")
    given, into = (names.get(name, name) for name in plain)
    return f"Translate this from {given} to {into}:\n{given}: {TEXT}\n{into}:"


def _seed_x(source: str | None, target: str) -> str:
    tag = resolve_language(target, _SEED_X_LANGUAGES.split(), "target")
    given, into = _plain_name(source, "source"), _plain_name(tag, "target")
    return f"Translate the following {given} sentence into {into}:\n{TEXT} <{tag}>"


def _hunyuan(english: str, chinese: str, source: str | None, target: str) -> str:
    """Hunyuan's request, which is in Chinese if either language is Chinese."""
    in_chinese = "zh" in (language_of(source or "und"), language_of(target))
    into = _plain_name(target, "target", "zh" if in_chinese else "en")
    request = (chinese if in_chinese else english).format(_HUNYUAN_NAMES.get(into, into))
    return f"{request}\n\n{TEXT}"


def _plain_name(code: str | None, side: str, written_in: str = "en") -> str:
    """A language's name without its region, and with its script only if that is unusual.

    >>> _plain_name("pt-BR", "source"), _plain_name("zh-TW", "target")
    ('Portuguese', 'Chinese (Traditional)')
    """
    if code is None:
        raise JaxdebiasError("this model needs both languages: give --from and --to")
    english_name(code, side)  # This refuses an unknown code.
    language = language_of(code)
    script = None if script_of(code) == script_of(language) else script_of(code)
    return langcodes.Language.make(language, script=script).display_name(written_in)


_WORDINGS = {
    "x-alma": Wording(_alma, in_chat=True),
    "alma": Wording(_alma, in_chat=False),
    "seed-x": Wording(_seed_x, in_chat=False),
    "gemmax2": Wording(_alma, in_chat=False),
    "milmmt": Wording(partial(_alma, names=_MILMMT_NAMES), in_chat=False, adds_bos=False),
    "hy-mt2": Wording(partial(_hunyuan, _HY_MT_2_ENGLISH, _HY_MT_CHINESE), in_chat=True),
    "hy-mt": Wording(partial(_hunyuan, _HUNYUAN_ENGLISH, _HY_MT_CHINESE), in_chat=True),
    "hunyuan": Wording(partial(_hunyuan, _HUNYUAN_ENGLISH, _HUNYUAN_CHINESE), in_chat=True),
}


def own_wording(folder: Folder) -> Wording | None:
    """The wording that this model was trained on, if one of its names is that of a known family."""
    for name in (*folder.known_as(), folder.setting("model_type", str, "")):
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
