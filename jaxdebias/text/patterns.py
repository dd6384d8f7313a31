"""Regular expressions that are compiled on first use, so that importing stays cheap."""

import re
from collections.abc import Callable
from typing import Any, cast

import regex


class _Lazy:
    """Stands in for a compiled pattern. It keeps each method that it has looked up once."""

    def __init__(self, compile_pattern: Callable[[], object]) -> None:
        self._compile = compile_pattern

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._compile(), name)
        setattr(self, name, value)
        return value


def lazy_regex(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    return cast("regex.Pattern[str]", _Lazy(lambda: regex.compile(pattern, flags)))


def lazy_re(pattern: str) -> re.Pattern[str]:
    """The same for `re`, which matches faster than `regex` but lacks Unicode's properties."""
    return cast("re.Pattern[str]", _Lazy(lambda: re.compile(pattern)))
