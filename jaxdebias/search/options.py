"""The user's choices for a search. The command's help reads them, so they import no JAX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name

if TYPE_CHECKING:
    from jaxdebias.search.terms.hook import LogitsHook
    from jaxdebias.search.terms.term import SearchTerm

DEFAULT_BEAM = 32
MAX_BEAM = 1024
EXACT_BEAM, MAX_EXACT_BEAM = 2048, 4096
MAX_LENGTH = 4096
_UNSET: Any = (None, False, (), [])
_UNCHOSEN: Any = None
"""The default of a field that is filled in from the other fields."""


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """How to search. A bad value or combination is refused when the object is made.

    Attributes:
        beam_size: From 1 to 1,024. By default the preset's, or else 32.
        n_best: The most hypotheses to return. It never changes the search, or the winner.
        min_length: Tokens that must come before EOS.
        max_length: The most tokens, EOS included. By default, three times the source's and 16 more,
            times the profile's `length_factor`.
        no_repeat_ngram_size: Let no n-gram of this many tokens occur twice.
        banned_tokens: Token ids that must not occur.
        logits_hook: Maps log-probabilities and a `StepContext` to the scores that the search uses.
        stop: The stopping rule, `standard` or `optimal`.
        patience: The standard rule waits for `patience * beam_size` finished hypotheses.
        fast: Score only the likely tokens, if that saves time. Log-probabilities rise a little. By
            default it is on with the presets of `translate`.
        batch_size: Sentences that one worker decodes at a time. By default it suits the device.
        memory_budget: Bytes for all batches together, beside the weights.
        terms: Scores of your own that steer the search, each a `SearchTerm`.
        samples: Draw this many samples of each sentence, in place of a beam search.
        temperature: Divides the log-probabilities from which samples are drawn.
        top_k: Draw samples only among this many tokens.
        top_p: Draw samples only among the fewest tokens that hold this much probability.
        epsilon: Draw samples only among the tokens that have at least this probability.
        seed: With a sentence's text and line number, it decides the samples.
        exact: Find the model's most probable output, and prove it. `beam_size` is then the budget:
            the most prefixes of one length to keep, by default 2,048 and at most 4,096.
    """

    beam_size: int = _UNCHOSEN
    n_best: int | None = None
    min_length: int = 0
    max_length: int | None = None
    no_repeat_ngram_size: int = 0
    banned_tokens: Sequence[int] = ()
    logits_hook: "LogitsHook | None" = None
    stop: Literal["standard", "optimal"] = "standard"
    patience: float = 1.0
    fast: bool = _UNCHOSEN
    batch_size: int | None = None
    memory_budget: int | None = None
    terms: "Sequence[SearchTerm]" = ()
    samples: int | None = None
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    epsilon: float | None = None
    seed: int = 0
    exact: bool = False

    def __post_init__(self) -> None:
        usual_beam = EXACT_BEAM if self.exact else DEFAULT_BEAM
        self._fill_in(beam_size=self.samples or usual_beam, fast=False)
        self._check_exact()
        self._check_sampling()
        self._check_counts()
        self._check_stopping()
        self._check_terms()
        if self.batch_size and self.memory_budget:
            raise JaxdebiasError("give batch_size or memory_budget, since each decides the other")

    def length_limit(
        self, text_length: int, prefix_length: int, most: int, factor: float = 1.0
    ) -> int:
        """The most tokens in the output of one sentence, which depends on no other sentence."""
        default = math.ceil(factor * default_max_length(text_length))
        return self.max_length or min(default + max(prefix_length, self.min_length), most)

    @cached_property
    def unchosen(self) -> set[str]:
        """The fields that the user left open, and that have been filled in."""
        return set()

    def _fill_in(self, **defaults: Any) -> None:
        for name, value in defaults.items():
            if getattr(self, name) is None:
                vars(self)[name] = value
                self.unchosen.add(name)

    def _check_exact(self) -> None:
        if not self.exact:
            return
        check_count("beam_size, for an exact search,", self.beam_size, 2, MAX_EXACT_BEAM)
        others = "samples", "fast", "terms", "logits_hook", "required", "forbidden"
        given = [
            name
            for name in (*others, "translation_memory")
            if getattr(self, name, None) not in _UNSET
        ]
        given += ["n_best"] * (self.n_best not in (None, 1))
        given += ["stop"] * (self.stop != "standard") + ["patience"] * (self.patience != 1)
        if given:
            raise JaxdebiasError(
                f"exact finds the model's one most probable output, so leave out {given[0]}"
            )

    def _check_counts(self) -> None:
        check_count("beam_size", self.beam_size, 1, MAX_EXACT_BEAM if self.exact else MAX_BEAM)
        check_count("no_repeat_ngram_size", self.no_repeat_ngram_size, 0, MAX_LENGTH)
        for name, high in (
            ("n_best", MAX_BEAM),
            ("max_length", MAX_LENGTH),
            ("batch_size", 65_536),
            ("memory_budget", 2**50),
        ):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1, high)
        label = "min_length, with this max_length," if self.max_length else "min_length"
        check_count(label, self.min_length, 0, self.max_length or MAX_LENGTH)

    def _check_stopping(self) -> None:
        if not isinstance(self.patience, Real) or not 0 < float(self.patience) <= 1000:
            raise JaxdebiasError(
                f"patience must be above 0 and at most 1000, not {self.patience!r}"
            )
        if self.stop not in ("standard", "optimal"):
            raise unknown_name("stopping rule", self.stop, ["standard", "optimal"])
        if self.stop == "optimal" and self.patience != 1:
            raise JaxdebiasError("patience belongs to the standard rule, not to stop='optimal'")
        if self.stop == "optimal" and (self.logits_hook is not None or self.terms):
            raise JaxdebiasError(
                "a logits_hook or terms may raise scores, so stop='optimal' has no bound"
            )

    def _check_terms(self) -> None:
        from jaxdebias.search.terms.term import SearchTerm

        terms = self.terms
        if not isinstance(terms, Sequence) or not all(isinstance(t, SearchTerm) for t in terms):
            raise JaxdebiasError(f"terms is a list of `SearchTerm` objects, not {terms!r:.60}")
        if len({term.name for term in terms}) < len(terms):
            raise JaxdebiasError("two terms have one name. Give one of them another, with name=")

    def _check_sampling(self) -> None:
        def changed(*names: str) -> list[str]:
            return [name for name in names if getattr(self, name) != getattr(SearchOptions, name)]

        if self.samples is None:
            if idle := changed("temperature", "top_k", "top_p", "epsilon", "seed"):
                raise JaxdebiasError(
                    f"{idle[0]} belongs to sampling. Give samples too, or --samples"
                )
            return
        check_count("samples", self.samples, 1, MAX_BEAM)
        check_count("n_best, with these samples,", self.n_best or 1, 1, self.samples)
        check_count("seed", self.seed, 0, 2**31 - 1)
        check_count("top_k", 1 if self.top_k is None else self.top_k, 1, 2**20)
        idle = ["beam_size"] * (self.beam_size != self.samples) + ["fast"] * bool(self.fast)
        if idle := idle + changed("stop", "patience"):
            raise JaxdebiasError(f"{idle[0]} belongs to beam search, so leave it out with samples")
        for name, allowed, rule in (
            ("temperature", lambda value: 1e-6 <= value <= 1e6, "above 0. For none, give top_k=1"),
            ("top_p", lambda value: 0 < value <= 1, "above 0 and at most 1"),
            ("epsilon", lambda value: 0 <= value < 1, "at least 0 and below 1"),
        ):
            value = getattr(self, name)
            if changed(name) and not (isinstance(value, Real) and allowed(value)):
                raise JaxdebiasError(f"{name} is {value!r}, and must be {rule}")


def default_max_length(source_length: int) -> int:
    """The limit is generous, since `t5-small`'s French has up to 2.5 times its English's tokens."""
    return 3 * source_length + 16
