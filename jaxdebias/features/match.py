"""The cross-lingual match: how well a multilingual encoder finds one text's tokens in another."""

import os
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxdebias.errors import JaxdebiasError, check_aligned
from jaxdebias.features import Feature
from jaxdebias.features.token_states import TokenStates
from jaxdebias.runtime.caches import keep_compiled_programs
from jaxdebias.runtime.devices import Devices
from jaxdebias.text.lines import clean_lines

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Match:
    """A scorer for `NBest.with_feature`, and a utility for `mbr`. Make one with `from_pretrained`.

    Called with sources and hypotheses, it gives each pair's token recall: the mean, over the
    source's tokens, of the best cosine with a token of the hypothesis (Zhang et al. 2020).
    """

    def __init__(self, embed: TokenStates) -> None:
        self._embed = embed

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
        return cls(TokenStates(name, layer, dtype, devices))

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
        starts = sizes.cumsum() - sizes
        all_references = np.concatenate([states[references[place]] for place in columns])
        for row, hypothesis in enumerate(hypotheses):
            if len(states[hypothesis]):
                cosines = states[hypothesis] @ all_references.T
                precision = np.maximum.reduceat(cosines, starts, axis=1).mean(axis=0)
                recall = np.add.reduceat(cosines.max(axis=0), starts) / sizes
                gains[row, columns] = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
        return gains

    def _states(self, texts: Sequence[str]) -> dict[str, Float[np.ndarray, "token width"]]:
        cleaned = dict(zip(texts, clean_lines(texts), strict=True))
        embedded = self._embed(cleaned.values())
        return {text: embedded[clean].states for text, clean in cleaned.items()}


def as_feature(embed: TokenStates) -> Feature:
    return Feature(Match(embed), embed.identity)
