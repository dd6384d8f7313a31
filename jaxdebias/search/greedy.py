"""The greedy path, which a guarded search follows beside its beam.

The search gets one spare row, its last, which holds the path's tokens and never competes. While
the beam holds the same tokens, as it mostly does, the model does not run for the spare row. Once
the path has ended, its further tokens are -1.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from jaxdebias.search.proposing import Continuations
from jaxdebias.search.state import Search
from jaxdebias.search.strategies.strategy import Selection


def rows_to_run(search: Search, alive: Bool[Array, "slot row"]) -> Bool[Array, "slot row"]:
    """The live rows, and the spare one where the greedy path has left the beam."""
    if search.greedy_row is None:
        return alive
    is_greedy = jnp.arange(alive.shape[1])[None] == search.greedy_row[:, None]
    return alive | (is_greedy & search.running[:, None])


def with_spare(new: Continuations, search: Search) -> Continuations:
    """Add the spare row's continuation as the last proposal. Its score keeps it last."""
    if search.greedy_row is None or new.greedy_token is None:
        return new
    token = jnp.where(search.greedy_row < 0, -1, new.greedy_token)

    def padded(array: Array, filler: float = 0) -> Array:
        return jnp.pad(array, ((0, 0), (0, 1)), constant_values=filler)

    return new._replace(
        score=padded(new.score, -jnp.inf),
        parent=padded(new.parent, search.parents.shape[1] - 1),
        token=jnp.concatenate([new.token, token[:, None]], axis=1),
        log_prob=padded(new.log_prob),
        token_score=padded(new.token_score),
        features=jax.tree.map(padded, new.features),
        slope=padded(new.slope),
    )


def keeping_spare(chosen: Selection, search: Search, proposals: int) -> Selection:
    """Let the last proposal survive too, as a row with no score."""
    if search.greedy_row is None:
        return chosen
    return chosen._replace(
        survivors=jnp.pad(chosen.survivors, ((0, 0), (0, 1)), constant_values=proposals - 1),
        scores=jnp.pad(chosen.scores, ((0, 0), (0, 1)), constant_values=-jnp.inf),
    )


def follow(search: Search, token: Int[Array, "slot row"], eos: Int[ArrayLike, " eos"]) -> Search:
    """Find the path among the rows that a step has just chosen, whose new tokens are given."""
    if (row := search.greedy_row) is None:
        return search
    is_spare = jnp.arange(token.shape[1])[None] == token.shape[1] - 1
    parents = jnp.where(is_spare, row[:, None], search.parents)
    is_same = (parents == row[:, None]) & (token == token[:, -1:])
    is_same &= (search.live.score > -jnp.inf) | is_spare
    has_ended = (row < 0) | jnp.isin(token[:, -1], eos)
    row = jnp.where(has_ended, -1, is_same.argmax(axis=1)).astype(jnp.int32)
    return search._replace(parents=parents, greedy_row=row)
