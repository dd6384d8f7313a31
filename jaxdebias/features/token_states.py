"""A multilingual encoder's state for each token of a text. The match and the review read them."""

import os
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError
from jaxdebias.features.batching import Batched, Row
from jaxdebias.features.bert import TextEncoder, end_tokens, load_encoder
from jaxdebias.hub import locate
from jaxdebias.runtime.compilation import program
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.text.sentences import sentence_spans
from jaxdebias.tokenization.vocabulary import TokenizersVocabulary


class Embedded(NamedTuple):
    states: Float[np.ndarray, "token width"]
    """Each has length 1, so the product of two is their cosine."""
    spans: list[tuple[int, int]]
    """The characters of each token."""


class TokenStates:
    def __init__(
        self, name: str | os.PathLike[str], layer: int | None, dtype: str, devices: Devices | None
    ) -> None:
        chosen, folder = choose_devices(devices), locate(name, None)
        network = load_encoder(folder, layer, dtype, chosen[0])
        self._config, self.identity = network.config, cache(folder.identity)
        self._vocabulary = TokenizersVocabulary.read(folder)
        self._ends = end_tokens(self._vocabulary, folder)
        self._batched = Batched(network, chosen, self._config.max_positions)

    def __call__(self, texts: Iterable[str]) -> dict[str, Embedded]:
        """Embed each distinct text once."""
        distinct = list(dict.fromkeys(texts))
        located = self._vocabulary.locate_all(distinct)
        chunks = [self._chunks(tokens) for tokens, _ in located]
        found = self._batched(_unit_states, (row for rows in chunks for row in rows))
        if not all(np.isfinite(states[: len(row)]).all() for row, states in found.items()):
            raise JaxdebiasError(
                "the encoder of the match gave NaN or infinity. Its weights are damaged, or "
                f"overflow in its dtype, which is {self._config.dtype}"
            )
        nothing = np.zeros((0, self._config.width), np.float32)
        return {
            text: Embedded(np.concatenate([nothing, *(found[r][1 : len(r) - 1] for r in rows)]), at)
            for text, rows, (_, at) in zip(distinct, chunks, located, strict=True)
        }

    def by_sentence(self, texts: Iterable[str]) -> dict[str, Embedded]:
        """Encode each sentence alone, since in a long text a state says less about its token."""
        sentences = {text: _sentences(text) for text in texts}
        embedded = self(sentence for each in sentences.values() for sentence in each.values())
        return {
            text: Embedded(
                np.concatenate([embedded[sentence].states for sentence in each.values()]),
                [(at + a, at + b) for at, part in each.items() for a, b in embedded[part].spans],
            )
            for text, each in sentences.items()
        }

    def _chunks(self, tokens: list[int]) -> list[Row]:
        """Split a text that is too long for the encoder into several inputs."""
        (first, last), room = self._ends, self._config.max_positions - 2
        return [(first, *tokens[at : at + room], last) for at in range(0, len(tokens), room)]


def _sentences(text: str) -> dict[int, str]:
    """The sentences by their offsets. The language is unknown, but a wrong cut does little harm."""
    return {start: text[start:stop].rstrip() for start, stop in sentence_spans(text, "en")}


@program()
def _unit_states(
    network: TextEncoder, tokens: Int[Array, "text token"], mask: Bool[Array, "text token"]
) -> Float[Array, "text token width"]:
    *_, states = network.layers(tokens, mask)
    return states * jax.lax.rsqrt(jnp.square(states).sum(axis=2, keepdims=True) + 1e-12)
