"""Read COMET and CometKiwi from the folder that `unbabel-comet` saves."""

import hashlib
import re
from collections.abc import Collection
from typing import Any

import jax
import numpy as np
import yaml
from jaxtyping import Float

from jaxdebias.checkpoints.load import arithmetic_for
from jaxdebias.checkpoints.tensors import Tensors
from jaxdebias.checkpoints.torch_pickle import read_lightning
from jaxdebias.checkpoints.weights import fill
from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.features.bert import load_encoder
from jaxdebias.features.comet.network import HEAD_ACTIVATIONS, Estimator, Pooling, SentenceEncoder
from jaxdebias.hub import Folder, locate, reading
from jaxdebias.models.config import NetworkConfig

SETTINGS, _WEIGHTS = "hparams.yaml", "checkpoints/model.ckpt"
_VECTORS = {"regression_metric": 6, "referenceless_regression_metric": 4, "unified_metric": 1}
"""The supported kinds of model, each with the number of vectors in its estimator's input."""
_ENCODERS = ["XLM-RoBERTa"]
_DEFAULTS = {"layer": "mix", "pool": "avg", "layer_norm": True, "activations": "Tanh"}


class Checkpoint:
    """Its `base` is the model whose config and tokenizer the encoder has, but not the weights."""

    def __init__(self, folder: Folder) -> None:
        self._name = folder.name
        with reading(path := folder.file(SETTINGS)):
            stated = dict(yaml.safe_load(path.read_text("utf-8-sig")))
        self.kind = self._supported("class_identifier", stated.get("class_identifier"), _VECTORS)
        if "encoder_model" in stated:  # The weights of an XL or XXL are many gigabytes to download.
            self._supported("encoder_model", stated["encoder_model"], _ENCODERS)
        with reading(path := folder.file(_WEIGHTS)):
            stored, trained_with = read_lightning(path)
        loaders: dict[str, Any] = {
            name.removeprefix("encoder.model."): each.copy for name, each in stored.items()
        }
        self._tensors = Tensors(folder.name, loaders)

        # As in `unbabel-comet`, the checkpoint's own settings count, but for this one correction.
        settings: dict[str, Any] = _DEFAULTS | stated | trained_with
        if stated.get("layer_transformation") == "sparsemax_patch":
            settings["layer_transformation"] = "softmax"
        self.segments = ["mt", "src"] if "referenceless" in self.kind else ["mt", "src", "ref"]
        if self.kind == "unified_metric":
            settings.setdefault("layer_transformation", "sparsemax")
            settings |= {"layer": settings.get("sent_layer", "mix"), "pool": "cls"}
            self.segments = settings.get("input_segments", self.segments)
        self._settings = settings
        self._supported("encoder_model", settings.get("encoder_model"), _ENCODERS)
        try:
            self.base = locate(str(settings.get("pretrained_model")), None)
        except JaxdebiasError as error:
            cause = f"{folder.name} needs the tokenizer of its pretrained_model: {error}"
            raise JaxdebiasError(cause) from error

    def sentence_encoder(self, dtype: str, device: jax.Device) -> SentenceEncoder:
        depth = self.base.setting("num_hidden_layers", int)
        encoder = load_encoder(self.base, depth, dtype, device, self._tensors)
        return SentenceEncoder(encoder, self._pooling(depth))

    def estimator(self, device: jax.Device) -> Estimator:
        """The estimator is always in float32, since it costs little beside the encoder."""
        keys = "activations", "final_activation"
        hidden, final = (str(self._settings.get(key) or "").lower() for key in keys)
        for name in filter(None, (hidden, final)):
            self._supported("activation", name, HEAD_ACTIVATIONS)
        inputs = self.base.setting("hidden_size", int) * _VECTORS[self.kind]
        arithmetic = arithmetic_for("float32", device)
        config = NetworkConfig(width=inputs, max_positions=1, activation="gelu", **arithmetic)
        sizes = [inputs, *self._settings.get("hidden_sizes", (3072, 1024)), 1]

        def stored(path: str, shape: tuple[int, ...]) -> np.ndarray:
            """In the checkpoint, an activation and a dropout follow each layer."""
            name = re.sub(r"layers\.(\d+)", lambda found: f"estimator.ff.{3 * int(found[1])}", path)
            return self._tensors.get(name, shape)

        return fill(jax.eval_shape(lambda: Estimator(config, sizes, hidden, final)), stored, device)

    def _pooling(self, depth: int) -> Pooling:
        settings, tensors = self._settings, self._tensors
        pool, layer = settings["pool"], settings["layer"]
        if self._supported("pool", pool, ["avg", "max", "cls", "default"]) == "default":
            pool, layer = "cls", depth
        if layer != "mix":
            check_count(f"{self._name}: layer", layer, 0, depth)
            return Pooling((*[0.0] * layer, 1.0), False, pool)
        names = [*(f"scalar_parameters.{number}" for number in range(depth + 1)), "gamma"]
        *scores, gamma = (tensors.get(f"layerwise_attention.{name}", (1,)).item() for name in names)
        if settings.get("layer_transformation") == "sparsemax":
            shares = _sparsemax(np.array(scores))
        else:
            shares = np.exp(scores - np.logaddexp.reduce(scores))  # The softmax.
        return Pooling(tuple((gamma * shares).tolist()), bool(settings["layer_norm"]), pool)

    def _supported(self, key: str, value: Any, supported: Collection[str]) -> str:
        if isinstance(value, str) and value in supported:
            return value
        raise JaxdebiasError(
            f"{self._name}: its {key} is {value!r}, and only {', '.join(supported)} can be read. "
            "Use a model such as Unbabel/wmt22-comet-da or Unbabel/wmt22-cometkiwi-da"
        )


def identity_of(folder: Folder) -> str:
    if folder.is_from_hub:
        return folder.identity()
    with folder.file(_WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _sparsemax(scores: Float[np.ndarray, " layer"]) -> Float[np.ndarray, " layer"]:
    """The nearest point of the simplex (Martins and Astudillo 2016).

    >>> _sparsemax(np.array([1.0, 0.5, -1.0])).tolist()
    [0.75, 0.25, 0.0]
    """
    thresholds = (np.sort(scores)[::-1].cumsum() - 1) / np.arange(1, len(scores) + 1)
    return np.maximum(scores - thresholds.max(), 0)
