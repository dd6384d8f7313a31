"""T5, Flan-T5, mT5 and MADLAD-400."""

import functools
import re

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.errors import JaxdebiasError
from jaxdebias.hub import Folder
from jaxdebias.models.config import RelativePositions, StackConfig, TransformerConfig
from jaxdebias.text.languages import resolve_language
from jaxdebias.tokenization.tokenizer import (
    Framing,
    Tokenizer,
    banned_tokens,
    eos_tokens,
    forced_tokens,
)
from jaxdebias.tokenization.vocabulary import (
    SentencePieceVocabulary,
    TokenizersVocabulary,
    Vocabulary,
    pieces_of,
    read_sentencepiece,
)

_TAG = re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)*)>")
_MAX_POSITIONS = 2048
"""Relative positions set no limit of their own. This one bounds memory."""


def blueprint(folder: Folder) -> Blueprint:
    setting = folder.setting
    multilingual = setting("model_type", str) == "mt5"
    projection = setting("feed_forward_proj", str, "gated-gelu" if multilingual else "relu")
    gated, tied = projection.startswith("gated-"), setting("tie_word_embeddings", bool, True)
    scaled = not multilingual and setting("scale_decoder_outputs", bool, tied)
    width, layers = setting("d_model", int), setting("num_layers", int)

    def stack(layers: int) -> StackConfig:
        return StackConfig(
            vocab_size=setting("vocab_size", int),
            layers=layers,
            heads=setting("num_heads", int),
            head_width=setting("d_kv", int),
            hidden_width=setting("d_ff", int),
        )

    config = TransformerConfig(
        width=width,
        encoder=stack(layers),
        decoder=stack(setting("num_decoder_layers", int, layers)),
        max_positions=_MAX_POSITIONS,
        relative_positions=RelativePositions(
            buckets=setting("relative_attention_num_buckets", int, 32),
            max_distance=setting("relative_attention_max_distance", int, 128),
        ),
        activation="gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-"),
        gated=gated,
        biases=False,
        rms_norm=True,
        norm_epsilon=setting("layer_norm_epsilon", float, 1e-6),
        pre_norm=True,
        attention_scale=1.0,
        output_scale=width**-0.5 if scaled else 1.0,
        tied_output=tied,
    )
    renames = {
        r"\.layers\.": ".block.",
        r"relative_bias": "block.0.layer.0.SelfAttention.relative_attention_bias.weight",
        r"final_norm": "final_layer_norm",
        r"self_attention": "layer.0.SelfAttention",
        r"cross_attention": "layer.1.EncDecAttention",
        r"^(encoder.*)feed_forward": r"\1layer.1.DenseReluDense",
        r"feed_forward": "layer.2.DenseReluDense",
        r"\w+\.norm\.": "layer_norm.",
        r"\.(query|key|value|output)\.": lambda match: f".{match[1][0]}.",
        r"\.up\.": ".wi_0." if gated else ".wi.",
        r"\.gated\.": ".wi_1.",
        r"\.down\.": ".wo.",
    }
    banned = banned_tokens(folder)
    return Blueprint(config, renames, banned=banned, obeys_tie=False, fits_float16=False)


def tokenizer(folder: Folder) -> Tokenizer:
    vocabulary, eos = vocabulary_of(folder), eos_tokens(folder, 1)
    prefixes: dict[str, dict[str, str]] = {}
    for task, settings in folder.setting("task_specific_params", dict[str, dict], {}).items():
        match task.split("_"):
            case "translation", source, "to", target:
                prefixes.setdefault(source, {})[target] = settings.get("prefix", "")

    @functools.cache
    def tagged_languages() -> list[str]:
        """MADLAD-400 has no tasks. Its input begins with a tag for the target, such as `<2fr>`."""
        pieces = map(vocabulary.piece, range(folder.setting("vocab_size", int)))
        return [tag[1] for tag in map(_TAG.fullmatch, pieces) if tag]

    def framing(source: str | None, target: str | None) -> Framing:
        prefix = ""
        if (source or target) and not prefixes:
            if not tagged_languages():
                raise JaxdebiasError(
                    f"{folder.name} names no translation tasks. Leave out the languages, and "
                    "begin each line with the instruction that the model expects"
                )
            source = source and resolve_language(source, tagged_languages(), "source")
            target = resolve_language(target, tagged_languages(), "target")
            prefix = f"<2{target}>"
        elif source or target:
            only_source = next(iter(prefixes)) if len(prefixes) == 1 else None
            source = resolve_language(source or only_source, prefixes, "source")
            target = resolve_language(target, prefixes[source], "target")
            prefix = prefixes[source][target].strip()
        tag = vocabulary.specials.get(prefix)  # As text, a special token would be spelled out.
        return Framing(
            before=(tag,) if tag is not None else tuple(vocabulary.encode(prefix)),
            after=(vocabulary.specials["</s>"],),
            start=folder.generation("decoder_start_token_id", int, 0),
            forced=forced_tokens(folder),
            source_lang=source,
            target_lang=target,
            translates=target is not None,
        )

    return Tokenizer(vocabulary, vocabulary, eos, framing)


def vocabulary_of(folder: Folder) -> Vocabulary:
    if folder.has("tokenizer.json"):
        return TokenizersVocabulary.read(folder)
    processor = read_sentencepiece(folder.file("spiece.model"))
    return SentencePieceVocabulary(processor, {p: i for i, p in enumerate(pieces_of(processor))})
