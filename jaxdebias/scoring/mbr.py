"""Minimum Bayes risk: prefer the candidate that most resembles the other likely ones."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.scoring.candidates import Candidates, Scores
from jaxdebias.scoring.stage import Range, Role, Stage, weight

Utility: TypeAlias = Callable[[Any, Any], Any]
"""How good a hypothesis is, given a reference. Higher is better."""

_ORDERS = 6
_TABLE_BITS = 17
_UNITS = 2**27
"""In a weight of 1. A cell of the table holds 32 such weights."""
_GOLDEN = np.uint32(0x9E3779B1)


class MBR(Stage):
    """The expected utility of each candidate, with the list itself as the references.

    A reference's weight is the softmax of the score before this stage, over `temperature`, except
    that samples all weigh the same. The utility is like chrF, and a `beta` above 1 favours recall,
    and so longer output. A `utility` of your own sees only the heaviest `references`. If `batched`,
    it maps a list of hypotheses and one of references to a matrix.
    """

    name = "mbr"
    role = Role.DECIDE
    temperature: float = weight(default=1.0, within=Range(0.05, 1.0, 0.05))
    beta: float = weight(default=1.0, within=Range(0.5, 2.0, 0.5))
    utility: Utility | None = None
    references: int = 32
    batched: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("mbr: references", self.references, 1, 100_000)

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({"earlier_score", "sampled", *(() if self.utility else ["characters"])})

    @property
    def unused(self) -> frozenset[str]:
        return frozenset({"beta"} if self.utility else {"references", "batched"})

    @property
    def finishes_on_host(self) -> bool:
        return self.utility is not None

    def weights(self, candidates: Candidates) -> Scores:
        assert candidates.earlier_score is not None
        scores = candidates.earlier_score
        if candidates.sampled is not None:  # A likely sample already counts more, by its repeats.
            scores = jnp.where(candidates.sampled, 0, scores)
        scores = jnp.where(candidates.mask, scores, -jnp.inf)
        lead = scores - scores.max(axis=1, keepdims=True)
        return jax.nn.softmax(lead / jnp.maximum(self.temperature, 1e-9), where=candidates.mask)

    def score(self, candidates: Candidates) -> Scores:
        if self.finishes_on_host:
            return self.weights(candidates)
        lists = (candidates.characters, self.weights(candidates))
        expected = partial(_expected_chrf, beta=self.beta)
        return jax.lax.map(lambda one: expected(*one), lists, batch_size=8)

    def finish(
        self, texts: Sequence[str], weights: Float[np.ndarray, " candidate"]
    ) -> Float[np.ndarray, " candidate"]:
        assert self.utility is not None
        heaviest = np.argsort(-weights, kind="stable")[: self.references]
        if len(texts) > self.references and np.ptp(weights) == 0:  # The first would be biased.
            heaviest = np.linspace(0, len(texts) - 1, self.references).round().astype(int)
        utility, references = self.utility, [texts[place] for place in heaviest]
        if self.batched:
            gains = np.asarray(utility(list(texts), references), float)
        else:
            gains = np.array([[float(utility(text, r)) for r in references] for text in texts])
        if gains.shape != (len(texts), len(references)):
            raise JaxdebiasError(
                "mbr: a batched utility must return a matrix [hypothesis, reference]"
            )
        if not np.isfinite(gains).all():
            raise JaxdebiasError(f"mbr: the utility gave NaN or infinity near {texts[0][:60]!r}")
        return np.average(gains, axis=1, weights=weights[heaviest])


def _expected_chrf(
    characters: UInt32[Array, "candidate character"],
    weights: Float[Array, " candidate"],
    beta: float,
) -> Float[Array, " candidate"]:
    """The mean F-score over the orders, from expected matches and the expected reference length."""
    sizes, places = (characters > 0).sum(axis=1), jnp.arange(characters.shape[1])[None]
    hashes, total = jnp.zeros_like(characters), jnp.zeros_like(weights)
    for skipped in range(_ORDERS):
        hashes = _mix(hashes + jnp.roll(characters, -skipped, axis=1))
        counts = jnp.maximum(sizes - skipped, 0)
        matches = _expected_matches(jnp.where(places < counts[:, None], hashes | 1, 0), weights)
        both = counts + beta**2 * (weights * counts).sum()
        total += (1 + beta**2) * matches / jnp.maximum(both, 1e-9)
    return total / _ORDERS


def _expected_matches(
    ngrams: UInt32[Array, "candidate place"], weights: Float[Array, " candidate"]
) -> Float[Array, " candidate"]:
    """The clipped matches with a reference drawn by `weights`, without visiting any pair.

    The k-th occurrence of an n-gram matches in just those references that have a k-th occurrence
    too. So a table of their summed weights serves all candidates. Padding is 0.
    """
    ngrams, places = jnp.sort(ngrams, axis=1), jnp.arange(ngrams.shape[1], dtype=jnp.uint32)[None]
    is_first = ngrams != jnp.roll(ngrams, 1, axis=1)
    occurrence = places - jax.lax.cummax(jnp.where(is_first, places, 0), axis=1)
    keys, real = _mix(ngrams + occurrence), ngrams > 0

    # A GPU adds in no fixed order, which changes a sum of floats but not one of integers.
    units = real * jnp.round(weights * _UNITS).astype(jnp.uint32)[:, None]

    def summed_weights(hashes: UInt32[Array, "candidate place"]) -> Float[Array, "candidate place"]:
        cells, table = hashes >> (32 - _TABLE_BITS), jnp.zeros(2**_TABLE_BITS, jnp.uint32)
        return table.at[cells].add(units)[cells].astype(weights.dtype) / _UNITS

    # A count-min sketch: it is rare that other keys inflate a sum in both tables.
    sums = jnp.minimum(summed_weights(keys), summed_weights(_mix(keys)))
    return sums.sum(axis=1, where=real)


def _mix(values: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    values = values * _GOLDEN
    return (values ^ (values >> 15)) * _GOLDEN
