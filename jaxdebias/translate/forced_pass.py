"""Forced scoring: what a model makes of a target that it is given."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.records import AttentionMap
from jaxdebias.models.interface import Facts, Model
from jaxdebias.runtime.compilation import program
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.runtime.workers import run_workers
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.translation import Scored

_LOGITS_AT_ONCE = {"cpu": 2**24}
_LOGITS_ON_ACCELERATOR = 2**28


class Pair(NamedTuple):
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
    direction: Direction, attention: AttentionMap, pairs: Sequence[Pair]
) -> Iterator[tuple[int, Scored]]:
    """Yield each pair's index and result, in no fixed order."""
    models, framing = direction.reporting(attention), direction.framing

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
        results = jax.device_get(_forced_pass(models[device], *jax.device_put(arrays, device)))
        for index, log_probs, weights in zip(chunk.indices, *results, strict=False):
            yield index, _trim(pairs[index], log_probs, weights, direction)

    return run_workers(score_chunk, _chunks(pairs, direction.facts, direction.device), [*models])


def _chunks(pairs: Sequence[Pair], facts: Facts, device: jax.Device) -> list[_Chunk]:
    by_shape = defaultdict(list)
    for index, pair in enumerate(pairs):
        if len(pair.target) > facts.max_positions:
            raise JaxdebiasError(
                f"the target of line {pair.line + 1} has {len(pair.target):,} tokens, and this "
                f"model's limit is {facts.max_positions:,}"
            )
        by_shape[bucket(len(pair.source), 32), bucket(len(pair.target), 32)].append(index)

    budget, chunks = _LOGITS_AT_ONCE.get(device.platform, _LOGITS_ON_ACCELERATOR), []
    for (width, steps), indices in by_shape.items():
        most = bucket(budget // (max(steps, width) * facts.vocab_size) + 1) // 2 or 1
        rows = min(most, 256, bucket(len(indices), factor=4))
        for start in range(0, len(indices), rows):
            chunks.append(_Chunk(indices[start : start + rows], rows, width, steps))
    return chunks


@program()
def _forced_pass(model: Model, *arrays: Array) -> tuple[Array, Array]:
    return model.score_targets(*arrays)


def _trim(
    pair: Pair,
    log_probs: Float[np.ndarray, " step"],
    attention: Float[np.ndarray, "step source"],
    direction: Direction,
) -> Scored:
    tokenizer = direction.tokenizer
    log_probs = log_probs[: len(pair.target)].copy()
    log_probs[: len(direction.framing.forced)] = 0
    if not np.isfinite(log_probs).all():
        raise JaxdebiasError(f"the model gave NaN or infinity on line {pair.line + 1}")
    return Scored(
        tokens=tuple(pair.target),
        target_pieces=tuple(map(tokenizer.target.piece, pair.target)),
        source_pieces=tuple(tokenizer.source.piece(pair.source[index]) for index in pair.span),
        token_log_probs=log_probs,
        attention=attention[: len(pair.target), pair.span.start : pair.span.stop].copy(),
    )
