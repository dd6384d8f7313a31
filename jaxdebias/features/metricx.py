"""MetricX-24 (Juraska et al. 2024): an mT5 whose score is one logit of its first decoder step."""

import re
from collections.abc import Sequence
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.checkpoints.families import t5
from jaxdebias.checkpoints.load import arithmetic_for
from jaxdebias.checkpoints.tensors import read_tensors
from jaxdebias.errors import JaxdebiasError
from jaxdebias.features.batching import Batched
from jaxdebias.hub import Folder, locate
from jaxdebias.models.products import rows_of
from jaxdebias.models.transformer import Transformer
from jaxdebias.runtime.compilation import program

_SCORE_TOKEN = 250_089
"""The id of `<extra_id_10>`, whose logit is the score."""
_POSITIONS = 1536
"""Its longest input in training. That counts an EOS, which is then removed."""
_TOKENIZER = "google/mt5-xl"
"""The published checkpoints hold no tokenizer. All sizes of mT5 have the same."""


class MetricX:
    worst, best = 25.0, 0.0
    takes_reference, needs_reference = True, False

    def __init__(self, folder: Folder, dtype: str, devices: Sequence[jax.Device]) -> None:
        _check_is_metricx(folder)
        has_own = folder.has("spiece.model") or folder.has("tokenizer.json")
        self._vocabulary = t5.vocabulary_of(folder if has_own else locate(_TOKENIZER, None))
        arithmetic = arithmetic_for(dtype, devices[0])
        network = t5.blueprint(folder).build(read_tensors(folder), arithmetic, devices[0]).network
        self._logits = Batched(network, devices, _POSITIONS)
        is_tied = folder.setting("tie_word_embeddings", bool, False)
        self._scale = network.config.width**-0.5 if is_tied else 1.0
        self.identity = cache(folder.identity)

    def __call__(
        self, sources: Sequence[str], hypotheses: Sequence[str], references: Sequence[str] | None
    ) -> Float[np.ndarray, " example"]:
        texts = [f"source: {s} candidate: {h}" for s, h in zip(sources, hypotheses, strict=True)]
        if references is not None:
            texts = [f"{text} reference: {r}" for text, r in zip(texts, references, strict=True)]
        rows = [tuple(row[: _POSITIONS - 1]) for row in self._vocabulary.encode_exactly(texts)]
        logits = self._logits(_score_logit, rows)
        scores = self._scale * np.array([logits[row] for row in rows])
        # Clipping must not make an overflow look like a score.
        return np.where(np.isfinite(scores), scores.clip(self.best, self.worst), np.nan)


def _check_is_metricx(folder: Folder) -> None:
    names = " ".join([*folder.known_as(), *folder.setting("architectures", list[str], [])]).lower()
    if re.search(r"metricx-?2[35]", names):
        raise JaxdebiasError(
            f"{folder.name} reads its input in another form than MetricX-24, which is the one "
            "supported. Use a model such as google/metricx-24-hybrid-large-v2p6"
        )
    is_mt5 = folder.setting("model_type", str, "") == "mt5"
    is_scorer = re.search("metricx|mt5forregression", names)
    if not (is_mt5 and is_scorer and folder.setting("vocab_size", int) > _SCORE_TOKEN):
        raise JaxdebiasError(
            f"{folder.name} is no neural metric that can be read. Give a COMET model, whose folder "
            "holds hparams.yaml, or a MetricX-24, whose architecture is MT5ForRegression"
        )


@program()
def _score_logit(
    network: Transformer, tokens: Int[Array, "text token"], mask: Bool[Array, "text token"]
) -> Float[Array, " text"]:
    start = jnp.zeros((len(tokens), 1), jnp.int32)
    mixers = [network.decoder.over_sequence(start == 0)] * network.config.decoder.layers
    hidden, _ = network.decode(network.encode(tokens, mask), start, start, mixers)
    row = rows_of(network.output_layer[0], start + _SCORE_TOKEN).astype(jnp.float32)
    return (hidden * row).sum(axis=(1, 2))
