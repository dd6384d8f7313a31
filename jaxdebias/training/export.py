"""Write a model's files, which `transformers` and CTranslate2's converter read too."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import sentencepiece

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.families import bart
from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.checkpoints.weights import tensor_name
from jaxdebias.files.writing import open_output
from jaxdebias.tokenization.vocabulary import pieces_of
from jaxdebias.training.corpus import EOS
from jaxdebias.training.parameters import Weights
from jaxdebias.training.settings import Settings

_NEVER = -1e4
"""The pad token's bias: low enough to have no probability, and finite in float16."""
_TABLES = ("embed_tokens.weight", "shared.weight", "lm_head.weight")
"""The ends of the names under which an embedding or the output layer may be stored."""


def describe(
    vocabulary: bytes, settings: Settings, source_lang: str | None, target_lang: str | None
) -> dict[str, bytes]:
    """Every file of a new Marian model but its weights, with `config.json` last."""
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


def new_weights(weights: Weights) -> dict[str, bytes]:
    """The weights file of a new Marian model, with its pad token added."""
    tensors = {f"model.{tensor_name(name, bart.RENAMES)}": v for name, v in weights.items()}
    embedding, bias = tensors.pop("model.embedding"), tensors.pop("model.output_bias")
    tensors["model.shared.weight"] = np.pad(embedding, ((0, 1), (0, 0)))
    tensors["final_logits_bias"] = np.pad(bias, (0, 1), constant_values=_NEVER)[None]
    return _safetensors(tensors)


def tuned_weights(
    blueprint: Blueprint, tensors: Tensors, learned: dict[str, np.ndarray]
) -> dict[str, bytes]:
    """The weights file of a fine-tuned model: its original tensors, with the learned values."""
    old = {name: np.asarray(load(), np.float32) for name, load in tensors.by_name.items()}
    new = dict(old)
    for path, values in learned.items():
        if table := blueprint.tables.get(path):  # A tied table may be stored under several names.
            copies = (n for n in old if n.endswith(_TABLES) and np.array_equal(old[n], old[table]))
            new |= dict.fromkeys(copies, values)
        elif path.endswith(".positions"):
            name = path.replace(".positions", ".embed_positions.weight")
            new[name] = np.concatenate([old[name][: -len(values)], values])
        else:
            new[tensor_name(path, blueprint.renames)] = values
    if blueprint.config.relative_positions:  # T5's names have no prefix.
        return _safetensors(new)
    head = ("lm_head.weight", "final_logits_bias")
    return _safetensors({n if n in head else f"model.{n}": values for n, values in new.items()})


def _safetensors(tensors: Mapping[str, Any]) -> dict[str, bytes]:
    arrays = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    return {"model.safetensors": safetensors.numpy.save(arrays, metadata={"format": "pt"})}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files in the order given, each whole or not at all."""
    for name, content in files.items():
        with open_output(folder / name) as file:
            file.write(content)
