"""BERT and XLM-R, as far as one of their layers."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import jax
import numpy as np

from jaxdebias.checkpoints.load import arithmetic_for
from jaxdebias.checkpoints.tensors import Tensors, read_tensors
from jaxdebias.checkpoints.weights import fill, tensor_name
from jaxdebias.errors import JaxdebiasError, check_count, unknown_name
from jaxdebias.features.text_encoder import TextEncoder
from jaxdebias.hub import Folder, locate
from jaxdebias.models.config import ACTIVATIONS, NetworkConfig, StackConfig
from jaxdebias.tokenization.vocabulary import TokenizersVocabulary, Vocabulary

_Vocabulary = TypeVar("_Vocabulary", bound=Vocabulary)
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


class LoadedEncoder(NamedTuple, Generic[_Vocabulary]):
    network: TextEncoder
    vocabulary: _Vocabulary
    ends: tuple[int, int]
    """The tokens before and after every text."""
    identity: Callable[[], str]


def load_encoder(
    name: str | os.PathLike[str], layer: int | None, dtype: str, device: jax.Device
) -> LoadedEncoder[TokenizersVocabulary]:
    """Load the encoder up to `layer`, which is by default three quarters of the way up."""
    folder = locate(name, None)
    _kind_of(folder)
    found = read_tensors(folder).by_name.items()
    tensors = Tensors(folder.name, {tensor_name(key, _OLDER_NAMES): load for key, load in found})
    return build_encoder(folder, tensors, TokenizersVocabulary.read(folder), layer, dtype, device)


def _kind_of(folder: Folder) -> str:
    if (kind := folder.setting("model_type", str, "none")) not in (
        "bert",
        "xlm-roberta",
        "roberta",
    ):
        raise JaxdebiasError(f"{folder.name}: a BERT or XLM-R encoder is needed, not {kind!r}")
    return kind


def build_encoder(
    folder: Folder,
    tensors: Tensors,
    vocabulary: _Vocabulary,
    layer: int | None,
    dtype: str,
    device: jax.Device,
) -> LoadedEncoder[_Vocabulary]:
    """The config is the folder's, but the tensors may come from elsewhere."""
    setting, kind = folder.setting, _kind_of(folder)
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

    def stored(path: str, shape: tuple[int, ...]) -> np.ndarray:
        if path != "encoder.positions":
            return tensors.get(tensor_name(path, _RENAMES), shape)
        table = tensors.get("embeddings.position_embeddings.weight", (positions, width))
        types = (setting("type_vocab_size", int, 2), width)
        return table[unused:] + tensors.get("embeddings.token_type_embeddings.weight", types)[:1]

    network = fill(jax.eval_shape(lambda: TextEncoder(config, stack)), stored, device)
    first, last = (
        next(
            (token for text, token in vocabulary.specials.items() if re.fullmatch(names, text)),
            None,
        )
        for names in (r"<s>|\[CLS\]", r"</s>|\[SEP\]")
    )
    if first is None or last is None:
        raise JaxdebiasError(f"{folder.name}: its tokenizer has neither [CLS] nor <s>")
    return LoadedEncoder(network, vocabulary, (first, last), cache(folder.identity))
