"""BART, whose config keys and tensor names Marian, mBART, M2M100 and NLLB share."""

from typing import Any

import numpy as np
import tokenizers
from jaxtyping import Float

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder, reading
from jaxdebias.models.config import StackConfig, TransformerConfig
from jaxdebias.tokenization.tokenizer import (
    Framing,
    Tokenizer,
    banned_tokens,
    eos_tokens,
    forced_tokens,
)
from jaxdebias.tokenization.vocabulary import TokenizersVocabulary

RENAMES = {
    r"embedding_norm": "layernorm_embedding",
    r"final_norm": "layer_norm",
    r"self_attention": "self_attn",
    r"cross_attention": "encoder_attn",
    r"_attn\.norm": "_attn_layer_norm",
    r"\.(query|key|value)\.": lambda match: f".{match[1][0]}_proj.",
    r"\.output\.": ".out_proj.",
    r"feed_forward\.norm": "final_layer_norm",
    r"feed_forward\.up": "fc1",
    r"feed_forward\.down": "fc2",
}


def read_config(
    folder: Folder, *, scaled: bool = False, activation: str = "gelu", **traits: Any
) -> TransformerConfig:
    """Read the config. `scaled` and `activation` are the defaults for one that omits them."""
    setting = folder.setting
    width, vocab_size = setting("d_model", int), setting("vocab_size", int)
    shared = setting("share_encoder_decoder_embeddings", bool, True)

    def stack(side: str, vocab_size: int) -> StackConfig:
        heads = setting(f"{side}_attention_heads", int)
        return StackConfig(
            vocab_size=vocab_size,
            layers=setting(f"{side}_layers", int),
            heads=heads,
            head_width=width // heads,
            hidden_width=setting(f"{side}_ffn_dim", int),
        )

    return TransformerConfig(
        width=width,
        encoder=stack("encoder", vocab_size),
        decoder=stack("decoder", vocab_size if shared else setting("decoder_vocab_size", int)),
        max_positions=setting("max_position_embeddings", int, 1024),
        activation=setting("activation_function", str, activation),
        embedding_scale=width**0.5 if setting("scale_embedding", bool, scaled) else 1.0,
        shared_embeddings=shared,
        tied_output=setting("tie_word_embeddings", bool, True),
        **traits,
    )


def blueprint(folder: Folder, *, pre_norm: bool = False) -> Blueprint:
    config = read_config(folder, embedding_norm=True, pre_norm=pre_norm)

    def positions(tensors: Tensors, stack: str) -> Float[np.ndarray, "position width"]:
        shape = (2 + config.max_positions, config.width)  # The first two rows are never used.
        return tensors.get(f"{stack}.embed_positions.weight", shape)[2:]

    return Blueprint(config, RENAMES, positions, banned_tokens(folder))


def tokenizer(folder: Folder) -> Tokenizer:
    vocabulary = _vocabulary(folder)

    def framing(source: str | None, target: str | None) -> Framing:
        if source or target:
            raise JaxdebiasError(f"{folder.name} has no languages, so leave them out")
        return Framing(
            before=(vocabulary.specials["<s>"],),
            after=(vocabulary.specials["</s>"],),
            start=folder.generation("decoder_start_token_id", int, 2),
            forced=forced_tokens(folder),
            translates=False,
        )

    return Tokenizer(vocabulary, vocabulary, eos_tokens(folder, 2), framing)


def _vocabulary(folder: Folder) -> TokenizersVocabulary:
    if folder.has("tokenizer.json"):
        return TokenizersVocabulary.read(folder)
    pieces, merges = folder.file("vocab.json"), folder.file("merges.txt")
    with reading(pieces):
        bpe = tokenizers.ByteLevelBPETokenizer(str(pieces), str(merges))
    bpe.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    return TokenizersVocabulary(bpe.to_str())
