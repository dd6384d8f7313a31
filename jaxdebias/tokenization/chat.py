"""Read a checkpoint's chat template, and render it in Jinja's sandbox."""

import datetime
import json
import re
from functools import partial
from typing import Any, NoReturn

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder, reading

_DATE = datetime.date(2024, 7, 26)
"""A fixed date for templates that print one, so that a job's output does not change overnight."""
_TOKENS = ("bos_token", "eos_token", "unk_token", "pad_token", "sep_token", "cls_token")


class ChatTemplate:
    def __init__(self, folder: Folder, source: str) -> None:
        self._name, self._source = folder.name, source
        self._tokens = {key: special_token(folder, key) or "" for key in _TOKENS}

    @classmethod
    def read(cls, folder: Folder) -> "ChatTemplate | None":
        if folder.has("chat_template.jinja"):
            with reading(path := folder.file("chat_template.jinja")):
                return cls(folder, path.read_text("utf-8-sig"))
        for file in ("tokenizer_config.json", "chat_template.json"):
            found = folder.setting("chat_template", str | list[dict[str, str]], None, file=file)
            if isinstance(found, list):
                found = {each["name"]: each["template"] for each in found}.get("default")
            if found:
                return cls(folder, found)
        return None

    @property
    def takes_language_codes(self) -> bool:
        """Whether it writes the request itself from two codes, as TranslateGemma's does."""
        return "source_lang_code" in self._source

    @property
    def languages(self) -> list[str]:
        """The codes in its table of languages, if it has one."""
        table = re.search(r"set\s+languages\s*=\s*\{([^}]*)\}", self._source)
        return re.findall(r"""["']([\w-]+)["']\s*:""", table[1]) if table else []

    def render(self, request: Any, reply: str | None = None) -> str:
        """Render the user's turn and the model's. Without a `reply`, that turn is left open."""
        from jinja2.sandbox import ImmutableSandboxedEnvironment  # Most models do not need it.

        def refuse(message: str) -> NoReturn:
            raise ValueError(message)

        turns = {"user": request} | ({} if reply is None else {"assistant": reply})
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)  # Not for HTML.
        # `transformers` adds a block that marks the reply for training. Here it does nothing.
        source = re.sub(r"(\{%-?\s*)generation\b", r"\1if true", self._source)
        source = re.sub(r"(\{%-?\s*)endgeneration\b", r"\1endif", source)
        try:
            return environment.from_string(source).render(
                messages=[{"role": role, "content": content} for role, content in turns.items()],
                add_generation_prompt=reply is None,
                tools=None,
                documents=None,
                enable_thinking=False,
                raise_exception=refuse,
                strftime_now=_DATE.strftime,
                **self._tokens,
            )
        except Exception as error:  # A template is a program, and may raise anything.
            raise JaxdebiasError(
                f"the chat template of {self._name} failed: {error}. A prompt of your own avoids it"
            ) from error


def special_token(folder: Folder, key: str) -> str | None:
    for file in ("tokenizer_config.json", "special_tokens_map.json"):
        if found := folder.setting(key, str | dict[str, Any], None, file=file):
            return found if isinstance(found, str) else found["content"]
    return None
