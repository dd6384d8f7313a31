"""Check the plain lists and numbers that users put into n-best lists, and run their scorers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import msgspec

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.records import Segment

Scorer: TypeAlias = Callable[[list[str], list[str]], Iterable[float]]
"""Maps sources and hypotheses to one number for each pair."""


def check_shape(name: str, rows: Sequence[Any], shape: Sequence[int]) -> None:
    if len(rows) != len(shape):
        raise JaxdebiasError(f"{name} has {len(rows):,} lists, but {len(shape):,} are needed")
    for index, (row, size) in enumerate(zip(rows, shape, strict=True)):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != size:
            raise JaxdebiasError(f"{name}[{index}] must be a list with a value for each candidate")


def plain(value: Any) -> Any:
    """Turn a scalar of NumPy, JAX or PyTorch into a Python number."""
    return value.item() if hasattr(value, "item") else value


def checked(value: Any, kind: Any, line: int) -> Any:
    """Convert a value to a type of `records.py`, whose limits it must keep."""
    try:
        return msgspec.convert(plain(value), kind, strict=False)
    except msgspec.ValidationError as error:
        raise JaxdebiasError(f"list {line}: {error}, in {plain(value)!r}") from None


def run_scorer(scorer: Scorer, lists: Sequence[Segment], batch_size: int) -> list[list[float]]:
    """Score each distinct pair of a source and a hypothesis once. Return a row for each list."""
    check_count("batch_size", batch_size, 1, 2**31)
    if lacking := [s.id for s in lists if s.hypotheses and s.source is None]:
        raise JaxdebiasError(
            f"id {lacking[0]} has no source. Give it with --source, or `with_sources`"
        )
    rows = [[(s.source or "", h.text) for h in s.hypotheses] for s in lists]
    pairs = list(dict.fromkeys(pair for row in rows for pair in row))
    scores: dict[tuple[str, str], float] = {}
    for start in range(0, len(pairs), batch_size):
        batch = pairs[start : start + batch_size]
        found = list(scorer([source for source, _ in batch], [text for _, text in batch]))
        if len(found) != len(batch):
            raise JaxdebiasError(f"the scorer gave {len(found):,} values for {len(batch):,} pairs")
        scores.update(zip(batch, found, strict=True))
    return [[scores[pair] for pair in row] for row in rows]
