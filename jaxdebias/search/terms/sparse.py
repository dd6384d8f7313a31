"""Terms that change the probabilities of a few tokens, with no pass over the vocabulary."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdebias.runtime.sums import ordered_sum
from jaxdebias.search.terms.term import SearchStep, SearchTerm
from jaxdebias.search.token_scores import BLOCK, TokenScores

_REFRESHED = 4
"""The lowered tokens of a row whose blocks get a new maximum. The others keep an upper bound."""


class Edits(NamedTuple):
    """What to add to some tokens' log-probabilities, before each row is normalised again."""

    tokens: Int[Array, "slot place"]
    """No token occurs twice. One past the vocabulary is a filler."""
    gains: Float[Array, "slot row place"]


class Edited(NamedTuple):
    scores: TokenScores
    edits: Edits
    cost: Float[Array, "slot row"]
    """How much the row's normaliser has risen."""

    def change(
        self, parents: Int[Array, "slot pick"], tokens: Int[Array, "slot pick"]
    ) -> Float[Array, "slot pick"]:
        """What these continuations' log-probabilities have gained."""
        slot = jnp.arange(len(tokens))[:, None]
        matches = self.edits.tokens[:, None] == tokens[..., None]
        gains = self.edits.gains[slot, parents, matches.argmax(axis=2)]
        return jnp.where(matches.any(axis=2), gains, 0) - self.cost[slot, parents]


class SparseTerm(SearchTerm):
    """A search has at most one. It acts first, so the other terms see the edited probabilities."""

    def for_some_tokens(
        self, state: Any, step: SearchStep, log_probs_of: Callable[[Array], Array]
    ) -> Edits:
        """`log_probs_of` maps tokens `[slot, place]` to each row's `[slot, row, place]`."""
        raise NotImplementedError

    def edit(
        self,
        state: Any,
        step: SearchStep,
        logits: TokenScores,
        shortlist: Int[Array, "slot listed"] | None,
    ) -> Edited:
        """With a shortlist, the edits in the result name places in it, as the logits do."""
        scores, peaks, normalizer = logits
        slot, row, _ = jnp.ogrid[: scores.shape[0], : scores.shape[1], :1]

        def logits_of(places: Array) -> Array:
            return scores.at[slot, row, places[:, None]].get(mode="fill", fill_value=-jnp.inf)

        def log_probs_of(tokens: Array) -> Array:
            return logits_of(_places(tokens, shortlist)) - normalizer[..., None]

        edits = self.for_some_tokens(state, step, log_probs_of)
        edits = edits._replace(tokens=_places(edits.tokens, shortlist))
        old = logits_of(edits.tokens)
        tokens = jnp.broadcast_to(edits.tokens[:, None], edits.gains.shape)
        new = old + edits.gains
        before, after = (ordered_sum(jnp.exp(each - normalizer[..., None])) for each in (old, new))
        cost = jnp.log(jnp.maximum(1 - before, 1e-6) + after)

        edited = scores.at[slot, row, tokens].set(new, mode="drop")
        peaks = peaks.at[slot, row, tokens // BLOCK].max(new, mode="drop")
        lowered = jnp.where(edits.gains < 0, old, -jnp.inf)
        blocks = tokens[slot, row, jax.lax.top_k(lowered, _REFRESHED)[1]] // BLOCK
        members = blocks[..., None] * BLOCK + jnp.arange(BLOCK)[None, None, None]
        values = edited.at[slot[..., None], row[..., None], members].get(
            mode="fill", fill_value=-jnp.inf
        )
        peaks = peaks.at[slot, row, blocks].set(values.max(axis=3), mode="drop")
        return Edited(TokenScores(edited, peaks, normalizer + cost), edits, cost)


def _places(
    tokens: Int[Array, "slot place"], shortlist: Int[Array, "slot listed"] | None
) -> Int[Array, "slot place"]:
    """Where each token stands in its sorted shortlist. One that is absent lies past the end."""
    if shortlist is None:
        return tokens
    rising = jnp.where(shortlist < 0, jnp.iinfo(jnp.int32).max, shortlist)
    places = jax.vmap(partial(jnp.searchsorted, method="scan_unrolled"))(rising, tokens)
    is_listed = jnp.take_along_axis(shortlist, places, axis=1, mode="clip") == tokens
    return jnp.where(is_listed, places, shortlist.shape[1]).astype(jnp.int32)
