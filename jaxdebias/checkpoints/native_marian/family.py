"""The blueprint and the tokenizer of a model in Marian's own files."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import yaml

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.families import marian
from jaxdebias.checkpoints.native_marian.folder import MarianFolder
from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.checkpoints.weights import tensor_name
from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import reading, unzipped
from jaxdebias.models.config import StackConfig, TransformerConfig
from jaxdebias.models.positions import sinusoids
from jaxdebias.tokenization.lexical_shortlist import LexicalShortlist
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.tokenization.vocabulary import (
    PlainSentencePiece,
    SentencePieceVocabulary,
    Vocabulary,
    read_sentencepiece,
)

_POSITIONS = 1024
"""Marian has no limit of its own."""
_ACTIVATIONS = {"relu": "relu", "swish": "swish", "gelu": "quick_gelu"}
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "type": ("transformer",),
    "transformer-decoder-autoreg": ("self-attention", "rnn"),
    "transformer-ffn-activation": ("swish", "relu", "gelu"),
    "transformer-ffn-depth": (2,),
    "transformer-decoder-ffn-depth": (0, 2),
    "transformer-no-projection": (False,),
    "transformer-rnn-projection": (False,),
    "transformer-pool": (False,),
    "transformer-tied-layers": ([],),
    "transformer-train-position-embeddings": (False,),
    "layer-normalization": (False,),
    "lemma-dim-emb": (0,),
    "factors-dim-emb": (0,),
    "right-left": (False,),
    "ulr": (False,),
}
"""The supported values of each setting. The first is Marian's default."""
_OPERATIONS = {
    "transformer-preprocess": "",
    "transformer-postprocess": "dan",
    "transformer-postprocess-top": "",
}
"""Marian's default operations around a sublayer: d is dropout, a the residual sum, n the norm."""
_POST_NORM, _PRE_NORM = ["", "an", ""], ["n", "a", "n"]
_PARTS = {"query": "q", "key": "k", "value": "v", "output": "o", "up": "1", "down": "2"}
_PARTS |= {"forget": "f", "candidate": ""}
"""What follows `W` or `b` in Marian's name for each of our products."""


class MarianBlueprint(Blueprint):
    def resolve(self, tensors: Tensors) -> Self:
        return self  # Marian saves its settings with the weights, so the two agree.

    def stored(self, tensors: Tensors, path: str, shape: tuple[int, ...]) -> np.ndarray:
        if path.endswith(".positions"):
            return sinusoids(range(shape[0]), shape[1], denominator=shape[1] / 2 - 1)
        name = tensor_name(path, self.renames)
        if len(shape) == 1:
            return tensors.get(name, (1, *shape))[0]
        return tensors.get(name, shape) if _is_table(name) else tensors.get(name, shape[::-1]).T

    def as_stored(self, path: str, value: np.ndarray) -> tuple[str, np.ndarray]:
        """The reverse of `stored`: Marian's name and array for one of our parameters."""
        name = tensor_name(path, self.renames)
        return name, value[None] if value.ndim == 1 else value if _is_table(name) else value.T

    def sampled_layer(self) -> tuple[str, int]:
        return "encoder.layers.0", self.config.encoder.hidden_width


def _is_table(name: str) -> bool:
    """Whether this matrix has a row for each token. Marian stores all others as `(in, out)`."""
    return name.endswith(("Wemb", "_Wt"))


def blueprint(folder: MarianFolder) -> MarianBlueprint:
    _check_supported(folder)
    with reading(folder.model):
        config = _config_of(folder.settings)
    before = "_pre" if config.pre_norm else ""
    legacy = "decoder_ff_logit_out_W" in folder.tensors.by_name
    renames: dict[str, Any] = {
        r"^embedding$": "Wemb" if config.shared_embeddings else "encoder_Wemb",
        r"^target_embedding$": "decoder_Wemb",
        r"^output$": "decoder_ff_logit_out_W" if legacy else "decoder_ff_logit_out_Wt",
        r"^output_bias$": "decoder_ff_logit_out_b",
        r"\.layers\.(\d+)": lambda match: f"_l{int(match[1]) + 1}",
        r"norm\.weight": "norm.scale",
        r"\.embedding_norm\.(\w+)": r"_emb_ln_\1_pre",
        r"\.final_norm\.": "_top_ln_",
        r"_attention\.norm\.(\w+)": rf"_attention_Wo_ln_\1{before}",
        r"\.feed_forward\.norm\.(\w+)": rf"_ffn_ffn_ln_\1{before}",
        r"\.recurrence\.norm\.(\w+)": r"_rnn_ln_\1_pre" if before else r"_rnn_ffn_ln_\1",
        r"\.self_attention": "_self",
        r"\.cross_attention": "_context",
        r"\.feed_forward": "_ffn",
        r"\.recurrence": "_rnn",
        r"\.(\w+)\.(weight|bias)$": lambda m: f"_{'W' if m[2] == 'weight' else 'b'}{_PARTS[m[1]]}",
    }
    return MarianBlueprint(config, renames)


def _operations(settings: Mapping[str, Any]) -> list[str]:
    """The operations around a sublayer, without dropout, which only training applies."""
    return [(settings.get(key, usual) or "").replace("d", "") for key, usual in _OPERATIONS.items()]


def _check_supported(folder: MarianFolder) -> None:
    settings, supported = folder.settings, dict(_SUPPORTED)
    supported["transformer-postprocess-emb"] = ("d", "", "n", "nd", "dn")
    if settings.get("transformer-decoder-autoreg") == "rnn":
        supported["dec-cell"] = ("ssru",)
    lacking = [key for key, known in supported.items() if settings.get(key, known[0]) not in known]
    if _operations(settings) not in (_POST_NORM, _PRE_NORM):
        lacking += _OPERATIONS
    if lacking:
        listed = ", ".join(f"{key}: {settings.get(key, '')!r}" for key in lacking)
        raise JaxdebiasError(f"{folder.model} has settings that jaxdebias cannot run: {listed}")


def _config_of(settings: Mapping[str, Any]) -> TransformerConfig:
    width, heads = settings["dim-emb"], settings["transformer-heads"]
    hidden, (sources, targets) = settings["transformer-dim-ffn"], settings["dim-vocabs"]
    stack = partial(StackConfig, heads=heads, head_width=width // heads)
    all_tied = settings.get("tied-embeddings-all", False)
    return TransformerConfig(
        width=width,
        max_positions=_POSITIONS,
        encoder=stack(vocab_size=sources, layers=settings["enc-depth"], hidden_width=hidden),
        decoder=stack(
            vocab_size=targets,
            layers=settings["dec-depth"],
            hidden_width=settings.get("transformer-decoder-dim-ffn") or hidden,
            recurrent=settings.get("transformer-decoder-autoreg") == "rnn",
        ),
        activation=_ACTIVATIONS[settings.get("transformer-ffn-activation", "swish")],
        norm_epsilon=1e-6,
        pre_norm=_operations(settings) == _PRE_NORM,
        embedding_norm="n" in settings.get("transformer-postprocess-emb", ""),
        embedding_scale=width**0.5,
        shared_embeddings=all_tied or settings.get("tied-embeddings-src", False),
        tied_output=all_tied or settings.get("tied-embeddings", False),
        output_bias=not settings.get("output-omit-bias", False),
        starts_from_zero=True,
    )


def tokenizer(folder: MarianFolder) -> Tokenizer:
    files = list(zip(folder.pieces, folder.tables or (None, None), strict=True))
    sources, targets = folder.settings["dim-vocabs"]
    source = _vocabulary(*files[0], sources)
    target = source if files[0] == files[1] else _vocabulary(*files[1], targets)
    eos = target.specials["</s>"]
    path, is_shared = folder.shortlist, source is target
    shortlist = LexicalShortlist(path, sources, targets, is_shared) if path else None
    framing = marian.framing_of(source, eos, *folder.languages)
    return Tokenizer(source, target, (eos,), framing, shortlist=shortlist)


def _vocabulary(pieces: Path, table: Path | None, size: int) -> Vocabulary:
    processor = read_sentencepiece(pieces)
    vocabulary: Vocabulary
    if table is None:
        vocabulary, own_size = PlainSentencePiece(processor), processor.get_piece_size()
    else:
        with reading(table):  # As plain strings, or the pieces `no` and `1` would not be text.
            loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
            ids = {piece: int(n) for piece, n in yaml.load(unzipped(table), loader).items()}
            vocabulary = SentencePieceVocabulary(processor, ids, marian.tags_among(ids))
        own_size = max(ids.values()) + 1
    if own_size != size or "</s>" not in vocabulary.specials:
        raise JaxdebiasError(
            f"{table or pieces} is not this model's vocabulary: it has {own_size:,} pieces, and "
            f"the model has {size:,}, with </s> among them"
        )
    return vocabulary
