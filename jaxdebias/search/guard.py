"""The guard inside the search.

Once a copy or a loop has begun, the model gives its further tokens for free, so it overtakes every
translation in a wide beam. A toll on those tokens takes that advantage away.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.scoring.guard import Guard, is_summary, ngrams, share_of
from jaxdebias.search.state import Task

TOLL = 1.0
"""In nats. A translated token costs about half as much."""
PHRASE = 6
"""The tokens that make a phrase, about three words."""


def copy_tolls(source: Sequence[int], text: range, greedy: Sequence[int]) -> list[float]:
    """For each token of `source`, the toll for writing it right after the one before it.

    What the greedy output copies is free, and the more it copies, the less the rest costs.

    >>> copy_tolls([5, 6, 7, 8, 1], range(4), greedy=[9, 7, 8, 4, 1])
    [0.0, 0.5, 0.5, 0.0, 0.0]
    """
    tolls, words = [0.0] * len(source), source[text.start : text.stop]
    if not is_summary(greedy, words):
        pairs, free = ngrams(words, 2), set(ngrams(greedy, 2))
        toll = TOLL * max(0.0, 1 - 2 * share_of(set(pairs), greedy))
        for place, pair in enumerate(pairs, text.start + 1):
            tolls[place] = 0.0 if pair in free else toll
    return tolls


def tolls(
    guard: Guard,
    task: Task,
    history: Int[Array, "slot pick step"],
    position: Int[Array, " slot"],
    token: Int[Array, "slot pick"],
) -> Float[Array, "slot pick"]:
    """What each `token` pays for following the first `position` tokens of its `history`."""
    now, paid = position[:, None, None], jnp.zeros(token.shape, jnp.float32)

    def latest(back: int) -> Int[Array, "slot pick 1"]:
        return jnp.take_along_axis(history, now - back, axis=-1, mode="clip")

    def phrase_ends(
        units: Int[Array, "slot #pick unit"], size: int
    ) -> Bool[Array, "slot pick unit"]:
        """Where in `units` the phrase occurs that `token` completes."""
        found = (units == token[..., None]) & (now >= size - 1)
        for back in range(1, size):
            found &= jnp.roll(units, back, axis=-1) == latest(back)
        return found

    if guard.copies:
        paid += (phrase_ends(task.source[:, None], 2) * task.copy_tolls[:, None]).max(axis=-1)
    if guard.loops:
        step = jnp.arange(history.shape[-1])[None, None]
        earlier = phrase_ends(history, PHRASE) & (step >= PHRASE - 1) & (step < now)
        paid += TOLL * (earlier.sum(axis=-1) >= task.repeats_allowed[:, None])
    return paid
