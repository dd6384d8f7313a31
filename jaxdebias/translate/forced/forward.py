"""Forced scoring on the devices: what a model makes of targets that it is given."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxdebias.errors import JaxdebiasError
from jaxdebias.lists.records import AttentionMap
from jaxdebias.models.attention import AlignmentHead, aligned_by_delay, chosen_map
from jaxdebias.models.interface import Facts, Model
from jaxdebias.models.prefix_tree import PrefixTree, prefix_tree
from jaxdebias.runtime.compilation import program
from jaxdebias.runtime.shapes import bucket, pad_rows, row_mask, shared_length
from jaxdebias.runtime.workers import run_workers
from jaxdebias.search.planning import capacity_of
from jaxdebias.tokenization.tokenizer import Tokenizer
from jaxdebias.translate.direction import Direction
from jaxdebias.translate.forced.words import Side
from jaxdebias.translate.part import Part
from jaxdebias.translate.translation import Scored

LARGEST_TREE = 256
"""The most nodes in a tree of targets. Attention takes time by their square."""
_LOGITS_AT_ONCE = {"cpu": 2**24}
_LOGITS_ON_ACCELERATOR = 2**28


class Pair(NamedTuple):
    line: int
    source: Sequence[int]
    span: range
    target: Sequence[int]


class _Chunk(NamedTuple):
    trees: list[list[int]]
    """For each tree, the indices of its pairs. They share a source, and are sorted by target."""
    rows: int
    width: int
    nodes: int


class _Pass(NamedTuple):
    log_probs: Float[np.ndarray, " step"]
    attention: Float[np.ndarray, "step source"]
    aligned: Float[np.ndarray, "step source"]


def score_pairs(
    direction: Direction, attention: AttentionMap, pairs: Sequence[Pair]
) -> Iterator[tuple[int, Scored]]:
    """Yield each pair's index and result, in no fixed order."""
    for index, found in _passes(direction, attention, pairs):
        yield index, _scored(pairs[index], found, direction.tokenizer)


def log_probs_of(direction: Direction, pairs: Sequence[Pair]) -> list[float]:
    """The log-probability of each pair's target, in order."""
    passes = dict(_passes(direction, direction.attention(), pairs))
    return [float(passes[index].log_probs.sum(dtype=np.float64)) for index in range(len(pairs))]


def pair_for(part: Part, target: Sequence[int], direction: Direction) -> Pair:
    """The part's source with as much of this target as the model has room for."""
    room = direction.room_after(part.tokens)
    return Pair(part.line.number, part.tokens, part.span, target[:room])


def _passes(
    direction: Direction, attention: AttentionMap, pairs: Sequence[Pair]
) -> Iterator[tuple[int, _Pass]]:
    models, start = direction.models, direction.framing.start
    coverage, heads = (attention.layer, attention.head), direction.profile.alignment_heads

    def score_chunk(chunk: _Chunk, device: jax.Device) -> Iterator[tuple[int, _Pass]]:
        sources, shape = [pairs[tree[0]].source for tree in chunk.trees], (chunk.rows, chunk.width)
        built = [
            prefix_tree(start, [pairs[i].target for i in tree], chunk.nodes) for tree in chunk.trees
        ]
        columns = zip(*(tree for tree, _ in built), strict=True)
        trees = PrefixTree(*(pad_rows(c, (chunk.rows, chunk.nodes), np.int32) for c in columns))
        arrays = jax.device_put(
            (pad_rows(sources, shape, np.int32), row_mask(sources, shape), trees)
        )
        forced = _forced_pass(models[device], *arrays, coverage=coverage, heads=heads)
        results = jax.device_get(forced)
        for indices, (tree, paths), log_probs, weights, aligned in zip(
            chunk.trees, built, *results, strict=False
        ):
            for index, path in zip(indices, paths, strict=True):
                parents, line = tree.parent[path], pairs[index].line + 1
                found = _Pass(log_probs[path], weights[parents], aligned[parents])
                found.log_probs[: len(direction.framing.forced)] = 0
                if not np.isfinite(found.log_probs).all():
                    raise JaxdebiasError(f"the model gave NaN or infinity on line {line}")
                yield index, found

    chunks = _chunks(pairs, direction.facts, direction.device)
    return run_workers(score_chunk, chunks, capacity_of(list(models)).workers)


def _trees(pairs: Sequence[Pair]) -> Iterator[tuple[list[int], int]]:
    """Group pairs by source into trees of shared prefixes. Yields their indices and node count."""
    by_source = defaultdict(list)
    for index, pair in enumerate(pairs):
        by_source[tuple(pair.source), pair.span.start].append(index)
    for indices in by_source.values():
        members, size = list[int](), 1
        for index in sorted(indices, key=lambda index: tuple(pairs[index].target)):
            target = pairs[index].target
            new = len(target) - (shared_length(pairs[members[-1]].target, target) if members else 0)
            if members and size + new > LARGEST_TREE:
                yield members, size
                members, size, new = [], 1, len(target)
            members.append(index)
            size += new
        yield members, size


def _chunks(pairs: Sequence[Pair], facts: Facts, device: jax.Device) -> list[_Chunk]:
    if pair := next((pair for pair in pairs if len(pair.target) > facts.max_positions), None):
        raise JaxdebiasError(
            f"the target of line {pair.line + 1} has {len(pair.target):,} tokens, and this "
            f"model's limit is {facts.max_positions:,}"
        )
    by_shape = defaultdict(list)
    for members, size in _trees(pairs):
        by_shape[bucket(len(pairs[members[0]].source), 32), bucket(size, 32)].append(members)

    budget, chunks = _LOGITS_AT_ONCE.get(device.platform, _LOGITS_ON_ACCELERATOR), []
    for (width, nodes), trees in by_shape.items():
        most = bucket(budget // (max(nodes, width) * facts.vocab_size) + 1) // 2 or 1
        rows = min(most, 256, bucket(len(trees), factor=4))
        chunks += [
            _Chunk(trees[at : at + rows], rows, width, nodes) for at in range(0, len(trees), rows)
        ]
    return chunks


@program()
def _forced_pass(
    model: Model,
    source: Array,
    mask: Array,
    trees: PrefixTree,
    *,
    coverage: tuple[int, int | None],
    heads: Sequence[AlignmentHead],
) -> tuple[Array, Array, Array]:
    """Each node's log-probability, the attention of the step that reads it, and its alignment."""
    log_probs, maps, *_ = model.score_targets(source, mask, trees)
    as_written, as_read = aligned_by_delay(maps, heads)
    sentence, is_start = jnp.arange(len(source))[:, None], trees.depth[..., None] == 0
    aligned = as_read + jnp.where(is_start, 0, as_written[sentence, trees.parent])
    return log_probs, chosen_map(maps, *coverage), aligned


def _scored(pair: Pair, found: _Pass, tokenizer: Tokenizer) -> Scored:
    span = slice(pair.span.start, pair.span.stop)
    text = pair.source[span]
    return Scored(
        tokens=tuple(pair.target),
        target_pieces=tuple(map(tokenizer.target.piece, pair.target)),
        source_pieces=tuple(map(tokenizer.source.piece, text)),
        token_log_probs=found.log_probs,
        attention=found.attention[:, span].copy(),
        _aligned=found.aligned[:, span].copy(),
        _sides=(Side(tokenizer.source, tuple(text)), Side(tokenizer.target, tuple(pair.target))),
    )
