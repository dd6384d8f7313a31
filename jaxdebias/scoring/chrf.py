"""sacreBLEU's sentence chrF between all pairs of some texts, without visiting each pair.

chrF needs the clipped matches of two texts: for each n-gram, the smaller of its two counts. Give
the k-th occurrence of each n-gram a bit of its own, and that is the number of bits that both have.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int, UInt64

_ORDERS = 6
_CODE_POINTS = 0x110000
_WORDS_AT_ONCE = 2**18
"""The most 64-bit words that are compared in one operation, so that they stay in the cache."""


def pairwise_chrf(
    texts: Sequence[str], references: Int[np.ndarray, " reference"], beta: float
) -> Float[np.ndarray, "text reference"]:
    """Return the chrF, from 0 to 1, of each text against the texts at the indices `references`.

    >>> pairwise_chrf(["a b", "ac"], np.array([0]), beta=1).tolist()
    [[1.0], [0.25]]
    """
    bare = ["".join(text.split()) for text in texts]
    sizes = np.array([len(text) for text in bare])
    precision, recall = np.zeros((2, len(texts), len(references)))
    for order, bits in enumerate(_ngram_bits(bare, sizes)):
        counts = np.maximum(sizes - order, 0)
        matches = _common_bits(bits, bits[references])
        matches[references, np.arange(len(references))] = counts[references]
        precision += matches / np.maximum(counts, 1)[:, None]
        recall += matches / np.maximum(counts[references], 1)[None]
    # Precision and recall are means over the orders of which both texts have an n-gram.
    orders = np.minimum(sizes[:, None], sizes[None, references]).clip(1, _ORDERS)
    harmonic = precision * recall / np.maximum(beta**2 * precision + recall, 1e-16)
    return (1 + beta**2) * harmonic / orders


def _ngram_bits(
    texts: Sequence[str], sizes: Int[np.ndarray, " text"]
) -> Iterator[UInt64[np.ndarray, "text word"]]:
    """For each order, yield a bit matrix of the n-gram occurrences that the texts share."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    owners, ends = np.repeat(np.arange(len(texts)), sizes), np.repeat(sizes.cumsum(), sizes)
    # Each n-gram is known by where it starts, and by a number that all equal ones share.
    starts, numbers = np.arange(len(codes)), np.zeros(len(codes), np.int64)
    for order in range(_ORDERS):
        fits = starts + order < ends[starts]
        starts = starts[fits]
        keys = numbers[fits] * _CODE_POINTS + codes[starts + order]
        by_key = keys.argsort(kind="stable")  # Equal n-grams stay in the order of their texts.
        starts = starts[by_key]
        numbers, owner = _first_of_run(keys[by_key]), owners[starts]
        occurrence = np.arange(len(starts)) - _first_of_run(numbers * len(texts) + owner)
        yield _as_bits(owner, numbers + occurrence, len(texts))


def _first_of_run(values: Int[np.ndarray, " item"]) -> Int[np.ndarray, " item"]:
    """For each value, return the index at which its run of equal values begins."""
    places = np.arange(len(values))
    places[1:] = np.where(values[1:] != values[:-1], places[1:], 0)
    return np.maximum.accumulate(places)


def _as_bits(
    rows: Int[np.ndarray, " item"], columns: Int[np.ndarray, " item"], height: int
) -> UInt64[np.ndarray, "row word"]:
    """Set a bit at each row and column. Columns with only one bit are left out, to save room."""
    is_shared = np.bincount(columns) > 1
    kept, width = is_shared[columns], np.count_nonzero(is_shared) // 64 + 1
    places = rows[kept] * (64 * width) + (is_shared.cumsum() - 1)[columns[kept]]
    bits = np.zeros(height * width, np.uint64)
    np.add.at(bits, places >> 6, np.uint64(1) << (places & 63).astype(np.uint64))
    return bits.reshape(height, width)


def _common_bits(
    left: UInt64[np.ndarray, "left word"], right: UInt64[np.ndarray, "right word"]
) -> Int[np.ndarray, "left right"]:
    step = max(_WORDS_AT_ONCE // right.size, 1)
    # With the words first, the sum over them adds whole rows, which is several times as fast.
    left, right = left.T[:, :, None], np.ascontiguousarray(right.T)[:, None]
    blocks = (left[:, start : start + step] & right for start in range(0, left.shape[1], step))
    return np.concatenate([np.bitwise_count(block).sum(axis=0, dtype=np.int32) for block in blocks])
