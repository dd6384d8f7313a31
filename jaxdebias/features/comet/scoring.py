"""COMET's scores. Some models read each text alone, and others read a line's texts together."""

from collections.abc import Sequence
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.features.batching import Batched, Row
from jaxdebias.features.bert import end_tokens
from jaxdebias.features.comet.checkpoint import Checkpoint, identity_of
from jaxdebias.features.comet.network import Estimator, SentenceEncoder
from jaxdebias.hub import Folder
from jaxdebias.runtime.compilation import program
from jaxdebias.tokenization.vocabulary import fairseq_vocabulary

_EXAMPLES = 64
"""The estimator's batch size."""


class Comet:
    worst, best = 0.0, 1.0

    def __init__(self, folder: Folder, dtype: str, devices: Sequence[jax.Device]) -> None:
        checkpoint, self._device = Checkpoint(folder), devices[0]
        self._vocabulary = fairseq_vocabulary(checkpoint.base, ())
        self._ends = end_tokens(self._vocabulary, checkpoint.base)
        network = checkpoint.sentence_encoder(dtype, self._device)
        self._positions = network.encoder.config.max_positions
        self._vectors = Batched(network, devices, self._positions)
        self._estimator = checkpoint.estimator(self._device)
        self._segments, self._is_unified = checkpoint.segments, checkpoint.kind == "unified_metric"
        self.identity = cache(lambda: identity_of(folder))
        self.takes_reference = "ref" in self._segments
        reads_source_instead = self._is_unified and "src" in self._segments
        self.needs_reference = self.takes_reference and not reads_source_instead

    def __call__(
        self, sources: Sequence[str], hypotheses: Sequence[str], references: Sequence[str] | None
    ) -> Float[np.ndarray, " example"]:
        given = {"mt": hypotheses, "src": sources, "ref": references}
        columns = [texts for name, texts in given.items() if texts and name in self._segments]
        distinct = list({text for texts in columns for text in texts})
        encoded = self._vocabulary.encode_exactly(distinct)
        tokens = dict(zip(distinct, (row[: self._positions - 4] for row in encoded), strict=True))

        def rows(*texts: Sequence[str]) -> list[Row]:
            return [self._joined([tokens[t] for t in each]) for each in zip(*texts, strict=True)]

        if not self._is_unified:
            return self._estimates([rows(texts) for texts in columns])
        # With both a source and a reference, it takes the mean over three ways of reading them.
        ways = [columns] if len(columns) < 3 else [columns[:2], columns[::2], columns]
        return np.mean([self._estimates([rows(*way)]) for way in ways], axis=0)

    def _joined(self, texts: Sequence[list[int]]) -> Row:
        """Join texts with two end tokens between them, and truncate as `unbabel-comet` does."""
        first, last = self._ends
        body = [token for text in texts for token in (last, last, *text)][2:]
        return (first, *body, last)[: self._positions]

    def _estimates(self, columns: Sequence[Sequence[Row]]) -> Float[np.ndarray, " example"]:
        """Each distinct row is encoded once, however many examples hold it."""
        vectors = self._vectors(_encode, (row for column in columns for row in column))
        count, scores = len(columns[0]), []
        for at in range(0, count, _EXAMPLES):
            places = np.minimum(np.arange(at, at + _EXAMPLES), count - 1)
            arrays = [np.stack([vectors[column[place]] for place in places]) for column in columns]
            scores.append(_estimate(self._estimator, jax.device_put(arrays, self._device)))
        return np.concatenate(jax.device_get(scores))[:count]


@program()
def _encode(
    network: SentenceEncoder, tokens: Int[Array, "text token"], mask: Bool[Array, "text token"]
) -> Float[Array, "text width"]:
    return network(tokens, mask)


@program()
def _estimate(
    estimator: Estimator, vectors: Sequence[Float[Array, "example width"]]
) -> Float[Array, " example"]:
    """The vectors are the hypothesis's, the source's and the reference's, as far as given."""
    ours, *others = vectors
    compared = [each for other in others[::-1] for each in (ours * other, jnp.abs(ours - other))]
    return estimator(jnp.concatenate([ours, *others[-1:], *compared], axis=1))
