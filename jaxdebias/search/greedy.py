"""The greedy path, which a guarded search follows beside its beam.

The search gets one spare row, its last, which holds the path's tokens and never competes. While
the beam holds the same tokens, as it mostly does, the model does not run for the spare row. Once
the path has ended, its further tokens are -1.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxdebias.search.state import Search


def rows_to_run(search: Search, alive: Bool[Array, "slot row"]) -> Bool[Array, "slot row"]:
    """The live rows, and the spare one where the greedy path has left the beam."""
    if search.greedy_row is None:
        return alive
    is_greedy = jnp.arange(alive.shape[1])[None] == search.greedy_row[:, None]
    return alive | (is_greedy & search.running[:, None])


def follow(
    before: Search, after: Search, token: Int[Array, " slot"], eos: Int[Array, " eos"]
) -> Search:
    """Extend the path by `token`, and put its spare row behind the rows that a step has chosen."""
    assert before.greedy_row is not None
    slot, row, position = jnp.arange(len(token)), before.greedy_row, before.position
    token = jnp.where(row < 0, -1, token)
    spare = jax.tree.map(lambda array: array[:, -1:], before.live)
    spare = spare._replace(tokens=spare.tokens.at[slot, 0, position].set(token))

    beam, beam_size = after.live, after.parents.shape[1]
    is_same = (after.parents == row[:, None]) & (beam.tokens[slot, :, position] == token[:, None])
    is_same &= beam.score > -jnp.inf
    next_row = jnp.where(is_same.any(axis=1), is_same.argmax(axis=1), beam_size)
    return after._replace(
        live=beam.join(spare),
        parents=jnp.concatenate([after.parents, row[:, None]], axis=1),
        greedy_row=jnp.where((row < 0) | jnp.isin(token, eos), -1, next_row).astype(jnp.int32),
    )
