"""Pad n-best lists into `Candidates`, and run a compiled function on them.

A list's padded shape depends on that list alone. So the same program ranks it, and gives the same
scores to the last bit, whatever other lists there are.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.columns import Columns
from jaxdebias.runtime.shapes import bucket, pad_rows
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.stage import Stage

_Result = TypeVar("_Result")
_Selection = tuple[Columns, Int[np.ndarray, " candidate"] | slice]
"""A list, and the rows of its hypotheses that are to be ranked."""

_CHUNK, _MOST_LISTS = 8192, 64
"""The most candidates and lists that a CPU ranks at a time. Fewer are padded to this size."""
_ACCELERATOR_FACTOR = 16

_REMEDIES = {
    "source": "its source. Give it with --source, or `with_sources`",
    "coverage": "coverage. `jaxdebias score` or `Translator.score_nbest` adds it",
    "source_length": "the source's length. Give the source with --source, or `with_sources`",
    "expected_length": "a predicted length. Translate or score with --length-predictor",
    "step_rewards": "the search's step rewards, which only `jaxdebias translate` records",
}


class _Layout(NamedTuple):
    """The optional fields of a list's `Candidates`, and the padded size of each axis."""

    needs: frozenset[str]
    candidates: int
    sources: int
    steps: int


def check_needs(lists: Sequence[Columns], stage: Stage) -> None:
    """Refuse a list that lacks something that the stage reads, and say how to add it."""
    for need in sorted(n for n in stage.needs if n in _REMEDIES or n.startswith("feature:")):
        for columns in _lacking(lists, need):
            known = ", ".join(["length", "source_length", *_feature_names(columns)])
            feature = f"a feature {need.removeprefix('feature:')!r}. It has: {known}"
            raise JaxdebiasError(
                f"{stage.name} cannot rank id {columns.segment.id}, which lacks "
                f"{_REMEDIES.get(need, feature)}"
            )
    if (wanted := stage.attention_map) is None:
        return
    for segment in (columns.segment for columns in lists):
        if not (segment.attention and segment.attention.matches(*wanted)):
            raise JaxdebiasError(
                f"id {segment.id} holds coverage from another layer or head than {stage} asks for. "
                "`jaxdebias score --layer L --head H` or `Translator.score_nbest` computes it"
            )


def run_on_chunks(
    function: Callable[[Any, Candidates], _Result],
    stages: tuple[Stage, ...],
    lists: Sequence[_Selection],
) -> list[tuple[Sequence[int], _Result]]:
    """Call `function(stages, candidates)` on each chunk. Return its lists' indices and result."""
    on_device = jax.device_put(stages)
    # A compiled call uploads NumPy's arrays several times as fast as `device_put` does.
    with jax.transfer_guard_host_to_device("allow"):
        return [
            (indices, function(on_device, _pad([lists[i] for i in indices], height, layout)))
            for indices, height, layout in _chunks(lists, stages)
        ]


def _chunks(
    lists: Sequence[_Selection], stages: Sequence[Stage]
) -> Iterator[tuple[Sequence[int], int, _Layout]]:
    """Group the lists by layout. Yield each chunk's indices, its padded height and its layout."""
    needs = frozenset[str]().union(*(stage.needs for stage in stages))
    groups = defaultdict(list)
    for index, (columns, _) in enumerate(lists):
        groups[_layout(columns, needs)].append(index)
    if groups and any(stage.needs_all_lists for stage in stages):
        held, *sizes = zip(*groups, strict=True)
        height = bucket(len(lists), factor=4 if len(lists) <= 1024 else 2)
        yield range(len(lists)), height, _Layout(frozenset.intersection(*held), *map(max, sizes))
        return
    factor = 1 if jax.default_backend() == "cpu" else _ACCELERATOR_FACTOR
    for layout, indices in groups.items():
        height = min(max(factor * _CHUNK // bucket(layout.candidates), 1), factor * _MOST_LISTS)
        for start in range(0, len(indices), height):
            yield indices[start : start + height], height, layout


def _feature_names(columns: Columns) -> Iterable[str]:
    return columns.hypotheses([0], [0])[0].features or ()


def _lacking(lists: Iterable[Columns], need: str) -> list[Columns]:
    if need.startswith("feature:"):
        return [each for each in lists if each.feature(need.removeprefix("feature:")) is None]
    if need == "coverage":
        return [each for each in lists if each.coverage is None]
    return [each for each in lists if getattr(each.segment, need) is None]


def _layout(columns: Columns, needs: frozenset[str]) -> _Layout:
    """Round a list's sizes up coarsely, so that a corpus needs few compiled programs."""
    if "everything" in needs:
        offered = (*_REMEDIES, *(f"feature:{name}" for name in _feature_names(columns)))
        needs |= {need for need in offered if not _lacking([columns], need)}
    segment, size = columns.segment, len(columns.lengths)
    return _Layout(
        needs,
        # 200 is the papers' widest beam, and the size of their MLP's minibatch.
        200 if 128 < size <= 200 else bucket(size, 8),
        bucket(segment.source_length or 0, 128) if "coverage" in needs else 0,
        bucket(len(segment.step_rewards or ()), 128) if "step_rewards" in needs else 0,
    )


def _pad(chunk: Sequence[_Selection], height: int, layout: _Layout) -> Candidates:
    needs, segments = layout.needs, [columns.segment for columns, _ in chunk]

    def per_list(values: list[Any], dtype: type = np.float32) -> np.ndarray:
        return np.array(values + [0] * (height - len(values)), dtype)[:, None]

    lengths = [columns.lengths[rows] for columns, rows in chunk]
    mask = np.arange(layout.candidates) < per_list([len(each) for each in lengths])

    def per_candidate(arrays: list[Any]) -> Float[np.ndarray, "sentence candidate"]:
        padded = np.zeros(mask.shape, np.float32)
        padded[mask] = np.concatenate(arrays)
        return padded

    fields: dict[str, Any] = {
        "log_prob": per_candidate([columns.log_probs[rows] for columns, rows in chunk]),
        "length": np.maximum(per_candidate(lengths), 1),
        "mask": jax.device_put(mask),  # It tells the program which device to run on.
        "features": {
            name: per_candidate([np.asarray(each.feature(name))[rows] for each, rows in chunk])
            for name in (need.partition(":")[2] for need in needs if need.startswith("feature:"))
        },
    }
    source_lengths = per_list([segment.source_length or 0 for segment in segments])
    if "source_length" in needs:
        fields["source_length"] = np.maximum(source_lengths, 1)
    if "expected_length" in needs:
        fields["expected_length"] = per_list([segment.expected_length for segment in segments])
    if "sampled" in needs:
        fields["sampled"] = per_list([segment.sampled for segment in segments], bool)
    if "coverage" in needs:
        fields["source_mask"] = np.arange(layout.sources) < source_lengths
        fields["coverage"] = np.zeros((*mask.shape, layout.sources), np.float32)
        for index, (columns, rows) in enumerate(chunk):
            values = np.asarray(columns.coverage)[rows]
            fields["coverage"][index, : len(values), : columns.segment.source_length or 0] = values
    if "step_rewards" in needs:
        rewards = [segment.step_rewards or () for segment in segments]
        fields["step_rewards"] = pad_rows(rewards, (height, layout.steps), np.float32)
    return Candidates(**fields)
