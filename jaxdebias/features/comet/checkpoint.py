"""COMET and CometKiwi, from the folder that `unbabel-comet` saves."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
import yaml
from jaxtyping import Float

from jaxdebias.checkpoints.load import arithmetic_for
from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.checkpoints.torch_pickle import read_lightning
from jaxdebias.checkpoints.weights import fill
from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.features.bert import LoadedEncoder, build_encoder
from jaxdebias.features.comet.network import HEAD_ACTIVATIONS, Estimator, Pooling, SentenceEncoder
from jaxdebias.hub import Folder, locate, reading
from jaxdebias.models.config import NetworkConfig
from jaxdebias.tokenization.vocabulary import Vocabulary, fairseq_vocabulary

SETTINGS, _WEIGHTS = "hparams.yaml", "checkpoints/model.ckpt"
_VECTORS = {"regression_metric": 6, "referenceless_regression_metric": 4, "unified_metric": 1}
"""The kinds of model that are read, and how many vectors the estimator of each is given."""
_ENCODERS = ["XLM-RoBERTa"]
_DEFAULTS = {"layer": "mix", "pool": "avg", "layer_norm": True, "activations": "Tanh"}


class LoadedComet(NamedTuple):
    kind: str
    sentences: SentenceEncoder
    estimator: Estimator
    encoder: LoadedEncoder[Vocabulary]
    segments: tuple[str, ...]
    """Of `mt`, `src` and `ref`, those that it reads."""
    identity: Callable[[], str]


def load_comet(folder: Folder, dtype: str, device: jax.Device) -> LoadedComet:
    with reading(path := folder.file(SETTINGS)):
        stated = dict(yaml.safe_load(path.read_text("utf-8-sig")))
    kind = stated.get("class_identifier")
    _check_supported(folder, "class_identifier", kind, _VECTORS)
    if "encoder_model" in stated:  # The weights of an XL or XXL are many gigabytes to download.
        _check_supported(folder, "encoder_model", stated["encoder_model"], _ENCODERS)
    with reading(weights := folder.file(_WEIGHTS)):
        stored, trained_with = read_lightning(weights)
    # As in `unbabel-comet`, the checkpoint's own settings count, but for this one correction.
    settings: dict[str, Any] = _DEFAULTS | stated | trained_with
    if stated.get("layer_transformation") == "sparsemax_patch":
        settings["layer_transformation"] = "softmax"
    if is_unified := kind == "unified_metric":
        settings = {"layer_transformation": "sparsemax"} | settings
        settings |= {"layer": settings.get("sent_layer", "mix"), "pool": "cls"}
    _check_supported(folder, "encoder_model", settings.get("encoder_model"), _ENCODERS)

    loaders: dict[str, Any] = {
        name.removeprefix("encoder.model."): each.copy for name, each in stored.items()
    }
    tensors, base = Tensors(folder.name, loaders), _base_of(folder, settings)
    depth = base.setting("num_hidden_layers", int)
    encoder = build_encoder(base, tensors, fairseq_vocabulary(base, ()), depth, dtype, device)
    width = encoder.network.config.width
    usual = ("mt", "src") if kind == "referenceless_regression_metric" else ("mt", "src", "ref")

    def identity() -> str:
        with weights.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    return LoadedComet(
        str(kind),
        SentenceEncoder(encoder.network, _pooling(folder, settings, tensors, depth)),
        _estimator(folder, settings, tensors, width * _VECTORS[str(kind)], device),
        encoder,
        tuple(settings.get("input_segments", usual)) if is_unified else usual,
        folder.identity if folder.is_from_hub else cache(identity),
    )


def _base_of(folder: Folder, settings: dict[str, Any]) -> Folder:
    """The model whose config and tokenizer the encoder has. Its weights are never fetched."""
    try:
        return locate(str(settings.get("pretrained_model")), None)
    except JaxdebiasError as error:
        raise JaxdebiasError(
            f"{folder.name} needs the tokenizer of its pretrained_model: {error}"
        ) from error


def _pooling(folder: Folder, settings: dict[str, Any], tensors: Tensors, depth: int) -> Pooling:
    pool, layer = settings["pool"], settings["layer"]
    _check_supported(folder, "pool", pool, ["avg", "max", "cls", "default"])
    if pool == "default":
        pool, layer = "cls", depth
    if layer != "mix":
        check_count(f"{folder.name}: layer", layer, 0, depth)
        return Pooling((*[0.0] * layer, 1.0), False, pool)
    names = [*(f"scalar_parameters.{number}" for number in range(depth + 1)), "gamma"]
    *scores, gamma = (tensors.get(f"layerwise_attention.{name}", (1,)).item() for name in names)
    is_sparse = settings.get("layer_transformation") == "sparsemax"
    shares = (_sparsemax if is_sparse else _softmax)(np.array(scores))
    return Pooling(tuple((gamma * shares).tolist()), bool(settings["layer_norm"]), pool)


def _softmax(scores: Float[np.ndarray, " layer"]) -> Float[np.ndarray, " layer"]:
    weights = np.exp(scores - scores.max())
    return weights / weights.sum()


def _sparsemax(scores: Float[np.ndarray, " layer"]) -> Float[np.ndarray, " layer"]:
    """The nearest point of the simplex (Martins and Astudillo 2016).

    >>> _sparsemax(np.array([1.0, 0.5, -1.0])).tolist()
    [0.75, 0.25, 0.0]
    """
    thresholds = (np.sort(scores)[::-1].cumsum() - 1) / np.arange(1, len(scores) + 1)
    return np.maximum(scores - thresholds.max(), 0)


def _estimator(
    folder: Folder, settings: dict[str, Any], tensors: Tensors, inputs: int, device: jax.Device
) -> Estimator:
    """It costs little beside the encoder, and so is always in float32."""
    hidden, final = (
        str(settings.get(key) or "").lower() for key in ("activations", "final_activation")
    )
    for name in filter(None, (hidden, final)):
        _check_supported(folder, "activation", name, HEAD_ACTIVATIONS)
    arithmetic = arithmetic_for("float32", device)
    config = NetworkConfig(width=inputs, max_positions=1, activation="gelu", **arithmetic)
    sizes = [inputs, *settings.get("hidden_sizes", (3072, 1024)), 1]

    def stored(path: str, shape: tuple[int, ...]) -> np.ndarray:
        """In the checkpoint, an activation and a dropout follow each layer."""
        name = re.sub(r"layers\.(\d+)", lambda found: f"estimator.ff.{3 * int(found[1])}", path)
        return tensors.get(name, shape)

    outline = jax.eval_shape(lambda: Estimator(config, sizes, hidden, final or None))
    return fill(outline, stored, device)


def _check_supported(folder: Folder, key: str, value: Any, supported: Any) -> None:
    if not isinstance(value, str) or value not in supported:
        raise JaxdebiasError(
            f"{folder.name}: its {key} is {value!r}, and only {', '.join(supported)} can be read. "
            "Use a model such as Unbabel/wmt22-comet-da or Unbabel/wmt22-cometkiwi-da"
        )
