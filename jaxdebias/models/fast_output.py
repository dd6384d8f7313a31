"""The output layer of the fast mode on the CPU kernels, which computes few of its logits.

It scores the tokens of a sentence's lexical shortlist, or those that a preview chooses for each row
at each step. The preview is the layer's best approximation of low rank.
"""

import zlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.kernels import calls as kernels
from jaxdebias.kernels.packing import BLOCK, Arena, Packed, pack
from jaxdebias.kernels.quantization import Quantized, quantize
from jaxdebias.models.layers import Hidden
from jaxdebias.runtime.program_store import remembered
from jaxdebias.runtime.shapes import round_up
from jaxdebias.search.token_scores import TokenScores
from jaxdebias.tokenization.tokenizer import Tokenizer

_PREVIEWED, _CERTAIN = 768, 128
"""The most tokens that the preview chooses for a row, and how many every row gets besides."""
_ROWS_AT_ONCE = 1024
_LEAST_SHARE = 0.15
"""An output layer with a smaller share of a step's arithmetic is not worth a preview."""
_LIKELY = 0.02
"""A token with less probability than this hardly ever enters a narrow beam."""


class Preview(NamedTuple):
    """A rough logit for each token: `states @ directions.T @ tokens.T + bias`."""

    directions: Packed
    tokens: Packed
    bias: Float[Array, " token"]
    certain: Int[Array, " certain"]
    """Tokens that are always scored. The bias keeps them from being chosen again."""

    def choose(
        self, hidden: Hidden, live: Bool[Array, "sentence row"]
    ) -> Int[Array, "sentence row listed"]:
        reduced = kernels.project(self.directions, hidden, live)
        chosen = kernels.leading_outputs(self.tokens, reduced, live, self.bias, _PREVIEWED)
        certain = jnp.broadcast_to(self.certain, (*live.shape, len(self.certain)))
        return jnp.concatenate([certain, chosen], axis=2)


class FastOutput(NamedTuple):
    """An output layer that computes the logits of listed tokens only."""

    by_token: Quantized
    """A second copy of the layer's weights, from which single tokens can be read quickly."""
    bias: Float[Array, " token"] | None
    preview: Preview | None

    def logits(
        self,
        hidden: Hidden,
        live: Bool[Array, "sentence row"],
        tokens: Int[Array, "sentence #row listed"],
    ) -> TokenScores:
        bias = None if self.bias is None else jnp.pad(self.bias, (0, -len(self.bias) % BLOCK))
        hidden = jnp.pad(hidden, ((0, 0), (0, 0), (0, -hidden.shape[2] % BLOCK)))
        return TokenScores(*kernels.project_listed(self.by_token, hidden, live, bias, tokens))


def fast_output_of(model: Any, fingerprint: str, tokenizer: Tokenizer) -> FastOutput | None:
    """The model's fast output layer, or None unless it runs in int8 and would gain by one."""
    layer, config = model.network.output_layer, model.network.config
    if not isinstance(layer.table, Packed) or config.dtype != "int8" or config.logit_cap:
        return None
    tokens, width = layer.table.shape
    can_preview = tokens >= 8 * _PREVIEWED and width >= 256 and model.output_share >= _LEAST_SHARE
    if not (tokenizer.shortlist or can_preview):
        return None
    weights, preview = layer.table.unpacked(), None
    if can_preview:
        # A fingerprint may overlook a few changed rows, and knows nothing of banned tokens.
        each_token = jax.device_get(jax.tree.leaves((weights.scales.outputs, layer.bias)))
        key = "preview", fingerprint, tokenizer.eos, *map(zlib.crc32, each_token)
        preview = remembered(key, lambda: _preview_of(model.network, weights, tokenizer))
    where = jax.tree.leaves(layer.table)[0].sharding
    return jax.device_put(FastOutput(weights, layer.bias, preview), where, may_alias=True)


def _endings_and_marks(tokenizer: Tokenizer, vocab_size: int) -> list[int]:
    """EOS and the commonest punctuation, which have the lowest ids.

    A preview is worst at these, and missing one does more harm than missing a word, since the
    output then runs on.
    """
    pieces = (tokenizer.target.written(token) for token in range(min(vocab_size, 4096)))
    texts = (piece.decode(errors="ignore").strip() for piece in pieces)
    marks = [n for n, text in enumerate(texts) if text and not any(map(str.isalnum, text))]
    return list(dict.fromkeys([*tokenizer.eos[:8], *marks, *range(_CERTAIN)]))[:_CERTAIN]


def _spread_and_centre(network: Any) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the scale and the mean of the decoder's last states, from its last norm."""
    stack, scale = getattr(network, "decoder", network), getattr(network.config, "output_scale", 1)
    norm = stack.final_norm or stack.layers[-1].feed_forward.norm
    spread = np.asarray(norm.weight[...]) * scale
    centre = np.zeros_like(spread) if norm.bias is None else np.asarray(norm.bias[...]) * scale
    return spread, centre


def _preview_of(network: Any, weights: Quantized, tokenizer: Tokenizer) -> Preview:
    """Find the main directions of the output layer's `weights`, by a singular value decomposition.

    Each input is weighted by its spread, or else T5's preview misses ten times as many tokens.
    """
    layer, (spread, centre) = network.output_layer, _spread_and_centre(network)
    tokens, width = layer.table.shape
    rank, certain = max(round_up(width // 4, BLOCK), 128), _endings_and_marks(tokenizer, tokens)
    steps, inputs = np.asarray(weights.scales.outputs), np.asarray(weights.scales.inputs)[:width]
    spread = np.abs(spread) + 1e-3 * np.abs(spread).max()

    def rows(at: slice) -> Float[np.ndarray, "token width"]:
        """Some tokens' weights, without the mean row, which adds the same to every logit."""
        return weights.integers[:tokens][at, :width] * steps[:tokens][at, None] * (inputs * spread)

    sample = rows(slice(None, None, max(tokens // (8 * width), 1)))
    directions = np.linalg.eigh(sample.T @ sample)[1][:, -rank:]
    unseen = centre / spread - directions @ (centre / spread @ directions)
    reduced, bias = [], []
    for start in range(0, tokens, _ROWS_AT_ONCE):
        part = rows(slice(start, start + _ROWS_AT_ONCE))
        reduced.append(part @ directions)
        # The norm of a token's residual is added to its bias, or rare tokens would be missed.
        missed = np.einsum("tw,tw->t", part, part) - np.square(reduced[-1]).sum(axis=1)
        bias.append(part @ unseen + np.sqrt(np.maximum(missed, 0)))
    arena, own_bias = Arena(), 0 if layer.bias is None else np.asarray(layer.bias)
    whole_bias = np.concatenate(bias) + own_bias
    whole_bias[certain] = -np.inf
    return Preview(
        pack(quantize(np.ascontiguousarray(directions.T / spread)), arena),
        pack(quantize(np.concatenate(reduced)), arena),
        jnp.asarray(whole_bias, jnp.float32),
        jnp.asarray(certain, jnp.int32),
    )


def missed_probability(
    preview: Preview, hidden: Hidden, live: Bool[Array, "sentence row"], exact: TokenScores
) -> Float[Array, "sentence row"]:
    """The summed probability of the likely tokens that the preview does not choose."""
    probabilities = jnp.exp(exact.scores - exact.log_sum_exp[..., None])
    likely = jnp.where(probabilities > _LIKELY, probabilities, 0)
    chosen = preview.choose(hidden, live)
    found = jnp.take_along_axis(likely, chosen, axis=2).sum(axis=2, where=chosen >= 0)
    return jnp.where(live, likely.sum(axis=2) - found, 0)
