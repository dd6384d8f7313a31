"""A checkpoint's chat template, which is Jinja, and runs in Jinja's sandbox."""

import datetime
import re
from typing import Any, NoReturn

from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder, reading

_DATE = datetime.date(2024, 7, 26)
"""For templates that name the day. With today's, a job would change overnight."""


class ChatTemplate:
    def __init__(self, folder: Folder, source: str) -> None:
        self._name, self._source = folder.name, source
        self._tokens = {key: special_token(folder, key) or "" for key in ("bos_token", "eos_token")}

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
        """It writes the request itself, as TranslateGemma's does."""
        return "source_lang_code" in self._source

    def render(self, request: Any, reply: str | None = None) -> str:
        """The user's turn, and then the model's: whole, or only its opening."""
        from jinja2.sandbox import ImmutableSandboxedEnvironment  # Most models do not need it.

        def refuse(message: str) -> NoReturn:
            raise ValueError(message)

        turns = {"user": request} | ({} if reply is None else {"assistant": reply})
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        source = re.sub(
            r"(\{%-?\s*)generation\b", r"\1if true", self._source
        )  # Marks for training.
        source = re.sub(r"(\{%-?\s*)endgeneration\b", r"\1endif", source)
        try:
            return environment.from_string(source).render(
                messages=[{"role": role, "content": content} for role, content in turns.items()],
                add_generation_prompt=reply is None,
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
