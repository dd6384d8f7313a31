"""What the speed benchmarks decode: real text with a real model, or a download-free stand-in."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxdebias as jd
from benchmarks.common import newstest
from jaxdebias.checkpoints.load import arithmetic_for, load_checkpoint
from jaxdebias.checkpoints.weights import filled_model
from jaxdebias.models.config import RelativePositions, StackConfig, TransformerConfig
from jaxdebias.models.encoder_decoder import EncoderDecoder
from jaxdebias.models.fast_output import FastOutput
from jaxdebias.models.interface import Checkpoint, Model
from jaxdebias.runtime.caches import keep_compiled_programs


class Workload(NamedTuple):
    name: str
    model: Model
    sources: list[list[int]]
    start: int
    eos: int
    checkpoint: str | None
    """Where the peers find the same model."""
    output_length: int | None = None
    """Random weights never choose to stop, so every output is given this length."""
    fast_output: FastOutput | None = None
    """The fast mode's preview, if the model can have one."""

    def previewing(self) -> "Workload":
        return self._replace(model=dataclasses.replace(self.model, fast_output=self.fast_output))  # type: ignore[type-var]

    def search(
        self, sources: Sequence[list[int]], *, coverage: bool = True, **options: Any
    ) -> jd.NBest:
        model = self.model if coverage else dataclasses.replace(self.model, attention=None)  # type: ignore[type-var]
        options = {"max_length": self.output_length, **options}
        return jd.beam_search(model, sources, start_id=self.start, eos_id=self.eos, **options)


def real(model: str, data: Path | None, count: int, dtype: str = "float32") -> Workload:
    keep_compiled_programs()
    checkpoint = load_checkpoint(model, dtype=dtype)
    return of_text(model, checkpoint, newstest(data, count)[0], "en", "fr")


def of_text(
    name: str, checkpoint: Checkpoint, texts: Sequence[str], source_lang: str, target_lang: str
) -> Workload:
    transformer, tokenizer = checkpoint.model, checkpoint.tokenizer
    framing = tokenizer.framing(source_lang, target_lang)
    sources = [[*framing.before, *tokenizer.source.encode(text), *framing.after] for text in texts]
    return Workload(name, transformer, sources, framing.start, tokenizer.eos[0], name)


def _t5(width: int, layers: int) -> TransformerConfig:
    stack = StackConfig(
        vocab_size=32128, layers=layers, heads=width // 64, head_width=64, hidden_width=4 * width
    )
    return TransformerConfig(
        width=width,
        encoder=stack,
        decoder=stack,
        max_positions=512,
        relative_positions=RelativePositions(),
        biases=False,
        rms_norm=True,
        pre_norm=True,
    )


_OPUS_STACK = StackConfig(vocab_size=59514, layers=6, heads=8, head_width=64, hidden_width=2048)
SHAPES = {
    "t5-small": _t5(512, 6),
    "t5-base": _t5(768, 12),
    "opus-mt": TransformerConfig(
        width=512,
        encoder=_OPUS_STACK,
        decoder=_OPUS_STACK,
        max_positions=512,
        activation="swish",
        output_bias=True,
    ),
}
OUTPUT_LENGTH = 44
"""The mean length of `t5-small`'s French for newstest2014."""


def synthetic(shape: str, count: int, dtype: str = "float32") -> Workload:
    """Random weights of a real shape."""
    device = jax.devices()[0]
    config = dataclasses.replace(SHAPES[shape], **arithmetic_for(dtype, device))
    return of_config(shape, config, count, device)


def of_config(name: str, config: TransformerConfig, count: int, device: jax.Device) -> Workload:
    keep_compiled_programs()
    model = EncoderDecoder(filled_model(config, random_weights, device))
    sources = random_sources(count, config.encoder.vocab_size)
    return Workload(f"random {name}", model, sources, 0, 1, None, OUTPUT_LENGTH)


def random_weights(path: str, shape: tuple[int, ...]) -> np.ndarray:
    """The same for the same parameter, in every dtype."""
    rng = np.random.default_rng(list(path.encode()))
    values = rng.standard_normal(shape, np.float32) * np.float32(shape[-1] ** -0.5)
    return values if len(shape) > 1 else 1 + values


def random_sources(count: int, vocab_size: int, eos: int = 1) -> list[list[int]]:
    """Token ids, with about the lengths of newstest2014."""
    rng = np.random.default_rng(0)
    lengths = np.clip(rng.gamma(4.5, 7.5, count), 6, 120).astype(int).reshape(count)
    return [[*rng.integers(3, vocab_size - 1, length).tolist(), eos] for length in lengths]
