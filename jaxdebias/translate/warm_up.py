"""Compile ahead, by giving each step dummy work in every shape that it may meet."""

import itertools
from contextlib import suppress

import jax

from jaxdebias.errors import JaxdebiasError, check_count
from jaxdebias.lists.records import Hypothesis, Segment
from jaxdebias.runtime.shapes import bucket
from jaxdebias.search.requests import FuzzyTarget
from jaxdebias.text.lines import Line
from jaxdebias.tokenization.phrasing import phrase_of
from jaxdebias.translate.forced.forward import LARGEST_TREE, Pair, score_pairs
from jaxdebias.translate.options import WarmUpOptions
from jaxdebias.translate.part import Part
from jaxdebias.translate.pipeline import Pipeline


def warm_up(pipeline: Pipeline[WarmUpOptions]) -> None:
    options = pipeline.options
    direction, search, sentences = pipeline.direction, pipeline.search, options.sentences
    framing, positions = direction.framing, direction.facts.max_positions
    check_count("source_length", options.source_length, 1, positions)
    check_count("sentences", sentences, 1, 1_000_000)
    sentences *= 2 if pipeline.repairs else 1  # A faulty one is searched again as two.
    frame, empty = len(framing.before) + len(framing.after), Segment(id=0, hypotheses=())
    requests = search.requests([
        Part(Line(0, ""), empty, (0,) * min(size + frame, positions), range(size))
        for size in range(1, options.source_length + 1)
    ])  # fmt: skip
    if options.target_prefix:  # Such a request takes another program than the preview's.
        requests = [r._replace(has_users_prefix=True) for r in requests]
    search.engine.warm_up(requests, sentences)
    if pipeline.memory is not None:
        steered = [r._replace(fuzzy_targets=[FuzzyTarget([0], [0.0], 0.0)]) for r in requests]
        for aligned_too in (False, True):
            search.engine.warm_up([r._replace(aligned=aligned_too) for r in steered], sentences)
    aligned = [request._replace(aligned=True) for request in requests]
    if options.spans or options.keep or options.glossary or options.required:
        search.engine.warm_up(aligned, sentences)
    if options.spans or options.required or options.forbidden:
        some = [phrase_of(direction.tokenizer.target, "a", required=False)]
        search.engine.warm_up([request._replace(phrases=some) for request in aligned], sentences)

    width, longest = len(requests[-1].source), requests[-1].max_length
    passes = [(search.attention, longest, sentences)] if options.details else []
    if pipeline.memory is not None:
        passes.append((direction.attention(), longest, 4 * sentences))
    if options.required:  # The places for a phrase are scored together.
        nodes = max(longest, min(LARGEST_TREE - 1, positions))
        passes.append((direction.attention(), nodes, sentences * longest))
    for attention, most_tokens, most_pairs in passes:
        for source, target, count in itertools.product(
            {min(size, width) for size in _buckets(width, 32)},
            {min(size - 1, most_tokens) for size in _buckets(most_tokens + 1, 32)},
            _buckets(min(most_pairs, 256), 1, factor=4),
        ):
            eos = [direction.tokenizer.eos[0]] * target
            pairs = [Pair(0, [0] * source, range(n, n), eos) for n in range(count)]
            list(score_pairs(direction, attention, pairs))
    with jax.default_device(direction.device):
        _warm_up_ranking(pipeline, options, longest)


def _warm_up_ranking(pipeline: Pipeline, options: WarmUpOptions, longest: int) -> None:
    ranker, names = pipeline.rank, [term.name for term in options.terms]
    for feature in ranker.features.values():
        texts = ["a " * (size - 2) for size in _buckets(longest + 2, 32)]
        feature.score(texts, texts)
    for sources, steps, count in itertools.product(
        _buckets(options.source_length, 128),
        _buckets(longest, 128),
        _buckets(min(options.sentences, 1024) if ranker.method.needs_all_lists else 1, 1, factor=4),
    ):
        hypothesis = Hypothesis(
            "x", 0.0, 1, coverage=(0.0,) * sources, features=dict.fromkeys(names, 0.0)
        )
        segment = Segment(
            id=0,
            source="",
            source_length=sources,
            expected_length=sources,
            attention=pipeline.search.attention,
            step_rewards=(0.0,) * steps,
            hypotheses=(hypothesis,) * options.beam_size,
        )
        with suppress(JaxdebiasError):  # The method may read a feature that these lists lack.
            ranker.finish(ranker.saved([segment] * count))


def _buckets(most: int, smallest: int, factor: int = 2) -> set[int]:
    return {bucket(size, smallest, factor) for size in range(1, most + 1)}
