"""The user's choices for a search. The command's help reads them, so they import no JAX."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from jaxdebias.errors import JaxdebiasError, check_count

if TYPE_CHECKING:
    from jaxdebias.search.strategies.strategy import Strategy
    from jaxdebias.search.terms.hook import LogitsHook
    from jaxdebias.search.terms.term import SearchTerm

MAX_BEAM = 1024
MAX_LENGTH = 4096
_OPEN: Any = None
"""The default of a field that `completed` fills in, so that it is never None in a search."""


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """How to search, as the user asked. A search takes them once they are `completed`.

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

    beam_size: int = _OPEN
    n_best: int | None = None
    min_length: int = 0
    max_length: int | None = None
    no_repeat_ngram_size: int = 0
    banned_tokens: Sequence[int] = ()
    logits_hook: "LogitsHook | None" = None
    stop: Literal["standard", "optimal"] = "standard"
    patience: float = 1.0
    fast: bool = _OPEN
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

    def completed(self) -> Self:
        """Return the options with their open fields filled in, or raise if one is faulty."""
        beam_size = self.samples or self.strategy.default_beam
        options = self.with_defaults(beam_size=beam_size, fast=False)
        options.strategy.check(options)
        options._check_counts()
        options._check_terms()
        if self.samples is None:
            sampling = "temperature", "top_k", "top_p", "epsilon", "seed"
            self.refuse(sampling, "{} belongs to sampling. Give samples too, or --samples")
        if self.batch_size and self.memory_budget:
            raise JaxdebiasError("give batch_size or memory_budget, since each decides the other")
        return options

    def with_defaults(self, **defaults: Any) -> Self:
        """Return a copy in which those of these fields that are None have these values."""
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})

    def refuse(self, names: Sequence[str], message: str) -> None:
        """Raise `message`, with the name put in for `{}`, if one of these options is in use."""
        for name in names:
            value = getattr(self, name)
            if value is not False and value not in (None, getattr(type(self), name), (), []):
                raise JaxdebiasError(message.format(name))

    @property
    def strategy(self) -> "type[Strategy]":
        """The kind of search. It checks and reads its own options."""
        from jaxdebias.search.strategies import beam, exact, sampling

        if self.exact:
            return exact.ExactSearch
        return beam.BeamSearch if self.samples is None else sampling.Sampling

    def length_limit(
        self, text_length: int, prefix_length: int, most: int, factor: float = 1.0
    ) -> int:
        """The most tokens in the output of one sentence, which depends on no other sentence."""
        default = math.ceil(factor * default_max_length(text_length))
        return self.max_length or min(default + max(prefix_length, self.min_length), most)

    def _check_counts(self) -> None:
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

    def _check_terms(self) -> None:
        from jaxdebias.search.terms.term import SearchTerm

        terms = self.terms
        if not isinstance(terms, Sequence) or not all(isinstance(t, SearchTerm) for t in terms):
            raise JaxdebiasError(f"terms is a list of `SearchTerm` objects, not {terms!r:.60}")
        if len({term.name for term in terms}) < len(terms):
            raise JaxdebiasError("two terms have one name. Give one of them another, with name=")


def default_max_length(source_length: int) -> int:
    """The limit is generous, since `t5-small`'s French has up to 2.5 times its English's tokens."""
    return 3 * source_length + 16
