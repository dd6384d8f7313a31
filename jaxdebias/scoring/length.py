"""Length corrections.

`s` is the log-probability, `T` the length with EOS, and `L` the length that is expected.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdebias.scoring.candidates import Candidates, Scores
from jaxdebias.scoring.stage import Formula, Range, weight

EXPONENTS = Range(0.5, 1.5, 0.1)
_REWARDS = Range(0.0, 1.0, 0.1)


def length_penalty(length: Scores, exponent: float | Array) -> Scores:
    """`lp = ((5 + T) / 6) ** exponent` (Wu et al. 2016)."""
    return ((5 + length) / 6) ** exponent


class Raw(Formula):
    """`s`, the model's own log-probability."""

    name = "raw"

    def score(self, candidates: Candidates) -> Scores:
        return candidates.log_prob

    def best_reachable(self, candidates: Candidates) -> Scores:
        return candidates.log_prob


class LengthNorm(Formula):
    """`s / T ** alpha` (Jean et al. 2015)."""

    name = "length-norm"
    alpha: float = weight(default=1.0, within=EXPONENTS)

    def score(self, candidates: Candidates) -> Scores:
        return candidates.log_prob / candidates.length**self.alpha


class GNMT(Formula):
    """`s / ((5 + T) / 6) ** alpha` (Wu et al. 2016)."""

    name = "gnmt"
    alpha: float = weight(default=0.9, within=EXPONENTS)

    def score(self, candidates: Candidates) -> Scores:
        return candidates.log_prob / length_penalty(candidates.length, self.alpha)


class WordReward(Formula):
    """`s + gamma * T` (He et al. 2016)."""

    name = "word-reward"
    gamma: float = weight(default=0.6, within=_REWARDS)

    def score(self, candidates: Candidates) -> Scores:
        return candidates.log_prob + self.gamma * candidates.length


class ExpectsLength(Formula):
    """A formula that needs the expected length `L`.

    That is `ratio` times the source's length or, with `predicted`, what a length predictor says.
    With neither, it comes from the sentence's own output, and so suits any tokenizer: a search
    takes the length of the greedy output, and a finished list the upper quartile of its lengths.
    """

    ratio: float | None = weight(default=None, within=Range(0.8, 1.6, 0.1))
    predicted: bool = False

    @property
    def needs(self) -> frozenset[str]:
        if self.predicted:
            return frozenset({"expected_length"})
        return frozenset(() if self.ratio is None else {"source_length"})

    @property
    def needs_greedy_length(self) -> bool:
        return self.ratio is None and not self.predicted

    @property
    def unused(self) -> frozenset[str]:
        return frozenset({"ratio"} if self.predicted else ())

    def expected_length(self, candidates: Candidates) -> Float[Array, "sentence 1"]:
        if self.ratio is not None and not self.predicted:
            assert candidates.source_length is not None
            return self.ratio * candidates.source_length
        if candidates.expected_length is not None:  # From the predictor, or the greedy pass.
            return candidates.expected_length
        # The median would be too low, since fragments and copies crowd a wide beam.
        lengths = jnp.where(candidates.mask, candidates.length, jnp.nan)
        return jnp.nanquantile(lengths, 0.75, axis=1, keepdims=True)


class BoundedReward(ExpectsLength):
    """`s + gamma * min(T, L)` (Huang et al. 2017)."""

    name = "bounded-reward"
    gamma: float = weight(default=1.0, within=_REWARDS)

    def score(self, candidates: Candidates) -> Scores:
        rewarded = jnp.minimum(candidates.length, self.expected_length(candidates))
        return candidates.log_prob + self.gamma * rewarded

    def best_reachable(self, candidates: Candidates) -> Scores:
        return candidates.log_prob + self.gamma * self.expected_length(candidates)


class AdaptiveReward(ExpectsLength):
    """`s + sum(r_t for t <= min(T, L))` (Yang et al. 2018).

    `r_t` is the mean surprisal of the tokens that the surviving hypotheses chose at step `t`.
    """

    name = "adaptive-reward"

    @property
    def needs(self) -> frozenset[str]:
        return super().needs | {"step_rewards"}

    def score(self, candidates: Candidates) -> Scores:
        assert candidates.step_rewards is not None
        earned = jnp.pad(candidates.step_rewards.cumsum(axis=1), ((0, 0), (1, 0)))
        # The margin keeps a product such as 0.7 * 10 from rounding to just under a whole step.
        steps = jnp.minimum(candidates.length, self.expected_length(candidates) + 1e-3)
        reward = jnp.take_along_axis(earned, steps.astype(int), axis=1, mode="clip")
        return candidates.log_prob + reward


class BPNorm(ExpectsLength):
    """`s / T + min(0, 1 - L / T)`, the log of BLEU's brevity penalty added (Yang et al. 2018)."""

    name = "bp-norm"

    def score(self, candidates: Candidates) -> Scores:
        brevity = jnp.minimum(0, 1 - self.expected_length(candidates) / candidates.length)
        return candidates.log_prob / candidates.length + brevity
