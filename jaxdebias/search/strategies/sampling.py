"""Sampling, as a strategy.

Each sample draws its own tokens. Samples that agree so far share one row, so the model computes
their common prefix once.
"""

import dataclasses
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt32

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.runtime.shapes import bucket
from jaxdebias.search.options import MAX_BEAM, SearchOptions
from jaxdebias.search.strategies.strategy import Proposals, Selection, Strategy
from jaxdebias.search.terms.term import SearchStep, static
from jaxdebias.search.token_scores import TokenScores, in_blocks, top_k

_GENERATOR = "threefry2x32"
"""Named, so that JAX's default generator does not change the samples."""


class _Samples(NamedTuple):
    key: UInt32[Array, "slot 2"]
    row: Int[Array, "slot sample"]
    """The row that holds each sample's tokens, or -1 once it has ended."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Sampling(Strategy):
    """The temperature and the cuts apply in this order, each to what the last has left."""

    draws: ClassVar[bool] = True
    seed: Int[ArrayLike, ""]
    temperature: Float[ArrayLike, ""] | None
    top_k: Int[ArrayLike, ""] | None
    top_p: Float[ArrayLike, ""] | None
    epsilon: Float[ArrayLike, ""] | None
    most_tokens: int | None = static()
    """A bound on the tokens that `top_k`, or else `epsilon` alone, leaves. Few bounds are used."""

    @staticmethod
    def check(options: SearchOptions) -> None:
        check_count("samples", options.samples, 1, MAX_BEAM)
        check_count("n_best, with these samples,", options.n_best or 1, 1, options.samples or 1)
        check_count("seed", options.seed, 0, 2**31 - 1)
        check_count("top_k", 1 if options.top_k is None else options.top_k, 1, 2**20)
        refusal = "{} belongs to beam search, so leave it out with samples"
        if options.beam_size != options.samples:
            options.refuse(["beam_size"], refusal)
        options.refuse(["fast", "stop", "patience"], refusal)
        for name, allowed, rule in (
            ("temperature", lambda value: 1e-6 <= value <= 1e6, "above 0. For none, give top_k=1"),
            ("top_p", lambda value: 0 < value <= 1, "above 0 and at most 1"),
            ("epsilon", lambda value: 0 <= value < 1, "at least 0 and below 1"),
        ):
            value = getattr(options, name)
            if value != getattr(SearchOptions, name) and not (
                isinstance(value, Real) and allowed(value)
            ):
                raise JaxdebiasError(f"{name} is {value!r}, and must be {rule}")

    @staticmethod
    def of(options: SearchOptions, eos: Sequence[int]) -> "Sampling":
        top_p = None if options.top_p in (None, 1) else np.float32(options.top_p)
        most = options.top_k or (options.epsilon and top_p is None and int(1 / options.epsilon))
        return Sampling(
            seed=np.int32(options.seed),
            temperature=None if options.temperature == 1 else np.float32(options.temperature),
            top_k=np.int32(options.top_k) if options.top_k else None,
            top_p=top_p,
            epsilon=np.float32(options.epsilon) if options.epsilon else None,
            most_tokens=bucket(int(most), 64, factor=4) if most else None,
        )

    def again(self) -> Self:
        """Other draws: those of a seed that follows from this one."""
        following = np.random.default_rng(np.asarray(self.seed).item()).integers(2**31)
        return dataclasses.replace(self, seed=np.int32(following))

    def start(self, step: SearchStep) -> _Samples:
        def key_of(line: Array, source: Array, is_text: Array) -> Array:
            place = jnp.cumsum(is_text, dtype=jnp.uint32)
            mixed = (source.astype(jnp.uint32) + (place << 20)) * jnp.uint32(0x9E3779B1)
            text = (mixed ^ (mixed >> 15)).sum(where=is_text, dtype=jnp.uint32)
            key = jax.random.fold_in(jax.random.key(self.seed, impl=_GENERATOR), line)
            return jax.random.key_data(jax.random.fold_in(key, text))

        keys = jax.vmap(key_of)(step.sentence, step.source, step.source_mask)
        return _Samples(keys, jnp.zeros(step.tokens.shape[:2], jnp.int32))

    def propose(
        self,
        state: _Samples,
        scores: TokenScores,
        offset: Float[Array, "slot beam"],
        slope: Float[Array, "slot beam"],
        term_states: dict[str, Any],
    ) -> Proposals:
        """One for each sample, which draws a block of tokens and then a token in it."""
        slot, row = jnp.arange(len(offset))[:, None], jnp.maximum(state.row, 0)
        shape, keys = (row.shape[1], 2), _keys(state, use=0)
        chance = jax.vmap(lambda key: jax.random.uniform(key, shape, jnp.float32))(keys)
        blocks, weights = self._weights(scores)
        block = _draw(weights.sum(axis=3)[slot, row], chance[..., 0])
        place = _draw(weights[slot, row, block], chance[..., 1])
        token = blocks[slot, row, block] * weights.shape[3] + place
        score = offset[slot, row] + slope[slot, row] * scores.at(row, token)
        return Proposals(jnp.where(state.row >= 0, score, -jnp.inf), row, token)

    def priorities(self, scores: Float[Array, "slot sample"], term_states: dict[str, Any]) -> Array:
        """The samples keep their order."""
        return jnp.broadcast_to(-jnp.arange(scores.shape[1], dtype=jnp.float32)[None], scores.shape)

    def select(
        self,
        state: _Samples,
        proposals: Proposals,
        is_eos: Bool[Array, "slot sample"],
        at_limit: Bool[Array, " slot"],
    ) -> Selection:
        score, parent, token = proposals
        real = score > -jnp.inf
        ends, sample = real & (is_eos | at_limit[:, None]), jnp.arange(score.shape[1])[None]
        agree = (parent[:, :, None] == parent[:, None]) & (token[:, :, None] == token[:, None])
        first = (agree & real[:, None]).argmax(axis=2).astype(jnp.int32)
        row = jnp.where(real & ~ends, first, -1)
        return Selection(
            survivors=jnp.broadcast_to(sample, score.shape),
            scores=jnp.where(row == sample, score, -jnp.inf),
            finishing=ends,
            state=_Samples(jax.random.key_data(_keys(state, use=1)), row),
        )

    def is_settled(
        self, state: _Samples, can_improve: Callable[[], Bool[Array, " slot"]]
    ) -> Bool[Array, " slot"]:
        return (state.row < 0).all(axis=1)

    def _weights(
        self, scores: TokenScores
    ) -> tuple[Int[Array, "slot beam block"], Float[Array, "slot beam block place"]]:
        """The blocks that may hold a token, and the probabilities over that of the row's best."""
        best = scores.peaks.max(axis=2)[..., None, None]

        def relative(values: Array) -> Array:
            return jnp.exp((values - best) / (1 if self.temperature is None else self.temperature))

        def summed(weights: Array) -> Array:
            return weights.sum(axis=(2, 3), keepdims=True)

        values, total, most = in_blocks(scores.scores), None, self.most_tokens
        if self.epsilon is not None and self.top_k is None and self.top_p is None:
            total = relative(scores.log_sum_exp[..., None, None])
            total = total if self.temperature is None else summed(relative(values))
        blocks = jnp.broadcast_to(jnp.arange(values.shape[2])[None, None], values.shape[:3])
        if most and most < values.shape[2]:  # So many tokens lie within as many blocks.
            blocks = jax.lax.top_k(scores.peaks, most)[1]
            values = jnp.take_along_axis(values, blocks[..., None], axis=2)

        weights = relative(values)
        if self.top_k is not None and most:
            flat = weights.reshape(best.size, -1)
            least = top_k(flat, min(most, flat.shape[1]))[0].at[:, self.top_k - 1].get(mode="clip")
            weights = jnp.where(weights >= least.reshape(best.shape), weights, 0)
        if self.top_p is not None:
            weights = _nucleus(weights, summed(weights) * self.top_p)
        if self.epsilon is not None:
            least = (summed(weights) if total is None else total) * self.epsilon
            least = jnp.minimum(least, weights.max(axis=(2, 3), keepdims=True))  # One must stay.
            weights = jnp.where(weights >= least, weights, 0)
        return blocks, weights


def _keys(state: _Samples, use: int) -> Array:
    keys = jax.random.wrap_key_data(state.key, impl=_GENERATOR)
    return jax.vmap(jax.random.fold_in, (0, None))(keys, use)


def _draw(
    weights: Float[Array, "slot sample choice"], chance: Float[Array, "slot sample"]
) -> Int[Array, "slot sample"]:
    """The first choice at which the running sum reaches `chance` of the whole."""
    sums = jnp.where(weights > 0, weights.cumsum(axis=2), -1)
    return (sums >= (chance * sums.max(axis=2))[..., None]).argmax(axis=2).astype(jnp.int32)


def _nucleus(
    weights: Float[Array, "slot beam block place"], mass: Float[Array, "slot beam 1 1"]
) -> Float[Array, "slot beam block place"]:
    """The fewest weights that sum to `mass`. With no sort: the cut is found bit by bit."""
    bits = jax.lax.bitcast_convert_type(weights, jnp.int32)  # They are ordered as the floats are.

    def try_bit(index: Array, cut: Array) -> Array:
        higher = cut | (1 << (29 - index)).astype(jnp.int32)  # No weight is above 1.
        kept = weights.sum(axis=(2, 3), keepdims=True, where=bits >= higher)
        return jnp.where(kept >= mass, higher, cut)

    cut = jax.lax.fori_loop(0, 30, try_bit, jnp.zeros(mass.shape, jnp.int32))
    return jnp.where(bits >= cut, weights, 0)
