"""Measure a model by making it copy lists of names and numbers.

Any translation model can do that, in any language, and the right alignment is known. Two neighbours
swap places in each list, so that a head which merely moves along the source does not pass.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxdebias.models.fast_output import Preview, missed_probability
from jaxdebias.models.interface import Model
from jaxdebias.models.prefix_tree import PrefixTree, prefix_tree
from jaxdebias.runtime.compilation import program
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask
from jaxdebias.translate.direction import Direction

_NAMES = (
    "Paris Maria Toyota Berlin Obama Madrid Kim Google London Ivan Oslo Sony Ahmed Lima Siemens "
    "Anna Tokyo Nokia David Dublin Chen Boeing Sara Chicago Peter Manila Samsung Elena Toronto Ali "
    "Airbus Sydney Robert Nairobi Intel Laura Boston Singh Honda Milan Thomas Delhi Nina Amsterdam "
    "Tanaka Volvo Miami Oscar"
)
_LISTS, _ITEMS = 12, 8
_MOST_TOKENS, _SMALLEST_SHAPE = 48, 64
_HEADS = 8
"""The mean of this many aligns better than the best one, and fewer than four are unsafe."""
_USUAL_SHARE, _MOST_LEAST_ATTENTION = 0.35, 0.12
"""A hallucination gets under this share of the attention that the lists get, and under this."""
_HARDER = 2.0
"""The nats by which `X1` must be harder to copy than a number, for numbers to take its place."""
_MOST_MISSED = 0.02
"""The probability of likely tokens that a preview may miss at an average step."""


class _Task(NamedTuple):
    """One list as the model reads it and is made to write it."""

    source: list[int]
    target: list[int]
    text: range
    links: Bool[np.ndarray, "step source"]
    """Which tokens belong to the same item."""


class _Reading(NamedTuple):
    task: _Task
    log_probs: Float[np.ndarray, " step"]
    attention: Float[np.ndarray, "layer head step source"]
    missed: Float[np.ndarray, " step"]


def probe(
    direction: Direction, preview: Preview | None, phrases: tuple[Sequence[str], Sequence[str]]
) -> dict[str, Any]:
    """The fields of a profile that this measures. A model that cannot take part gives none.

    The `phrases` are a few in the source's language and in the target's, or none. They try the
    preview in the target's own script.
    """
    tasks = [_task(direction, (items, items), swapped) for items, swapped in _lists()]
    if not all(task.links.any() for task in tasks):
        return {}
    tasks.append(_task(direction, phrases, None) if all(phrases) else tasks[0])
    *lists, letters, numbers, translated = readings = list(_read(direction, tasks, preview))
    if not all(np.isfinite(each.attention).all() for each in readings):
        return {}
    heads = _best_heads(lists)
    layers, places, _ = map(list, zip(*heads, strict=True))
    on_text = [each.attention[layers, places][..., each.task.text].sum(axis=2) for each in lists]
    usual = float(np.concatenate(on_text, axis=1).mean())
    missed = np.concatenate([each.missed for each in lists]).mean()
    missed = max(missed, translated.missed.mean())
    prefers_numbers = _log_prob_of_item(letters) < _log_prob_of_item(numbers) - _HARDER
    return {
        "alignment_heads": heads,
        "least_attention": round(min(_USUAL_SHARE * usual, _MOST_LEAST_ATTENTION), 2),
        "placeholder_style": "number" if prefers_numbers else "letter",
        "preview": preview is not None and bool(missed <= _MOST_MISSED),
    }


def _lists() -> Iterator[tuple[list[str], int | None]]:
    """Each with the first of the two items that swap. The last two hold placeholder tokens."""
    names = iter(_NAMES.split())
    numbers = (str(n * 7919 % (2000 if n % 2 else 100) + 11) for n in itertools.count(1))
    for number in range(_LISTS):
        kinds = (names if (number + place) % 4 < 2 else numbers for place in range(_ITEMS))
        yield [next(kind) for kind in kinds], number % (_ITEMS - 1)
    yield ["Paris", "X1", "X2", "X3"], None
    yield ["Paris", "23", "26", "29"], None


def _task(direction: Direction, items: Sequence[Sequence[str]], swapped: int | None) -> _Task:
    """`items` has those of the source, and those of the target."""
    tokenizer, framing = direction.tokenizer, direction.framing
    before = framing.before or tuple(framing.tags.values())[:1]
    frame = len(before + framing.after + framing.forced)
    room = min((direction.facts.max_positions - frame) // 2 - 1, _MOST_TOKENS)

    # A comma follows each item. It has no one source, so it is linked to nothing.
    sides = [
        [(side.encode(f" {item}"), side.encode(f" {item},")) for item in own]
        for side, own in zip((tokenizer.source, tokenizer.target), items, strict=True)
    ]
    sizes = np.cumsum([[len(whole) for _, whole in side] for side in sides], axis=1).max(axis=0)
    count = int((sizes <= room).sum())
    order = list(range(count))
    if swapped is not None and count > 1:
        first = swapped % (count - 1)
        order[first : first + 2] = first + 1, first

    def laid_out(side: int, start: Sequence[int], order: list[int]) -> tuple[list[int], list[int]]:
        """The tokens, and the item of each."""
        tokens, owners = list(start), [-1] * len(start)
        for item in order:
            bare, whole = sides[side][item]
            tokens += whole
            owners += [item if place < len(bare) else -1 for place in range(len(whole))]
        return tokens, owners

    source, read = laid_out(0, before, sorted(order))
    target, written = laid_out(1, framing.forced, order)
    links = np.equal.outer([*written, -1], [*read, *[-1] * len(framing.after)])
    links &= np.array([*written, -1])[:, None] >= 0
    text = range(len(before), len(source))
    return _Task([*source, *framing.after], [*target, tokenizer.eos[0]], text, links)


def _read(direction: Direction, tasks: list[_Task], preview: Preview | None) -> Iterator[_Reading]:
    """One list at a time, since all heads of a large model take much room."""
    width = bucket(max(len(task.source) for task in tasks), _SMALLEST_SHAPE)
    width = min(width, direction.facts.max_positions)
    nodes = bucket(max(len(task.target) for task in tasks) + 1, _SMALLEST_SHAPE)
    for task in tasks:
        tree, _ = prefix_tree(direction.framing.start, [task.target], nodes)
        source = pad_rows([task.source], (1, width), np.int32), row_mask([task.source], (1, width))
        with jax.default_device(direction.device):
            arrays = jax.device_put((*source, PrefixTree(*(column[None] for column in tree))))
            found = _probe_pass(direction.models[direction.device], preview, *arrays)
        log_probs, attention, missed = jax.device_get(found)
        steps, places = task.links.shape
        yield _Reading(
            task, log_probs[1 : steps + 1], attention[:, :, :steps, :places], missed[:steps]
        )


@program()
def _probe_pass(
    model: Model,
    preview: Preview | None,
    source: Int[Array, "1 source"],
    mask: Bool[Array, "1 source"],
    tree: PrefixTree,
) -> tuple[Float[Array, " node"], Float[Array, "layer head node source"], Float[Array, " node"]]:
    forced = model.score_targets(source, mask, tree)
    missed = jnp.zeros_like(forced.log_probs)
    if preview is not None:
        missed = missed_probability(preview, forced.states, tree.has_children, forced.logits)
    return forced.log_probs[0], jnp.concatenate(forced.attention), missed[0]


def _best_heads(lists: Sequence[_Reading]) -> tuple[tuple[int, int, int], ...]:
    """Score each head by the attention that a copied token pays to its own item."""

    def paid(each: _Reading, delay: int) -> Float[np.ndarray, "layer head"]:
        links = np.roll(each.task.links, delay, axis=0)  # The last step writes EOS, and has none.
        return np.einsum("lhts,ts->lh", each.attention, links)

    scores = np.array([np.sum([paid(each, delay) for each in lists], axis=0) for delay in (0, 1)])
    best = np.argsort(-scores.max(axis=0), axis=None, kind="stable")[:_HEADS]
    heads = (divmod(place, scores.shape[2]) for place in sorted(best.tolist()))
    return tuple((layer, head, int(scores[:, layer, head].argmax())) for layer, head in heads)


def _log_prob_of_item(reading: _Reading) -> float:
    """The mean over a list's three placeholder tokens, which follow a name."""
    links = reading.task.links
    is_placeholder = links.any(axis=1) & ~links[:, reading.task.text.start]
    return float(reading.log_probs[is_placeholder].sum()) / 3
