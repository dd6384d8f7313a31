"""The user's choices for a search, checked in one place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypedDict

import jax
import numpy as np
from jax.tree_util import Partial

from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.scoring.method import Method
from jaxdebias.search import controls
from jaxdebias.search.controls import LogitsHook
from jaxdebias.search.step import Rules

DEFAULT_BEAM = 32
MAX_BEAM = 1024
MAX_LENGTH = 4096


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


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    beam_size: int = DEFAULT_BEAM
    n_best: int | None = None
    """How many hypotheses to return. All are ranked first, so it never changes the winner."""
    min_length: int = 0
    """Tokens that must come before EOS."""
    max_length: int | None = None
    """The most tokens, EOS included. By default, three times the source's and 16 more."""
    no_repeat_ngram_size: int = 0
    banned_tokens: Sequence[int] = ()
    logits_hook: LogitsHook | None = None
    """Maps log-probabilities and a `StepContext` to the token scores that the search ranks by."""
    stop: Literal["standard", "optimal"] = "standard"
    patience: float = 1.0
    """The standard rule waits for `patience * beam_size` finished hypotheses."""
    fast: bool = False
    """Score only a shortlist of tokens, if that saves time. Log-probabilities are approximate."""
    batch_size: int | None = None
    """Sentences that one stream decodes at a time. By default, it follows from the device."""
    memory_budget: int | None = None
    """Bytes for all batches together, beside the weights."""

    def __post_init__(self) -> None:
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
        if self.stop == "optimal" and self.logits_hook is not None:
            raise JaxdebiasError("a logits hook may raise scores, so the optimal rule has no bound")
        if self.batch_size and self.memory_budget:
            raise JaxdebiasError("give batch_size or memory_budget, since each decides the other")

    def rules(
        self, method: Method, eos: Sequence[int], vocab_size: int, device: jax.Device
    ) -> Rules:
        """The options as the compiled search takes them. A control that is off is absent."""
        for token in (*eos, *self.banned_tokens):
            check_count("a token id", token, 0, vocab_size - 1)
        eos_ids, active = np.array(eos, np.int32), []
        if self.logits_hook is not None:  # First, so that it cannot lift a ban.
            active.append(controls.as_pytree(self.logits_hook))
        if self.min_length:
            active.append(Partial(controls.hold_back_eos, eos_ids, np.int32(self.min_length)))
        if len(self.banned_tokens):
            active.append(Partial(controls.ban_tokens, np.array(self.banned_tokens, np.int32)))
        if self.no_repeat_ngram_size:
            active.append(Partial(controls.block_repeats, np.int32(self.no_repeat_ngram_size)))
        enough = np.int32(math.ceil(self.patience * self.beam_size - 1e-9))
        rules = Rules(
            steering=method.steering,
            guard=method.in_search.guard,
            controls=tuple(active),
            eos=eos_ids,
            enough_finished=enough if self.stop == "standard" else None,
            beam_size=int(self.beam_size),
            vocab_size=vocab_size,
        )
        return jax.device_put(rules, device)
