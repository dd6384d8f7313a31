"""Show the fields of an options object as the keywords of a function."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

from jaxdebias.errors import JaxdebiasError, unknown_name

_Fields = ParamSpec("_Fields")
_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_Result = TypeVar("_Result")

_IN_OTHER_LIBRARIES = {
    "length_penalty": 'method="length-norm", whose alpha is that exponent',
    "coverage_penalty": 'method="cp", whose lam is that weight',
    "num_beams": "beam_size",
    "num_hypotheses": "n_best",
    "num_return_sequences": "n_best or samples",
    "max_new_tokens": "max_length",
}


class UnknownKeywordError(JaxdebiasError, TypeError):
    """It is also a `TypeError`, as for any other function."""


class _Decorator(Protocol[_Fields]):
    """Tells editors that the fields follow a function's one, two or three other arguments."""

    @overload
    def __call__(
        self, function: Callable[[_A, Any], _Result]
    ) -> Callable[Concatenate[_A, _Fields], _Result]: ...
    @overload
    def __call__(
        self, function: Callable[[_A, _B, Any], _Result]
    ) -> Callable[Concatenate[_A, _B, _Fields], _Result]: ...
    @overload
    def __call__(
        self, function: Callable[[_A, _B, _C, Any], _Result]
    ) -> Callable[Concatenate[_A, _B, _C, _Fields], _Result]: ...


def takes(kind: Callable[_Fields, Any]) -> _Decorator[_Fields]:
    """Decorate a function whose last argument, `options`, is of the dataclass `kind`.

    Callers give the fields as keywords, and `help()` lists them with their descriptions.
    """
    described, fields = descriptions(kind), inspect.signature(kind).parameters

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        own = {name: p for name, p in signature.parameters.items() if name != "options"}

        @functools.wraps(function)
        def with_keywords(*arguments: Any, **keywords: Any) -> Any:
            named = {name: keywords.pop(name) for name in own if name in keywords}
            if unknown := [name for name in keywords if name not in fields]:
                raise _unknown_keyword(unknown[0], [*described])
            return function(*arguments, **named, options=kind(**keywords))  # type: ignore[call-arg]

        shown = [fields[name].replace(annotation=inspect.Parameter.empty) for name in described]
        rest = inspect.Parameter("keywords", inspect.Parameter.VAR_KEYWORD)
        parameters = [*own.values(), *shown, rest]
        vars(with_keywords)["__signature__"] = signature.replace(parameters=parameters)
        listed = "".join(f"\n    {name}: {text}" for name, text in described.items())
        with_keywords.__doc__ = f"{inspect.getdoc(function)}\n\nKeyword Args:{listed}"
        return with_keywords

    return decorate


def descriptions(kind: Any) -> dict[str, str]:
    """Each field of a dataclass, with what a docstring says of it. A subclass's come first."""
    found: dict[str, str] = {}
    for cls in kind.__mro__:
        entries = dict(re.findall(r"(?m)^    (\w+): (.*(?:\n {8}.*)*)", inspect.getdoc(cls) or ""))
        for name in inspect.get_annotations(cls):
            found.setdefault(name, entries.get(name, ""))
    return found


def _unknown_keyword(name: str, valid: list[str]) -> UnknownKeywordError:
    if ours := _IN_OTHER_LIBRARIES.get(name):
        return UnknownKeywordError(f"unknown keyword {name!r}. Here it is {ours}")
    return UnknownKeywordError(*unknown_name("keyword", name, valid).args)
