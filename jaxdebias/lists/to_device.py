"""Lay ragged lists out as the padded `Candidates` that a stage needs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, UInt32

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.columns import Columns
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.stage import Stage

FEW_LISTS = 16
_CHUNK = 2**16
"""Candidates on the device at a time."""
_CHARACTERS_PER_CANDIDATE = 32
"""This much text takes as much of a chunk as one candidate."""
_MOST_CHARACTERS = 4_000_000
"""In one padded list. Comparing its texts then takes over a gigabyte."""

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

    @property
    def texts(self) -> list[str]:
        return list(map(self.columns.texts.__getitem__, self.rows.tolist()))


def _held_by(columns: Columns) -> frozenset[str]:
    (first,) = columns.hypotheses([0], [0])
    needs = (*_REMEDIES, *(f"feature:{name}" for name in first.features or ()))
    return frozenset(need for need in needs if _holds(columns, need))


def _holds(columns: Columns, need: str) -> bool:
    if need.startswith("feature:"):
        return columns.feature(need.partition(":")[2]) is not None
    return getattr(columns if need == "coverage" else columns.segment, need) is not None


def check_needs(columns: Columns, stage: Stage) -> None:
    segment = columns.segment
    for need in sorted(
        stage.needs - {"characters", "earlier_score", "sampled", "whatever_is_there"}
    ):
        feature = need.removeprefix("feature:")
        if not _holds(columns, need):
            (first,) = columns.hypotheses([0], [0])
            known = ", ".join(["length", "source_length", *(first.features or ())])
            remedy = _REMEDIES.get(need, f"a feature {feature!r}. It has: {known}")
            raise JaxdebiasError(f"{stage.name} cannot rank id {segment.id}, which lacks {remedy}")

    if stage.attention_map and not (
        segment.attention and segment.attention.matches(*stage.attention_map)
    ):
        raise JaxdebiasError(
            f"id {segment.id} holds coverage from another layer or head than {stage} asks for. "
            "`jaxdebias score --layer L --head H` or `Translator.score_nbest` computes it"
        )


def chunks(lists: Sequence[Ranking], stage: Stage) -> Iterator[Sequence[Ranking]]:
    """A few lists go one by one, so that small calls all share one shape."""
    if stage.needs_all_lists or len(lists) <= FEW_LISTS:
        size = len(lists) if stage.needs_all_lists else 1
    else:
        widest = max(len(ranking.rows) for ranking in lists)
        if "characters" in stage.needs:
            longest = max(len(text) for ranking in lists for text in ranking.texts)
            widest *= 1 + longest // _CHARACTERS_PER_CANDIDATE
        size = min(1024, _CHUNK // bucket(widest, factor=4))
    for start in range(0, len(lists), max(size, 1)):
        yield lists[start : start + max(size, 1)]


def pack(chunk: Sequence[Ranking], needs: frozenset[str]) -> Candidates:
    segments = [r.columns.segment for r in chunk]
    if "whatever_is_there" in needs:
        needs |= frozenset.intersection(*(_held_by(ranking.columns) for ranking in chunk))
    widest = max(len(r.columns.lengths) for r in chunk)  # Whatever the guard has set aside.
    # 200 is a width of its own: the papers' widest beam, and the size of their MLP's minibatch.
    shape = (
        bucket(len(chunk), factor=4 if len(chunk) <= 1024 else 2),
        200 if 128 < widest <= 200 else bucket(widest, 8),
    )
    mask = row_mask([r.rows for r in chunk], shape)

    def padded(rows: list[np.ndarray]) -> Float[np.ndarray, "sentence candidate"]:
        array = np.zeros(shape, np.float32)
        array[mask] = np.concatenate(rows)
        return array

    def column(arrays: Iterable[Any]) -> Float[np.ndarray, "sentence candidate"]:
        return padded([array[r.rows] for array, r in zip(arrays, chunk, strict=True)])

    arrays: dict[str, Any] = {
        "log_prob": column(r.columns.log_probs for r in chunk),
        "length": np.maximum(column(r.columns.lengths for r in chunk), 1),
        "mask": mask,
        "features": {
            name: column(r.columns.feature(name) for r in chunk)
            for name in (need.partition(":")[2] for need in needs if need.startswith("feature:"))
        },
    }
    sizes = [segment.source_length or 0 for segment in segments]
    if "source_length" in needs:
        lengths = pad_rows([[size] for size in sizes], (shape[0], 1), np.float32)
        arrays["source_length"] = np.maximum(lengths, 1)
    if "expected_length" in needs:
        expected = [[segment.expected_length] for segment in segments]
        arrays["expected_length"] = pad_rows(expected, (shape[0], 1), np.float32)
    if "coverage" in needs:
        width = bucket(max(sizes), 32)
        arrays["source_mask"] = row_mask([range(size) for size in sizes], (shape[0], width))
        arrays["coverage"] = np.zeros((*shape, width), np.float32)
        for block, r, size in zip(arrays["coverage"], chunk, sizes, strict=False):
            block[: len(r.rows), :size] = np.asarray(r.columns.coverage)[r.rows]
    if "step_rewards" in needs:
        rewards = [segment.step_rewards or () for segment in segments]
        steps = bucket(max(map(len, rewards)), 64)
        arrays["step_rewards"] = pad_rows(rewards, (shape[0], steps), np.float32)
    if "earlier_score" in needs:
        arrays["earlier_score"] = padded([r.scores for r in chunk])
    if "sampled" in needs:
        arrays["sampled"] = pad_rows([[s.sampled] for s in segments], (shape[0], 1), bool)
    if "characters" in needs:
        arrays["characters"] = _characters(chunk, shape)
    return jax.device_put(Candidates(**arrays))


def _characters(
    chunk: Sequence[Ranking], shape: tuple[int, int]
) -> UInt32[np.ndarray, "sentence candidate character"]:
    texts = [["".join(text.split()) for text in ranking.texts] for ranking in chunk]
    longest = [max(map(len, row)) for row in texts]
    most, limit = max(longest), _MOST_CHARACTERS // shape[1]
    if most > limit:
        line = chunk[longest.index(most)].columns.segment.id
        raise JaxdebiasError(
            f"id {line} has a text of {most:,} characters, and mbr's limit for lists of this size "
            f"is {limit:,}. Choose a method without mbr, such as 'guard length-norm'"
        )
    width = bucket(most, 256, factor=4) if len(chunk) == 1 else bucket(most, 128)
    return pad_rows(texts, shape, f"U{width}").view(np.uint32).reshape(*shape, width)
