"""Forced scoring: what a model makes of a target that it is given."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.errors import JaxdebiasError
from jaxdebias.models.checkpoints.tokenizer import Framing, Tokenizer
from jaxdebias.models.config import TransformerConfig
from jaxdebias.models.encoder_decoder import Stepper
from jaxdebias.runtime.devices import run_streams
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask

_LOGITS_AT_ONCE = {"cpu": 2**24}
_LOGITS_ON_ACCELERATOR = 2**28


@dataclass(frozen=True, eq=False)
class Scored:
    """One target under the model, token by token."""

    tokens: tuple[int, ...]
    target_pieces: tuple[str, ...]
    source_pieces: tuple[str, ...]
    """The source's text only, without task prefix, language tag or EOS."""
    token_log_probs: Float[np.ndarray, " target"]
    attention: Float[np.ndarray, "target source"]

    @property
    def log_prob(self) -> float:
        return float(self.token_log_probs.sum(dtype=np.float64))

    @property
    def length(self) -> int:
        return len(self.tokens)

    @property
    def coverage(self) -> Float[np.ndarray, " source"]:
        return self.attention.sum(axis=0)

    @property
    def alignment(self) -> list[tuple[int, int]]:
        """`(source, target)` indices: for each target token, the source it attends to most."""
        if not self.attention.size:
            return []
        return list(zip(self.attention.argmax(axis=1).tolist(), range(self.length), strict=True))


@dataclass(frozen=True)
class Pair:
    line: int
    source: Sequence[int]
    span: range
    target: Sequence[int]


class _Chunk(NamedTuple):
    indices: list[int]
    rows: int
    width: int
    steps: int


def score_pairs(
    steppers: Mapping[jax.Device, Stepper],
    tokenizer: Tokenizer,
    framing: Framing,
    pairs: Sequence[Pair],
) -> Iterator[tuple[int, Scored]]:
    """Yield each pair's index and result, in no fixed order."""

    def score_chunk(chunk: _Chunk, device: jax.Device) -> Iterator[tuple[int, Scored]]:
        members = [pairs[index] for index in chunk.indices]
        sources, shape = [pair.source for pair in members], (chunk.rows, chunk.width)
        targets = [(framing.start, *pair.target) for pair in members]
        arrays = (
            pad_rows(sources, shape, np.int32),
            row_mask(sources, shape),
            pad_rows(targets, (chunk.rows, chunk.steps + 1), np.int32),
            row_mask([pair.target for pair in members], (chunk.rows, chunk.steps)),
        )
        results = jax.device_get(_forced_pass(steppers[device], *jax.device_put(arrays, device)))
        for index, log_probs, attention in zip(chunk.indices, *results, strict=False):
            yield index, _trim(pairs[index], log_probs, attention, tokenizer, framing)

    device, stepper = next(iter(steppers.items()))
    return run_streams(score_chunk, _chunks(pairs, stepper.model.config, device), list(steppers))


def _chunks(pairs: Sequence[Pair], config: TransformerConfig, device: jax.Device) -> list[_Chunk]:
    by_shape = defaultdict(list)
    for index, pair in enumerate(pairs):
        if len(pair.target) > config.max_positions:
            raise JaxdebiasError(
                f"the target of line {pair.line + 1} has {len(pair.target):,} tokens, and this "
                f"model's limit is {config.max_positions:,}"
            )
        by_shape[bucket(len(pair.source), 32), bucket(len(pair.target), 32)].append(index)

    budget, chunks = _LOGITS_AT_ONCE.get(device.platform, _LOGITS_ON_ACCELERATOR), []
    for (width, steps), indices in by_shape.items():
        most = bucket(budget // (max(steps, width) * config.decoder.vocab_size) + 1) // 2 or 1
        rows = min(most, 256, bucket(len(indices), factor=4))
        for start in range(0, len(indices), rows):
            chunks.append(_Chunk(indices[start : start + rows], rows, width, steps))
    return chunks


@jax.jit
def _forced_pass(
    stepper: Stepper,
    source: Int[Array, "sentence source"],
    mask: Bool[Array, "sentence source"],
    target: Int[Array, "sentence step+1"],
    live: Bool[Array, "sentence step"],
) -> tuple[Float[Array, "sentence step"], Float[Array, "sentence step source"]]:
    assert stepper.attention is not None
    hidden, maps = stepper.model.force(source, mask, target[:, :-1], live)
    logits = stepper.logits(hidden, live)
    chosen = jnp.take_along_axis(logits.scores, target[:, 1:, None], axis=2)[..., 0]
    return chosen - logits.log_sum_exp, stepper.attention.pick(maps)


def _trim(
    pair: Pair,
    log_probs: Float[np.ndarray, " step"],
    attention: Float[np.ndarray, "step source"],
    tokenizer: Tokenizer,
    framing: Framing,
) -> Scored:
    log_probs = log_probs[: len(pair.target)].copy()
    log_probs[: len(framing.forced)] = 0
    if not np.isfinite(log_probs).all():
        raise JaxdebiasError(f"the model gave NaN or infinity on line {pair.line + 1}")
    return Scored(
        tokens=tuple(pair.target),
        target_pieces=tuple(map(tokenizer.target.piece, pair.target)),
        source_pieces=tuple(tokenizer.source.piece(pair.source[index]) for index in pair.span),
        token_log_probs=log_probs,
        attention=attention[: len(pair.target), pair.span.start : pair.span.stop].copy(),
    )
