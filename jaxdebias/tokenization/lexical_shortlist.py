"""Marian's lexical shortlist: for each source token, the target tokens that often translate it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from jaxdebias.hub import reading, unzipped

_MAGIC = 0xF11A48D5013417F5
_HEADER_BYTES = 48


class LexicalShortlist:
    def __init__(self, path: Path, sources: int, targets: int, is_shared: bool) -> None:
        """`sources` and `targets` are vocabulary sizes. If `is_shared`, both sides have one."""
        with reading(path):
            content = unzipped(path)
            magic, _, frequent, _, starts, tokens = np.frombuffer(content, "<u8", 6).tolist()
            if magic != _MAGIC:
                raise ValueError("it does not begin as Marian's binary shortlists do")
            offsets = np.frombuffer(content, "<i8", starts, _HEADER_BYTES)
            self._tokens = np.frombuffer(content, "<i4", tokens, _HEADER_BYTES + 8 * starts)
            in_order = (np.diff(offsets, prepend=0, append=tokens) >= 0).all()
            if not in_order or starts > sources + 1 or (self._tokens.view("<u4") >= targets).any():
                raise ValueError("its tokens are not those of this model")
        # The last source tokens may have no list.
        self._offsets = np.pad(offsets, (0, sources + 1 - starts), mode="edge").tolist()
        self._frequent = np.arange(min(frequent, targets), dtype=np.int32)
        self.is_shared = is_shared

    def __call__(self, source: Sequence[int], wanted: Sequence[int]) -> Int[np.ndarray, " token"]:
        """One sentence's shortlist, in ascending order. It includes the `wanted` tokens."""
        at = self._offsets
        lists = [self._tokens[at[token] : at[token + 1]] for token in set(source)]
        own = np.array([*wanted, *source] if self.is_shared else wanted, np.int32)
        tokens = np.concatenate([self._frequent, own, *lists])
        tokens.sort()  # Several times as fast as `np.unique`, which hashes.
        return tokens[np.concatenate([[True], tokens[1:] != tokens[:-1]])]
