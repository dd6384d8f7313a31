"""Lay ragged lists out as the padded `Candidates` that stages need.

The shape in which a list is ranked depends on that list alone. So the same program ranks it, and
gives the same scores to the last bit, whatever other lists there are.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.columns import Columns
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.stage import Stage

_CHUNK, _MOST_LISTS = 8192, 64
"""The candidates and the lists that a CPU ranks at a time. A lone list is padded to as many."""
_ACCELERATOR_FACTOR = 16

_REMEDIES = {
    "source": "its source. Give it with --source, or `with_sources`",
    "coverage": "coverage. `jaxdebias score` or `Translator.score_nbest` adds it",
    "source_length": "the source's length. Give the source with --source, or `with_sources`",
    "expected_length": "a predicted length. Translate or score with --length-predictor",
    "step_rewards": "the search's step rewards, which only `jaxdebias translate` records",
}


class Ranking(NamedTuple):
    """A list on its way through the stages."""

    columns: Columns
    rows: Int[np.ndarray, " candidate"]
    """The hypotheses that may still win, best first."""
    scores: Float[np.ndarray, " candidate"]
    demoted: Sequence[int] = ()
    """The hypotheses that the guard has set aside."""

    @property
    def texts(self) -> list[str]:
        return self.columns.texts(self.rows.tolist())


class _Layout(NamedTuple):
    """The optional fields of a list's `Candidates`, and the padded size of each axis."""

    needs: frozenset[str]
    candidates: int
    sources: int
    steps: int


def check_needs(lists: Sequence[Columns], stage: Stage) -> None:
    """Refuse a list that lacks something that the stage reads, and say how to add it."""
    needs = sorted(need for need in stage.needs if need in _REMEDIES or need.startswith("feature:"))
    attention_map = stage.attention_map
    for columns in lists if needs else ():
        segment = columns.segment
        for need in needs:
            if not _holds(columns, need):
                known = ", ".join(["length", "source_length", *_feature_names(columns)])
                feature = f"a feature {need.removeprefix('feature:')!r}. It has: {known}"
                raise JaxdebiasError(
                    f"{stage.name} cannot rank id {segment.id}, which lacks "
                    f"{_REMEDIES.get(need, feature)}"
                )
        if attention_map and not (segment.attention and segment.attention.matches(*attention_map)):
            raise JaxdebiasError(
                f"id {segment.id} holds coverage from another layer or head than {stage} asks for. "
                "`jaxdebias score --layer L --head H` or `Translator.score_nbest` computes it"
            )


def uploaded(
    lists: Sequence[Ranking], stages: Sequence[Stage]
) -> Iterator[tuple[Sequence[int], Candidates]]:
    """Put the lists on the device, a chunk at a time. Yields each chunk's indices and arrays."""
    needs = frozenset[str]().union(*(stage.needs for stage in stages))
    groups = defaultdict(list)
    for index, ranking in enumerate(lists):
        groups[_layout(ranking, needs)].append(index)
    if groups and any(stage.needs_all_lists for stage in stages):
        held, *sizes = zip(*groups, strict=True)
        rows = bucket(len(lists), factor=4 if len(lists) <= 1024 else 2)
        layout = _Layout(frozenset.intersection(*held), *map(max, sizes))
        yield range(len(lists)), _pack(lists, rows, layout)
        return
    for layout, indices in groups.items():
        factor = 1 if jax.default_backend() == "cpu" else _ACCELERATOR_FACTOR
        rows = min(max(factor * _CHUNK // bucket(layout.candidates), 1), factor * _MOST_LISTS)
        for start in range(0, len(indices), rows):
            chunk = indices[start : start + rows]
            yield chunk, _pack([lists[index] for index in chunk], rows, layout)


def _feature_names(columns: Columns) -> Iterable[str]:
    return columns.hypotheses([0], [0])[0].features or ()


def _holds(columns: Columns, need: str) -> bool:
    if need.startswith("feature:"):
        return columns.feature(need.removeprefix("feature:")) is not None
    return getattr(columns if need == "coverage" else columns.segment, need) is not None


def _layout(ranking: Ranking, needs: frozenset[str]) -> _Layout:
    """The sizes are coarse, so that a corpus needs few programs."""
    columns, segment = ranking.columns, ranking.columns.segment
    if "whatever_is_there" in needs:
        offered = (*_REMEDIES, *(f"feature:{name}" for name in _feature_names(columns)))
        needs |= {need for need in offered if _holds(columns, need)}
    # 200 is a width of its own: the papers' widest beam, and the size of their MLP's minibatch.
    width = 200 if 128 < len(columns.lengths) <= 200 else bucket(len(columns.lengths), 8)
    return _Layout(
        needs,
        width,
        bucket(segment.source_length or 0, 128) if "coverage" in needs else 0,
        bucket(len(segment.step_rewards or ()), 128) if "step_rewards" in needs else 0,
    )


def _pack(chunk: Sequence[Ranking], rows: int, layout: _Layout) -> Candidates:
    needs, shape = layout.needs, (rows, layout.candidates)
    segments, mask = [r.columns.segment for r in chunk], row_mask([r.rows for r in chunk], shape)

    def column(arrays: Iterable[Any]) -> Float[np.ndarray, "sentence candidate"]:
        padded = np.zeros(shape, np.float32)
        padded[mask] = np.concatenate([a[r.rows] for a, r in zip(arrays, chunk, strict=True)])
        return padded

    def fact(name: str, dtype: type) -> np.ndarray:
        values = [getattr(segment, name) for segment in segments]
        return np.array(values + [0] * (rows - len(values)), dtype)[:, None]

    arrays: dict[str, Any] = {
        "log_prob": column(r.columns.log_probs for r in chunk),
        "length": np.maximum(column(r.columns.lengths for r in chunk), 1),
        "mask": mask,
        "features": {
            name: column(r.columns.feature(name) for r in chunk)
            for name in (need.partition(":")[2] for need in needs if need.startswith("feature:"))
        },
    }
    if "source_length" in needs:
        arrays["source_length"] = np.maximum(fact("source_length", np.float32), 1)
    if "expected_length" in needs:
        arrays["expected_length"] = fact("expected_length", np.float32)
    if "sampled" in needs:
        arrays["sampled"] = fact("sampled", bool)
    if "coverage" in needs:
        sizes = [segment.source_length or 0 for segment in segments]
        arrays["source_mask"] = row_mask([range(size) for size in sizes], (rows, layout.sources))
        arrays["coverage"] = np.zeros((*shape, layout.sources), np.float32)
        for block, r, size in zip(arrays["coverage"], chunk, sizes, strict=False):
            block[: len(r.rows), :size] = np.asarray(r.columns.coverage)[r.rows]
    if "step_rewards" in needs:
        rewards = [segment.step_rewards or () for segment in segments]
        arrays["step_rewards"] = pad_rows(rewards, (rows, layout.steps), np.float32)
    return jax.device_put(Candidates(**arrays))
