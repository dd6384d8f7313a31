"""An encoder on its own, such as BERT or XLM-R."""

from collections.abc import Iterator

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Int

from jaxdebias.models import layers
from jaxdebias.models.config import NetworkConfig, StackConfig
from jaxdebias.models.layers import Hidden
from jaxdebias.models.products import rows_of
from jaxdebias.models.transformer import Stack


class TextEncoder(nnx.Module):
    """A new one holds zeros, for a loader to fill."""

    def __init__(self, config: NetworkConfig, stack: StackConfig):
        self.config = config
        self.embedding = layers.matrix(stack.vocab_size, config.width, config)
        self.encoder = Stack(config, stack, decoder=False)

    def __call__(
        self, tokens: Int[Array, "sentence row"], mask: Bool[Array, "sentence row"]
    ) -> Hidden:
        *_, last = self.layers(tokens, mask)
        return last

    def layers(
        self, tokens: Int[Array, "sentence row"], mask: Bool[Array, "sentence row"]
    ) -> Iterator[Hidden]:
        """The embedded tokens, and then their states after each layer."""
        embedded = rows_of(self.embedding.get_value(), tokens)
        return self.encoder.states(embedded, mask, jnp.arange(tokens.shape[1])[None], None, mask)
