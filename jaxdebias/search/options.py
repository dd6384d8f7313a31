"""The user's choices for a search, checked in one place."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypedDict, TypeVar, cast

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.search.terms.controls import LogitsHook
from jaxdebias.search.terms.own import SearchTerm

_Function = TypeVar("_Function", bound=Callable[..., Any])

DEFAULT_BEAM = 32
MAX_BEAM = 1024
MAX_LENGTH = 4096


class _Unchosen(int):
    """A default, which can be told from the same number given by the user."""


class SearchKeywords(TypedDict, total=False):
    """The fields of `SearchOptions`, for the functions that take them as keywords."""

    beam_size: int
    n_best: int | None
    min_length: int
    max_length: int | None
    no_repeat_ngram_size: int
    banned_tokens: Sequence[int]
    logits_hook: LogitsHook | None
    stop: Literal["standard", "optimal"]
    patience: float
    fast: bool
    batch_size: int | None
    memory_budget: int | None
    terms: Sequence[SearchTerm]
    samples: int | None
    temperature: float
    top_k: int | None
    top_p: float | None
    epsilon: float | None
    seed: int


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Search options:
    beam_size: From 1 to 1,024. By default the preset's, or else 32.
    n_best: How many hypotheses to return. All are ranked first, so it never changes the winner.
    min_length: Tokens that must come before EOS.
    max_length: The most tokens, EOS included. By default, three times the source's and 16 more.
    no_repeat_ngram_size: Let no n-gram of this many tokens occur twice.
    banned_tokens: Token ids that must not occur.
    logits_hook: Maps log-probabilities and a `StepContext` to the scores that the search uses.
    stop: The stopping rule, `standard` or `optimal`.
    patience: The standard rule waits for `patience * beam_size` finished hypotheses.
    fast: Score only a shortlist of tokens, if that saves time. Log-probabilities rise a little.
    batch_size: Sentences that one worker decodes at a time. By default it suits the device.
    memory_budget: Bytes for all batches together, beside the weights.
    terms: Scores of your own that steer the search, each a `SearchTerm`.
    samples: Draw this many samples of each sentence, in place of a beam search.
    temperature: Divides the log-probabilities from which samples are drawn.
    top_k: Then draw only among this many tokens.
    top_p: Then draw only among the fewest tokens that hold this much probability.
    epsilon: Then draw only among the tokens that have at least this probability.
    seed: With a sentence's text and line number, it decides the samples.
    """

    beam_size: int = _Unchosen(DEFAULT_BEAM)
    n_best: int | None = None
    min_length: int = 0
    max_length: int | None = None
    no_repeat_ngram_size: int = 0
    banned_tokens: Sequence[int] = ()
    logits_hook: LogitsHook | None = None
    stop: Literal["standard", "optimal"] = "standard"
    patience: float = 1.0
    fast: bool = False
    batch_size: int | None = None
    memory_budget: int | None = None
    terms: Sequence[SearchTerm] = ()
    samples: int | None = None
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    epsilon: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self._check_sampling()
        object.__setattr__(self, "beam_size", self.samples or self.beam_size)
        check_count("beam_size", self.beam_size, 1, MAX_BEAM)
        check_count("no_repeat_ngram_size", self.no_repeat_ngram_size, 0, MAX_LENGTH)
        for name, high in (
            ("max_length", MAX_LENGTH),
            ("batch_size", 65_536),
            ("memory_budget", 2**50),
        ):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1, high)
        if self.n_best is not None:
            check_count(f"n_best, at a beam of {self.beam_size},", self.n_best, 1, self.beam_size)
        check_count("min_length", self.min_length, 0, self.max_length or MAX_LENGTH)
        if not isinstance(self.patience, Real) or not 0 < float(self.patience) <= 1000:
            raise JaxdebiasError(
                f"patience must be above 0 and at most 1000, not {self.patience!r}"
            )
        if self.stop not in ("standard", "optimal"):
            raise unknown_name("stopping rule", self.stop, ["standard", "optimal"])
        if self.stop == "optimal" and self.patience != 1:
            raise JaxdebiasError("patience belongs to the standard rule, not to the optimal one")
        if self.stop == "optimal" and (self.logits_hook is not None or self.terms):
            raise JaxdebiasError(
                "a hook or term may raise scores, so the optimal rule has no bound"
            )
        if not isinstance(self.terms, Sequence) or not all(
            isinstance(t, SearchTerm) for t in self.terms
        ):
            raise JaxdebiasError(f"terms is a list of `SearchTerm` objects, not {self.terms!r:.60}")
        if len({term.name for term in self.terms}) < len(self.terms):
            raise JaxdebiasError("two terms have one name. Give one of them another, with name=")
        if self.batch_size and self.memory_budget:
            raise JaxdebiasError("give batch_size or memory_budget, since each decides the other")

    def _check_sampling(self) -> None:
        def changed(*names: str) -> list[str]:
            return [name for name in names if getattr(self, name) != getattr(SearchOptions, name)]

        if self.samples is None:
            for name in changed("temperature", "top_k", "top_p", "epsilon", "seed"):
                raise JaxdebiasError(f"{name} belongs to sampling. Give samples too, or --samples")
            return
        check_count("samples", self.samples, 1, MAX_BEAM)
        check_count("seed", self.seed, 0, 2**31 - 1)
        check_count("top_k", 1 if self.top_k is None else self.top_k, 1, 2**20)
        has_beam = not isinstance(self.beam_size, _Unchosen) and self.beam_size != self.samples
        for name in ["beam_size"] * has_beam + changed("stop", "patience", "fast"):
            raise JaxdebiasError(f"{name} belongs to beam search, so leave it out with samples")
        for name, allowed, rule in (
            ("temperature", lambda value: 1e-6 <= value <= 1e6, "above 0. For none, give top_k=1"),
            ("top_p", lambda value: 0 < value <= 1, "above 0 and at most 1"),
            ("epsilon", lambda value: 0 <= value < 1, "at least 0 and below 1"),
        ):
            value = getattr(self, name)
            if changed(name) and not (isinstance(value, Real) and allowed(value)):
                raise JaxdebiasError(f"{name} is {value!r}, and must be {rule}")

    def length_limit(self, text_length: int, prefix_length: int, most: int) -> int:
        """A sentence's limit follows its own source, so that its neighbours cannot affect it."""
        default = default_max_length(text_length) + max(prefix_length, self.min_length)
        return self.max_length or min(default, most)


def default_max_length(source_length: int) -> int:
    """Generous, since `t5-small`'s French runs to 2.5 times the tokens of its English."""
    return 3 * source_length + 16


class UnknownKeywordError(JaxdebiasError, TypeError):
    """Also a `TypeError`, as for any other function."""


def takes_search_options(function: _Function) -> _Function:
    """List the options in a function's docstring, and answer a mistyped one with the nearest."""
    parameters = inspect.signature(function).parameters.values()
    own = [p.name for p in parameters if p.kind != p.VAR_KEYWORD and p.name != "self"]
    valid = [*own, *SearchKeywords.__annotations__]

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        for name in (name for name in keywords if name not in valid):
            raise UnknownKeywordError(*unknown_name("keyword", name, valid).args)
        return function(*arguments, **keywords)

    options = inspect.cleandoc(SearchOptions.__doc__ or "").replace("\n", "\n    ")
    checked.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{options}"
    return cast(_Function, checked)
