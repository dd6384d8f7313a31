"""The decoder-only families: Llama, Mistral, Qwen2, Qwen3, Gemma 2, Gemma 3 and Hunyuan."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import jax
import numpy as np

from jaxdebias.checkpoints.blueprint import Blueprint
from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.checkpoints.weights import fill
from jaxdebias.errors import JaxdebiasError, unknown_name
from jaxdebias.hub import Folder
from jaxdebias.models.config import StackConfig
from jaxdebias.models.decoder_only import DecoderOnly
from jaxdebias.models.language_model import LanguageModel, LanguageModelConfig, Reach
from jaxdebias.models.positions import Rotary
from jaxdebias.tokenization.prompts import tokenizer as tokenizer
from jaxdebias.tokenization.tokenizer import banned_tokens

_GEMMA = {
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "hidden_activation": "gelu_pytorch_tanh",
    "tie_word_embeddings": True,
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
    "max_position_embeddings": 8192,
}
_GEMMA_3 = _GEMMA | {"vocab_size": 262_208, "sliding_window_pattern": 6, "rope_theta": 1e6}
_QWEN = {"sliding_window": 4096, "max_window_layers": 28}
_HUNYUAN = "hunyuan_v1_dense"
DEFAULTS: dict[str, dict[str, Any]] = {
    "llama": {},
    "mistral": {"sliding_window": 4096, "num_key_value_heads": 8},
    "qwen2": _QWEN,
    "qwen3": _QWEN | {"head_dim": 128},
    "gemma2": _GEMMA
    | {"sliding_window_pattern": 2, "attn_logit_softcapping": 50, "final_logit_softcapping": 30},
    "gemma3_text": _GEMMA_3,
    "gemma3": _GEMMA_3,
    _HUNYUAN: {"rms_norm_eps": 1e-5},
}
"""For each `model_type`, the values of keys that its config may leave out."""
_MOST_POSITIONS = 16_384
"""Rotary positions need no table. This limit bounds memory."""
_RENAMES = {
    r"^decoder\.": "",
    r"^final_norm": "norm",
    r"^head_norms\.(\d+)\.(query|key)": r"layers.\1.self_attn.\2_layernorm",
    r"self_attention\.norm_after": "post_attention_layernorm",
    r"self_attention\.norm": "input_layernorm",
    r"feed_forward\.norm_after": "post_feedforward_layernorm",
    r"self_attention\.(query|key)_norm": lambda match: f"self_attn.{match[1][0]}_norm",
    r"self_attention\.(query|key|value|output)": lambda match: f"self_attn.{match[1][0]}_proj",
    r"feed_forward\.up": "mlp.gate_proj",
    r"feed_forward\.gated": "mlp.up_proj",
    r"feed_forward\.down": "mlp.down_proj",
}


@dataclasses.dataclass(frozen=True)
class _DecoderBlueprint(Blueprint):
    biased: tuple[str, ...] = ()
    """The products that have a bias in the checkpoint. The others get zeros."""

    def build(self, tensors: Tensors, arithmetic: dict[str, Any], device: jax.Device) -> Any:
        resolved = self.resolve(tensors)
        config = dataclasses.replace(resolved.config, **arithmetic)
        outline = jax.eval_shape(lambda: LanguageModel(config))
        return DecoderOnly(fill(outline, partial(resolved.stored, tensors), device))

    def resolve(self, tensors: Tensors) -> Self:
        """Like `transformers`, trust a stored output layer over a config that claims a tie."""
        self.check_config(tensors, decoder=self.config.decoder)
        embedding, output, tied = "embed_tokens.weight", "lm_head.weight", self.config.tied_output
        if tied:
            embedding = tensors.first_name(embedding, output)
            tied = tensors.same(embedding, tensors.first_name(output, embedding))
        config = dataclasses.replace(self.config, tied_output=tied)
        tables = {"embedding": embedding, "output": output}
        return dataclasses.replace(self, config=config, tables=tables)

    def stored(self, tensors: Tensors, path: str, shape: tuple[int, ...]) -> np.ndarray:
        if path.endswith(".bias") and path.split(".")[-2] not in self.biased:
            return np.zeros(shape, np.float32)
        tensor = super().stored(tensors, path, shape)
        if self.config.norm_after and "norm" in path:  # Gemma stores each norm's scale minus 1.
            return 1 + tensor.astype(np.float32)
        return tensor

    def sampled_layer(self) -> tuple[str, int]:
        return f"layers.{self.config.decoder.layers - 1}", self.config.decoder.hidden_width


def blueprint(folder: Folder) -> Blueprint:
    family = folder.setting("model_type", str)
    is_gemma, setting = family.startswith("gemma"), folder.text_settings(DEFAULTS[family])
    if folder.setting("quantization_config", dict, None):
        raise JaxdebiasError(
            f"{folder.name} is quantised by another tool. Load the original, with dtype='int8'"
        )
    width, heads = setting("hidden_size", int), setting("num_attention_heads", int)
    stack = StackConfig(
        vocab_size=setting("vocab_size", int),
        layers=setting("num_hidden_layers", int),
        heads=heads,
        shared_heads=setting("num_key_value_heads", int, heads),
        head_width=setting("head_dim", int, width // heads),
        hidden_width=setting("intermediate_size", int),
    )
    activation = setting("hidden_activation" if is_gemma else "hidden_act", str, "silu")
    biased: tuple[str, ...] = ("query", "key", "value") if family == "qwen2" else ()
    if setting("attention_bias", bool, False):
        biased = ("query", "key", "value", "output")
    if setting("mlp_bias", bool, False):
        biased += ("up", "gated", "down")
    scale = setting("query_pre_attn_scalar", float, stack.head_width) ** -0.5
    cap, banned = setting("attn_logit_softcapping", float, None), banned_tokens(folder)
    config = LanguageModelConfig(
        width=width,
        decoder=stack,
        reaches=_reaches(folder.name, family, setting, stack),
        max_positions=min(setting("max_position_embeddings", int, 2048), _MOST_POSITIONS),
        activation="gelu_new" if activation == "gelu_pytorch_tanh" else activation,
        gated=True,
        biases=bool(biased),
        rms_norm=True,
        norm_epsilon=setting("rms_norm_eps", float, 1e-6),
        pre_norm=True,
        norm_after=is_gemma,
        head_norm=family.startswith(("qwen3", "gemma3")),
        norm_after_rotary=family == _HUNYUAN,
        attention_scale=1.0 if family == _HUNYUAN else scale,
        attention_cap=cap if family == "gemma2" else None,
        logit_cap=setting("final_logit_softcapping", float, None),
        embedding_scale=width**0.5 if is_gemma else 1.0,
        tied_output=setting("tie_word_embeddings", bool, False),
        output_bias=bool(banned),
    )
    norm = "pre_feedforward_layernorm" if is_gemma else "post_attention_layernorm"
    renames = _RENAMES | {r"feed_forward\.norm": norm}
    return _DecoderBlueprint(config, renames, banned=banned, fits_float16=False, biased=biased)


def _reaches(
    name: str, family: str, setting: Callable[..., Any], stack: StackConfig
) -> tuple[Reach, ...]:
    """Each layer's rotary positions and sliding window."""
    layers = stack.layers
    window = None if family in ("llama", _HUNYUAN) else setting("sliding_window", int, None)
    if family.startswith("qwen"):
        window = window if setting("use_sliding_window", bool, False) else None
        slides = [layer >= setting("max_window_layers", int) for layer in range(layers)]
    else:
        period = setting("sliding_window_pattern", int, layers + 1)
        slides = [(layer + 1) % period > 0 for layer in range(layers)]
    if kinds := setting("layer_types", list[str], None):
        slides = [kind == "sliding_attention" for kind in kinds]

    def rotary(is_local: bool) -> Rotary:
        given, older = setting("rope_parameters", dict, {}), setting("rope_scaling", dict, {})
        older = {"rope_theta": setting("rope_theta", float, 1e4)} | older
        if family.startswith("gemma3"):
            given = given.get("sliding_attention" if is_local else "full_attention") or {}
            local = {"rope_theta": setting("rope_local_base_freq", float, 1e4)}
            older = local if is_local else older
        return _rotary(name, older | given, stack.head_width)

    return tuple(Reach(rotary(slide), window if slide else None) for slide in slides)


def _rotary(name: str, keys: dict[str, Any], depth: int) -> Rotary:
    kind, base = keys.get("rope_type") or keys.get("type") or "default", float(keys["rope_theta"])
    try:
        match kind:
            case "dynamic" if keys.get("alpha"):  # Hunyuan's has a larger base at every length.
                return Rotary(base * keys["alpha"] ** (depth / (depth - 2)))
            case "default" | "dynamic":  # They differ only beyond the trained positions.
                return Rotary(base)
            case "linear":
                return Rotary(base, keys["factor"])
            case "llama3":
                trained = keys["original_max_position_embeddings"]
                bounds = trained / keys["high_freq_factor"], trained / keys["low_freq_factor"]
                return Rotary(base, keys["factor"], bounds)
    except KeyError as error:
        raise JaxdebiasError(f"{name}: its {kind} rope scaling does not set {error}") from None
    raise unknown_name(f"rope scaling in {name}:", kind, ["default", "dynamic", "linear", "llama3"])
