"""The cross-lingual match: how well a multilingual encoder finds one text's tokens in another."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError, check_aligned
from jaxdebias.features import Feature
from jaxdebias.models.checkpoints.bert import load_encoder
from jaxdebias.models.text_encoder import TextEncoder
from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.runtime.compilation import Flattened, program
from jaxdebias.runtime.devices import Devices, choose_devices
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.runtime.workers import run_workers
from jaxdebias.search.planning import capacity_of
from jaxdebias.text.lines import clean_lines

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_TOKENS_AT_ONCE = {"cpu": 512}
_TOKENS_ON_ACCELERATOR = 16_384

_States: TypeAlias = Float[np.ndarray, "token width"]
"""The encoder's states for the tokens of one text, each scaled to length 1."""


class Match:
    """A scorer for `NBest.with_feature`, and a utility for `mbr`. Make one with `from_pretrained`.

    Called with sources and hypotheses, it gives each pair's token recall: the mean, over the
    source's tokens, of the best cosine with a token of the hypothesis (Zhang et al. 2020).
    """

    def __init__(
        self, name: str | os.PathLike[str], layer: int | None, dtype: str, devices: Devices | None
    ) -> None:
        chosen = choose_devices(devices)
        self._encoder = load_encoder(name, layer, dtype, chosen[0])
        network = self._encoder.network
        self._networks = {device: Flattened(jax.device_put(network, device)) for device in chosen}

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str] = DEFAULT_ENCODER,
        *,
        layer: int | None = None,
        dtype: str = "float32",
        devices: Devices | None = None,
    ) -> "Match":
        """Load a BERT or XLM-R encoder by its name on the Hugging Face hub, or from a folder.

        Args:
            name: By default a multilingual MiniLM, under the Apache licence.
            layer: How many layers to run. By default three quarters, where tokens align best.
            dtype: As for `Translator.from_pretrained`.
            devices: Each holds a copy. By default, all local ones.

        Returns:
            The scorer.

        Raises:
            JaxdebiasError: If the model cannot be found or read, or is no such encoder.
        """
        keep_compiled_programs()
        return cls(name, layer, dtype, devices)

    def __call__(self, sources: Sequence[str], hypotheses: Sequence[str]) -> list[float]:
        if isinstance(sources, str) or isinstance(hypotheses, str):
            raise JaxdebiasError(
                "the match takes two lists. For mbr, give utility=match.utility, batched=True"
            )
        check_aligned(
            ("the list of sources", len(sources)), ("that of hypotheses", len(hypotheses))
        )
        states = self._states([*sources, *hypotheses])
        cosines = (states[s] @ states[h].T for s, h in zip(sources, hypotheses, strict=True))
        return [float(each.max(axis=1).mean()) if each.size else 0.0 for each in cosines]

    def utility(
        self, hypotheses: Sequence[str], references: Sequence[str]
    ) -> Float[np.ndarray, "hypothesis reference"]:
        """Compare candidates, as in `jd.stage("mbr", utility=match.utility, batched=True)`.

        Args:
            hypotheses: Texts. Each distinct one is embedded once.
            references: Texts too, mostly the same ones.

        Returns:
            For each pair, the harmonic mean of the token recall in the two directions.

        Raises:
            JaxdebiasError: If one of them is not valid text.
        """
        states = self._states([*hypotheses, *references])
        gains = np.zeros((len(hypotheses), len(references)))
        columns = [place for place, text in enumerate(references) if len(states[text])]
        if not columns:
            return gains
        sizes = np.array([len(states[references[place]]) for place in columns])
        starts, theirs = (
            sizes.cumsum() - sizes,
            np.concatenate([states[references[p]] for p in columns]),
        )
        for row, ours in enumerate(map(states.__getitem__, hypotheses)):
            if len(ours):
                cosines = ours @ theirs.T
                precision = np.maximum.reduceat(cosines, starts, axis=1).mean(axis=0)
                recall = np.add.reduceat(cosines.max(axis=0), starts) / sizes
                gains[row, columns] = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
        return gains

    def _states(self, texts: Sequence[str]) -> dict[str, _States]:
        """Embed each distinct text. One that is too long for the encoder is read in stretches."""
        distinct, (first, last) = list(dict.fromkeys(texts)), self._encoder.ends
        config = self._encoder.network.config
        rows, room = (
            self._encoder.vocabulary.encode_all(clean_lines(distinct)),
            config.max_positions - 2,
        )
        pieces = [
            [(first, *row[at : at + room], last) for at in range(0, len(row), room)] for row in rows
        ]
        found = dict(self._embedded({piece for each in pieces for piece in each}))
        nothing = np.zeros((0, config.width), np.float32)
        return {
            text: np.concatenate([nothing, *map(found.__getitem__, each)])
            for text, each in zip(distinct, pieces, strict=True)
        }

    def _embedded(self, pieces: set[tuple[int, ...]]) -> Iterator[tuple[tuple[int, ...], _States]]:
        positions, devices = self._encoder.network.config.max_positions, list(self._networks)
        at_once, by_width = (
            _TOKENS_AT_ONCE.get(devices[0].platform, _TOKENS_ON_ACCELERATOR),
            defaultdict(list),
        )
        for piece in sorted(pieces):
            by_width[min(bucket(len(piece), 32), positions)].append(piece)
        chunks = [
            (group[at : at + count], (count, width))
            for width, group in by_width.items()
            for count in [max(1, at_once // width)]
            for at in range(0, len(group), count)
        ]

        def embed(chunk: tuple[list, tuple[int, int]], device: jax.Device) -> Iterator[tuple]:
            arrays = jax.device_put((pad_rows(*chunk, np.int32), row_mask(*chunk)))
            states = jax.device_get(_unit_states(self._networks[device], *arrays))  # type: ignore[arg-type]
            for piece, rows in zip(chunk[0], states, strict=False):
                yield piece, rows[1 : len(piece) - 1]

        return run_workers(embed, chunks, capacity_of(devices).workers)


def as_feature(name: str | os.PathLike[str], dtype: str, devices: Devices) -> Feature:
    match = Match(name, None, dtype, devices)
    return Feature(match, match._encoder.identity)


@program()
def _unit_states(
    network: TextEncoder, tokens: Int[Array, "text token"], mask: Bool[Array, "text token"]
) -> Float[Array, "text token width"]:
    states = network(tokens, mask)
    return states * jax.lax.rsqrt(jnp.square(states).sum(axis=2, keepdims=True) + 1e-12)
