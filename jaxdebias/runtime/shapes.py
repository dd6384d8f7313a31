"""Ragged data to a few fixed shapes, since every new shape costs a compilation."""

import operator
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from jaxtyping import Shaped
from numpy.typing import DTypeLike


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def bucket(size: int, smallest: int = 1, factor: int = 2) -> int:
    """The first of `smallest`, `smallest * factor`, ... that holds `size`."""
    while smallest < size:
        smallest *= factor
    return smallest


def pad_rows(
    rows: Sequence[Any], shape: tuple[int, int], dtype: DTypeLike, filler: int = 0
) -> Shaped[np.ndarray, "row column"]:
    """Lay ragged rows in the top left corner of an array of fillers."""
    padded = np.full(shape, filler, dtype)
    for target, row in zip(padded, rows, strict=False):
        target[: len(row)] = row
    return padded


def row_mask(rows: Sequence[Any], shape: tuple[int, int]) -> Shaped[np.ndarray, "row column"]:
    """Where `pad_rows` puts real values."""
    sizes = np.array([*map(len, rows), *[0] * (shape[0] - len(rows))])
    return np.arange(shape[1])[None] < sizes[:, None]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences have in common at their start."""
    return sum(1 for _ in takewhile(bool, map(operator.eq, first, second)))
