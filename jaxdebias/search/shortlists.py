"""The fast mode's shortlists: the tokens that stood out at some step of the greedy pass.

A wide beam mostly rewords and reorders the greedy output, so it needs few other tokens.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxdebias.search.requests import Found
from jaxdebias.search.token_scores import TokenScores

SIZE = 4096


def note_peaks(
    so_far: Float[Array, "slot token"] | None, logits: TokenScores, alive: Bool[Array, "slot beam"]
) -> Float[Array, "slot token"] | None:
    """Each token's highest standardised logit.

    Probabilities would not do: a confident step makes all its runners-up improbable. The mean and
    the spread are those of the blocks' maxima, which saves two passes over the logits.
    """
    if so_far is None:
        return None
    over_blocks = {"axis": -1, "keepdims": True, "where": logits.peaks > -jnp.inf}
    mean, spread = logits.peaks.mean(**over_blocks), logits.peaks.std(**over_blocks)  # type: ignore[arg-type]
    standardized = (logits.scores - mean) * (1 / spread)
    return jnp.maximum(so_far, standardized.max(axis=1, where=alive[..., None], initial=-jnp.inf))


def choose(greedy: Found, eos: Sequence[int]) -> list[int]:
    """EOS, the forced prefix and the source's own tokens are always among them."""
    assert greedy.token_peaks is not None
    peaks, request = np.nan_to_num(greedy.token_peaks, nan=-np.inf), greedy.request
    peaks[[token for token in request.source if token < len(peaks)][: SIZE // 2]] = 1e6
    peaks[[*eos, *request.prefix]] = np.inf
    return np.sort(np.argpartition(-peaks, SIZE)[:SIZE]).tolist()


def cost(sentences: int, greedy_anyway: bool) -> float:
    """What a shortlist adds to each sentence's search, in rows of the beam, on a CPU.

    A sentence reads its own output weights, and a greedy pass reads all others once for the batch.
    For a lone sentence that pass can outlast the search itself.
    """
    if greedy_anyway:
        return 4
    return 7 + 40 / sentences if sentences > 1 else np.inf
