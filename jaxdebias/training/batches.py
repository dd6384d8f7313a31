"""Pack sentence pairs side by side into rows, so that every batch has one shape and is full."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jax import Array
from jaxtyping import Int

from jaxdebias.training.corpus import Corpus


class Side(NamedTuple):
    tokens: Int[Array | np.ndarray, "*batch row column"]
    positions: Int[Array | np.ndarray, "*batch row column"]
    """Each token's position within its own sentence."""
    sentences: Int[Array | np.ndarray, "*batch row column"]
    """Which pair of its batch a token belongs to, from 1. Padding has 0."""


class Batch(NamedTuple):
    source: Side
    target: Side


def shuffled(size: int, seed: int, skip: int) -> Iterator[int]:
    """The pairs' indices, in a new order for each epoch. A resumed run skips those it has seen."""
    first_epoch, offset = divmod(skip, size)
    for epoch in itertools.count(first_epoch):
        yield from np.random.default_rng([seed, epoch]).permutation(size)[offset:]
        offset = 0


def pack(corpus: Corpus, order: Iterable[int], rows: int, columns: int) -> Iterator[Batch]:
    """Put each pair in the first row with room for it. A batch ends when no row has."""

    def empty() -> tuple[Int[np.ndarray, "side field row column"], Int[np.ndarray, "side row"]]:
        return np.zeros((2, 3, rows, columns), np.int32), np.zeros((2, rows), int)

    (arrays, used), count = empty(), 0
    for index in order:
        pair = corpus.pair(index)
        fits = (used[0] + len(pair[0]) <= columns) & (used[1] + len(pair[1]) <= columns)
        if not fits.any():
            yield Batch(Side(*arrays[0]), Side(*arrays[1]))
            (arrays, used), count = empty(), 0
        row, count = fits.argmax(), count + 1
        for side, tokens in enumerate(pair):
            place = arrays[side, :, row, used[side, row] : used[side, row] + len(tokens)]
            place[0], place[1], place[2] = tokens, np.arange(len(tokens)), count
            used[side, row] += len(tokens)
    yield Batch(Side(*arrays[0]), Side(*arrays[1]))


def pairs_in(batch: Batch) -> int:
    return int(batch.source.sentences.max())


def target_tokens_in(batch: Batch) -> int:
    return int(np.count_nonzero(batch.target.sentences))
