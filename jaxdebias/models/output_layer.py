"""From a decoder's last states to a score for each token."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdebias.kernels import calls as kernels
from jaxdebias.kernels.packing import Packed
from jaxdebias.models.attention import soft_cap
from jaxdebias.models.config import NetworkConfig
from jaxdebias.models.layers import Hidden
from jaxdebias.models.prefix_tree import PrefixTree
from jaxdebias.models.products import Live, Matrix, for_rows, project
from jaxdebias.search.token_scores import TokenScores, summarize


class Forced(NamedTuple):
    """The result of teacher forcing on a tree of targets. XLA drops the fields that go unread."""

    log_probs: Float[Array, "sentence node"]
    """The log-probability of each node's token, given its ancestors."""
    attention: Sequence[Float[Array, "sentence head node source"]]
    """Each layer's attention, at the step whose input is the node."""
    states: Hidden
    logits: TokenScores


class OutputLayer(NamedTuple):
    """The output projection. With a leading axis, each sentence has one for its own shortlist."""

    table: Matrix
    bias: Float[Array, "*sentence token"] | None

    def restricted(self, shortlist: Int[Array, "sentence token"]) -> "OutputLayer":
        """The layer for each sentence's shortlist. Its padding of -1 gets no probability."""
        own = 0.0 if self.bias is None else self.bias[shortlist]
        bias = jnp.where(shortlist < 0, -jnp.inf, own).astype(jnp.float32)
        return OutputLayer(for_rows(self.table, jnp.maximum(shortlist, 0)), bias)

    @jax.named_scope("output")
    def logits(self, hidden: Hidden, live: Live, config: NetworkConfig) -> TokenScores:
        table, bias = self
        if config.logit_cap:
            capped = soft_cap(project(table, hidden, config, live=live), config.logit_cap)
            if bias is not None:
                capped += bias.reshape(-1, 1, capped.shape[2])
            return summarize(capped)
        if isinstance(table, Packed):
            return TokenScores(*kernels.project_logits(table, hidden, live, bias))
        return summarize(project(table, hidden, config, bias=bias, outputs_first=True))

    def listed_logits(
        self,
        hidden: Hidden,
        live: Live,
        shortlist: Int[Array, "sentence token"],
        config: NetworkConfig,
    ) -> TokenScores:
        """A shortlist's logits on an accelerator, in whichever of two ways moves fewer bytes.

        A restricted matrix is gathered, written and read. For a few rows, it is cheaper to write
        all logits and pick from those.
        """
        vocab_size = len(jax.tree.leaves(self.table)[0])
        matrix_bytes = shortlist.shape[1] * config.width * config.storage.itemsize
        if 3 * matrix_bytes < 4 * hidden.shape[1] * vocab_size:
            return self.restricted(shortlist).logits(hidden, live, config)
        everything, listed = self.logits(hidden, live, config).scores, shortlist[:, None]
        picked = jnp.take_along_axis(everything, jnp.maximum(listed, 0), axis=2)
        return summarize(jnp.where(listed < 0, -jnp.inf, picked))

    def forced(
        self,
        hidden: Hidden,
        maps: Sequence[Float[Array, "sentence head node source"]],
        targets: PrefixTree,
        config: NetworkConfig,
    ) -> Forced:
        logits = self.logits(hidden, targets.has_children, config)
        parent, token = jnp.asarray(targets.parent), jnp.asarray(targets.token)
        normalizers = jnp.take_along_axis(logits.log_sum_exp, parent, axis=1)
        return Forced(logits.at(parent, token) - normalizers, maps, hidden, logits)
