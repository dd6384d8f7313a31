"""BERT and XLM-R encoders, and how to load them up to one of their layers."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Int

from jaxdebias.checkpoints.load import arithmetic_for
from jaxdebias.checkpoints.tensors import Tensors, read_tensors
from jaxdebias.checkpoints.weights import fill, tensor_name
from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.hub import Folder
from jaxdebias.models.config import ACTIVATIONS, NetworkConfig, StackConfig
from jaxdebias.models.layers import Hidden, matrix
from jaxdebias.models.products import rows_of
from jaxdebias.models.transformer import Stack
from jaxdebias.tokenization.vocabulary import Vocabulary

_RENAMES = {
    r"^embedding$": "embeddings.word_embeddings.weight",
    r"encoder\.embedding_norm": "embeddings.LayerNorm",
    r"\.layers\.": ".layer.",
    r"self_attention\.output": "attention.output.dense",
    r"self_attention\.norm": "attention.output.LayerNorm",
    r"self_attention": "attention.self",
    r"feed_forward\.up": "intermediate.dense",
    r"feed_forward\.down": "output.dense",
    r"feed_forward\.norm": "output.LayerNorm",
}
_OLDER_NAMES = {r"\.gamma$": ".weight", r"\.beta$": ".bias"}


class TextEncoder(nnx.Module):
    """An encoder with no decoder. A new one holds zeros, for `load_encoder` to fill."""

    def __init__(self, config: NetworkConfig, stack: StackConfig):
        self.config = config
        self.embedding = matrix(stack.vocab_size, config.width, config)
        self.encoder = Stack(config, stack, decoder=False)

    def layers(
        self, tokens: Int[Array, "text token"], mask: Bool[Array, "text token"]
    ) -> Iterator[Hidden]:
        """Yield the embedded tokens, and then their states after each layer."""
        embedded = rows_of(self.embedding.get_value(), tokens)
        return self.encoder.states(embedded, mask, jnp.arange(tokens.shape[1])[None], None, mask)


def load_encoder(
    folder: Folder, layer: int | None, dtype: str, device: jax.Device, given: Tensors | None = None
) -> TextEncoder:
    """Load the layers up to `layer`, by default three quarters, from the folder or from `given`."""
    setting = folder.setting
    if (kind := setting("model_type", str, "none")) not in ("bert", "xlm-roberta", "roberta"):
        raise JaxdebiasError(f"{folder.name}: a BERT or XLM-R encoder is needed, not {kind!r}")
    if (activation := setting("hidden_act", str, "gelu")) not in ACTIVATIONS:
        raise unknown_name(f"activation in {folder.name}:", activation, ACTIVATIONS)
    width, heads = setting("hidden_size", int), setting("num_attention_heads", int)
    layers, positions = setting("num_hidden_layers", int), setting("max_position_embeddings", int)
    layer = max(1, 3 * layers // 4) if layer is None else layer
    check_count("the encoder's layer", layer, 1, layers)
    unused = 0 if kind == "bert" else setting("pad_token_id", int, 1) + 1
    config = NetworkConfig(
        width=width,
        max_positions=positions - unused,
        activation=activation,
        norm_epsilon=setting("layer_norm_eps", float, 1e-12),
        embedding_norm=True,
        **arithmetic_for(dtype, device),
    )
    stack = StackConfig(
        vocab_size=setting("vocab_size", int),
        layers=layer,
        heads=heads,
        head_width=width // heads,
        hidden_width=setting("intermediate_size", int),
    )
    tensors = given or _tensors_of(folder)

    def stored(path: str, shape: tuple[int, ...]) -> np.ndarray:
        if path != "encoder.positions":
            return tensors.get(tensor_name(path, _RENAMES), shape)
        table = tensors.get("embeddings.position_embeddings.weight", (positions, width))
        types = (setting("type_vocab_size", int, 2), width)
        return table[unused:] + tensors.get("embeddings.token_type_embeddings.weight", types)[:1]

    return fill(jax.eval_shape(lambda: TextEncoder(config, stack)), stored, device)


def _tensors_of(folder: Folder) -> Tensors:
    found = read_tensors(folder).by_name.items()
    return Tensors(folder.name, {tensor_name(key, _OLDER_NAMES): load for key, load in found})


def end_tokens(vocabulary: Vocabulary, folder: Folder) -> tuple[int, int]:
    """The tokens that come before and after every text."""
    for first, last in (("<s>", "</s>"), ("[CLS]", "[SEP]")):
        if first in vocabulary.specials and last in vocabulary.specials:
            return vocabulary.specials[first], vocabulary.specials[last]
    raise JaxdebiasError(f"{folder.name}: its tokenizer has neither [CLS] nor <s>")
