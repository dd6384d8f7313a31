"""An estimate of the memory that a search needs on an accelerator, beside its state and logits."""

from collections.abc import Sequence
from typing import Any

import jax

from jaxdebias.models.config import NetworkConfig, StackConfig
from jaxdebias.models.tree_cache import TreeCache, keys_scored
from jaxdebias.search.planning import bytes_of

_ARRIVING = 1 / 8
"""The share of a batch's slots that are filled at a time."""


def scratch_bytes(
    sources: Sequence[Any], cache: Any, config: NetworkConfig, stack: StackConfig
) -> int:
    """For one sentence. Its rows attend to all of `sources`, of which the last is its own.

    A CPU's kernels keep no scores, so there it is 0.
    """
    if not config.accelerator:
        return 0
    has_pool = isinstance(cache, TreeCache)
    rows = (cache.ancestors if has_pool else jax.tree.leaves(cache)[0]).shape[1]
    own_keys = keys_scored(cache, config, stack) if has_pool else 0
    lengths = [source.mask.shape[1] for source in sources]
    scores = rows * (own_keys + sum(lengths)) + _ARRIVING * lengths[-1] * sum(lengths)
    # One layer's scores and weights in float32, and a few copies of each source that arrives.
    return round(8 * stack.heads * scores + 4 * _ARRIVING * bytes_of(sources[-1]))
