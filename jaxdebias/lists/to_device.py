"""Lay ragged lists out as the padded `Candidates` that a stage needs."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, UInt32

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.records import Segment
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.scoring.candidates import Candidates
from jaxdebias.scoring.coverage import CoverageFormula
from jaxdebias.scoring.method import format_stage
from jaxdebias.scoring.stage import Stage

_CHUNK = 2**16
"""Candidates on the device at a time."""

SHORTEST_TEXT = 128
"""Texts are padded to this many characters, or to twice, four times, ... as many."""

_CHARACTERS_PER_CANDIDATE = 32
"""Of text, these weigh on a chunk as much as one candidate."""
_MOST_CHARACTERS = 4_000_000
"""In one padded list. Comparing its texts then takes over a gigabyte."""

_REMEDIES = {
    "source": "its source. Give it with --source, or `with_sources`",
    "coverage": "coverage. `jaxdebias score` or `Translator.score_nbest` adds it",
    "source_length": "the source's length. Give the source with --source, or `with_sources`",
    "expected_length": "a predicted length. Translate or score with --length-predictor",
    "step_rewards": "the search's step rewards, which only `jaxdebias translate` records",
}


def check_needs(segment: Segment, stage: Stage) -> None:
    for need in sorted(stage.needs - {"characters", "earlier_score"}):
        feature = need.removeprefix("feature:")
        if need == "coverage":
            present = all(h.coverage is not None for h in segment.hypotheses)
        elif need == feature:
            present = getattr(segment, need) is not None
        else:
            present = all(feature in (h.features or ()) for h in segment.hypotheses)
        if not present:
            known = ", ".join(["length", "source_length", *(segment.hypotheses[0].features or ())])
            remedy = _REMEDIES.get(need, f"a feature {feature!r}. It has: {known}")
            raise JaxdebiasError(f"{stage.name} cannot rank id {segment.id}, which lacks {remedy}")

    if isinstance(stage, CoverageFormula) and (stage.layer, stage.head) != (None, None):
        held, layer = segment.attention, -1 if stage.layer is None else stage.layer
        if (
            not held
            or stage.head != held.head
            or layer not in (held.layer, held.layer - held.layers)
        ):
            raise JaxdebiasError(
                f"id {segment.id} holds coverage from another layer or head than "
                f"{format_stage(stage)} asks for. `jaxdebias score --layer L --head H` or "
                "`Translator.score_nbest` computes it"
            )


def chunks(
    lists: Sequence[Segment], needs: frozenset[str], *, whole: bool = False
) -> Iterator[Sequence[Segment]]:
    widest = max((len(segment.hypotheses) for segment in lists), default=1)
    if "characters" in needs:
        longest = max((len(h.text) for segment in lists for h in segment.hypotheses), default=0)
        widest *= 1 + longest // _CHARACTERS_PER_CANDIDATE
    size = max(1, len(lists) if whole else min(1024, _CHUNK // bucket(widest, factor=4)))
    for start in range(0, len(lists), size):
        yield lists[start : start + size]


def pack(chunk: Sequence[Segment], needs: frozenset[str]) -> Candidates:
    lists = [segment.hypotheses for segment in chunk]
    widest = max(map(len, lists))
    # 200 is a width of its own: the papers' widest beam, and the size of their MLP's minibatch.
    shape = (
        bucket(len(chunk), factor=4 if len(chunk) <= 1024 else 2),
        200 if 128 < widest <= 200 else bucket(widest, 8),
    )

    def column(read: Callable[..., float]) -> Float[np.ndarray, "sentence candidate"]:
        return pad_rows([list(map(read, hypotheses)) for hypotheses in lists], shape, np.float32)

    arrays: dict[str, Any] = {
        "log_prob": column(attrgetter("log_prob")),
        "length": np.maximum(column(attrgetter("length")), 1),
        "mask": row_mask(lists, shape),
        "features": {
            name: column(lambda h, name=name: h.features[name])
            for name in (need.partition(":")[2] for need in needs if need.startswith("feature:"))
        },
    }
    sizes = [segment.source_length or 0 for segment in chunk]
    if "source_length" in needs:
        lengths = pad_rows([[size] for size in sizes], (shape[0], 1), np.float32)
        arrays["source_length"] = np.maximum(lengths, 1)
    if "expected_length" in needs:
        expected = [[segment.expected_length] for segment in chunk]
        arrays["expected_length"] = pad_rows(expected, (shape[0], 1), np.float32)
    if "coverage" in needs:
        width = bucket(max(sizes), 32)
        arrays["source_mask"] = row_mask([range(size) for size in sizes], (shape[0], width))
        arrays["coverage"] = np.zeros((*shape, width), np.float32)
        for block, hypotheses, size in zip(arrays["coverage"], lists, sizes, strict=False):
            block[: len(hypotheses), :size] = [h.coverage for h in hypotheses]
    if "step_rewards" in needs:
        rewards = [segment.step_rewards or () for segment in chunk]
        steps = bucket(max(map(len, rewards)), 64)
        arrays["step_rewards"] = pad_rows(rewards, (shape[0], steps), np.float32)
    if "earlier_score" in needs:
        arrays["earlier_score"] = column(attrgetter("score"))
    if "characters" in needs:
        arrays["characters"] = _characters(chunk, shape)
    return jax.device_put(Candidates(**arrays))


def _characters(
    chunk: Sequence[Segment], shape: tuple[int, int]
) -> UInt32[np.ndarray, "sentence candidate character"]:
    texts = [["".join(h.text.split()) for h in segment.hypotheses] for segment in chunk]
    longest = [max(map(len, row)) for row in texts]
    if (most := max(longest)) * shape[1] > _MOST_CHARACTERS:
        raise JaxdebiasError(
            f"id {chunk[longest.index(most)].id} has a text of {most:,} characters, and mbr's "
            f"limit for lists of this size is {_MOST_CHARACTERS // shape[1]:,}. Choose a method "
            "without mbr, such as 'guard length-norm'"
        )
    width = bucket(most, SHORTEST_TEXT)
    return pad_rows(texts, shape, f"U{width}").view(np.uint32).reshape(*shape, width)
