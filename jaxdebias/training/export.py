"""Write a model in the Marian layout, which `transformers` and CTranslate2's converter read too."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import sentencepiece

from jaxdebias.checkpoints.families import bart
from jaxdebias.checkpoints.weights import tensor_name
from jaxdebias.files.writing import open_output
from jaxdebias.tokenization.vocabulary import pieces_of
from jaxdebias.training.corpus import EOS
from jaxdebias.training.parameters import Weights
from jaxdebias.training.settings import Settings

_NEVER = -1e4
"""The pad token's bias: far enough down to have no probability, and finite in float16."""


def describe(
    vocabulary: bytes, settings: Settings, source_lang: str | None, target_lang: str | None
) -> dict[str, bytes]:
    """Every file of the model but its weights, with `config.json` last."""
    pieces = [*pieces_of(sentencepiece.SentencePieceProcessor(model_proto=vocabulary)), "<pad>"]
    pad, positions = len(pieces) - 1, max(512, settings.max_length)
    special = {"decoder_start_token_id": pad, "eos_token_id": EOS, "pad_token_id": pad}
    stack = {"attention_heads": settings.heads, "ffn_dim": settings.hidden_width}
    documents: dict[str, Any] = {
        "vocab.json": {piece: token for token, piece in enumerate(pieces)},
        "tokenizer_config.json": {
            "tokenizer_class": "MarianTokenizer",
            "source_lang": source_lang,
            "target_lang": target_lang,
            "model_max_length": positions,
        },
        "generation_config.json": {**special, "bad_words_ids": [[pad]], "max_length": positions},
        "config.json": {
            "model_type": "marian",
            "architectures": ["MarianMTModel"],
            "vocab_size": len(pieces),
            "d_model": settings.width,
            "encoder_layers": settings.encoder_layers,
            "decoder_layers": settings.decoder_layers,
            **{f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in stack.items()},
            "max_position_embeddings": positions,
            "activation_function": "relu",
            "scale_embedding": True,
            "dropout": settings.dropout,
            "forced_eos_token_id": None,
            **special,
        },
    }
    texts = {name: json.dumps(document, indent=1).encode() for name, document in documents.items()}
    return {"source.spm": vocabulary, "target.spm": vocabulary, **texts}


def weight_file(weights: Weights) -> dict[str, bytes]:
    tensors = {f"model.{tensor_name(name, bart.RENAMES)}": v for name, v in weights.items()}
    embedding, bias = tensors.pop("model.embedding"), tensors.pop("model.output_bias")
    tensors["model.shared.weight"] = np.pad(embedding, ((0, 1), (0, 0)))
    tensors["final_logits_bias"] = np.pad(bias, (0, 1), constant_values=_NEVER)[None]
    arrays = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    return {"model.safetensors": safetensors.numpy.save(arrays, metadata={"format": "pt"})}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files in the order given, each whole or not at all."""
    for name, content in files.items():
        with open_output(folder / name) as file:
            file.write(content)
