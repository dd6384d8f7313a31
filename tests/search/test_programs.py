"""What accelerators rely on, checked on whichever device is at hand."""

import dataclasses
import functools
import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxdebias as jd
from jaxdebias.checkpoints import load
from jaxdebias.regression import REGRESSORS
from jaxdebias.runtime import compilation
from jaxdebias.scoring.method import as_method
from jaxdebias.search import engine, planning, programs, slots
from jaxdebias.search.options import SearchOptions
from jaxdebias.search.requests import Request
from jaxdebias.search.rules import rules_for
from jaxdebias.search.state import Shape, new_task
from jaxdebias.search.step import search_step
from tests.support import searches as s

OPTIONS = {"beam_size": 4, "max_length": 12, "batch_size": 2}


def rules(method="raw", vocab_size=s.VOCABULARY):
    return rules_for(as_method(method), SearchOptions(beam_size=4), [s.EOS], vocab_size, True)


def no_arrivals(shape, rules):
    return (
        new_task([], shape.refill, shape, rules),
        np.full(shape.refill, shape.slots, "i4"),
        np.int32(0),
    )


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Grows by one whenever JAX lowers a program."""
    monkeypatch.setattr(compilation, "programs_folder", lambda: tmp_path)
    seen = []

    def listen(event, duration, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            seen.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


def test_no_hidden_transfer_between_host_and_device():
    model = s.fast_cache()
    with jax.transfer_guard("disallow"):
        nbest = s.search(model, method="cs:alpha=0.6,beta=0.3", **OPTIONS)
    assert [len(segment.hypotheses) for segment in nbest] == [4] * len(s.SOURCES)


def test_a_new_weight_compiles_nothing(compilations):
    s.search(s.fast_cache(), method="cs:alpha=0.6,beta=0.3 s-hsr:regressor=linear", **OPTIONS)
    compilations.clear()
    s.search(s.fast_cache(), method="cs:alpha=0.25 s-hsr:regressor=linear,alpha=0.7", **OPTIONS)
    assert compilations == []


def test_mixed_lengths_compile_at_most_three_loops(compilations):
    rng = np.random.default_rng(0)
    sources = [[*rng.integers(2, 6, length), 1] for length in rng.integers(1, 128, 120)]
    s.search(s.fast_cache(), sources, beam_size=3, max_length=3, batch_size=2)
    assert 1 <= compilations.count("jit(stored_advance)") <= 3
    assert len(compilations) <= 3 + 3 + 2  # Loops, empty states and reranking.


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
def test_a_warm_up_is_short_and_nothing_compiles_after_it(tiny, compilations):
    tiny.warm_up(sentences=16, beam_size=4, max_length=12)
    assert len(compilations) <= 20
    compilations.clear()
    rng = random.Random(0)
    for count in (1, 1, 2, 2, 3, 5, 9, 16):
        sizes = [rng.choice([1, 5, 30, 63, 64, 65, 128]) for _ in range(count)]
        tiny.translate([("a " * size)[:size] for size in sizes], beam_size=4, max_length=12)
    assert compilations == []


@pytest.mark.filterwarnings("ignore::jaxdebias.JaxdebiasWarning")
def test_a_warm_up_covers_details_and_any_few_banned_tokens(tiny, compilations):
    options = {"beam_size": 2, "method": "cs", "max_length": 9, "details": True}
    tiny.warm_up(source_length=30, sentences=2, banned_tokens=[5], **options)
    compilations.clear()
    tiny.translate("The house is small.", banned_tokens=[5, 6, 7], **options)
    tiny.translate(["OK", "The house is small."], banned_tokens=[8], **options)
    assert compilations == []


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_the_search_lowers_for_accelerators_with_no_loop_in_the_model(
    saved, platform, dtype, monkeypatch
):
    monkeypatch.setattr(load, "arithmetic_for", lambda *_: {"dtype": dtype, "accelerator": True})
    model, shape = (
        load.load_checkpoint(saved("marian").folder, dtype="auto").model,
        Shape(8, 4, 32, 48, aligned=True, steps_per_check=4),
    )
    model = model.with_alignment([(-1, 0, 0)])
    chosen = programs.fitted(rules("guard ln+cs", model.facts.vocab_size), shape)
    state = programs.empty_state.eval_shape(model, chosen, shape=shape)
    leaves, structure = jax.tree.flatten((model, chosen, state, *no_arrivals(shape, chosen)))
    flat = jax.jit(
        lambda *leaves: jax.tree.leaves(programs.advance(*structure.unflatten(leaves), shape=shape))
    )
    text = jax.export.export(flat, platforms=[platform])(*leaves).mlir_module()
    # JAX 0.12 gives a GPU's cumulative sums a loop as their definition, which XLA does not use.
    own = [each for each in text.split("func.func") if not each.startswith(" private @chlo.scan")]
    assert "".join(own).count("stablehlo.while") == 2  # Over the checks, and over their steps.
    if platform == "cuda":
        assert ("HIGHEST" in text) == (dtype == "float32")
        return
    step = jax.jit(lambda *leaves: jax.tree.leaves(search_step(*structure.unflatten(leaves)[:3])))
    assert (
        "stablehlo.scatter" not in jax.export.export(step, platforms=["tpu"])(*leaves).mlir_module()
    )


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_hsr_lowers_for_accelerators(regressor):
    array = jax.ShapeDtypeStruct((40, 50), jnp.float32)
    debias = jax.jit(lambda y, x: jd.hsr(y, x, regressor=regressor))
    exported = jax.export.export(debias, platforms=["cuda", "tpu"])(array, array)
    assert exported.out_avals[0].shape == (40, 50)
    products = [line for line in exported.mlir_module().splitlines() if "dot_general " in line]
    assert all("HIGHEST" in line for line in products)


def test_the_state_is_donated():
    shape, chosen = Shape(2, 4, 32, 112), jax.device_put(rules())
    state = programs.empty_state(s.fast_cache(), chosen, shape=shape)
    arrivals = jax.device_put(no_arrivals(shape, chosen))
    programs.advance(s.fast_cache(), chosen, state, *arrivals, shape=shape)
    assert all(array.is_deleted() for array in jax.tree.leaves(state.cache))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Cramped(s.EncoderDecoder):
    """Starts with a pool that holds little more than one path."""

    def init_cache(self, memory, *, beam_size, steps, headroom):
        cache = super().init_cache(memory, beam_size=beam_size, steps=steps, headroom=headroom)
        nodes = len(cache.ancestors) * 6 * headroom
        return cache._replace(layers=jax.tree.map(lambda pool: pool[:nodes], cache.layers))


def test_a_full_pool_is_caught_and_the_sentence_repeated(monkeypatch):
    headrooms, run_batch = [], slots.run_batch

    def watched(model, rules, requests, shape):
        headrooms.append(shape.headroom)
        return run_batch(model, rules, requests, shape)

    monkeypatch.setattr(slots, "run_batch", watched)
    model = Cramped(s.transformer())
    (segment,) = s.search(model, s.SOURCES[:1], beam_size=4, max_length=12)
    assert max(headrooms) > 1
    s.assert_same(segment, s.numpy_beam_search(s.SOURCES[0], 4, 12)[0])


def test_out_of_memory_halves_the_batch(monkeypatch):
    run_batch, fitting = slots.run_batch, [1]

    def limited(model, rules, requests, shape):
        if shape.slots > fitting[0]:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return run_batch(model, rules, requests, shape)

    monkeypatch.setattr(slots, "run_batch", limited)
    one_worker = planning.Capacity(jax.devices()[:1], 64, 2**30)
    monkeypatch.setattr(engine, "capacity_of", lambda *_: one_worker)
    with pytest.warns(jd.JaxdebiasWarning, match="out of memory"):
        nbest = s.search(s.fast_cache(), **OPTIONS)
    for source, segment in zip(s.SOURCES, nbest, strict=True):
        s.assert_same(segment, s.numpy_beam_search(source, 4, 12)[0])
    fitting[0] = 0
    with pytest.raises(jd.JaxdebiasError, match="out of memory for one sentence"):
        s.search(s.fast_cache(), s.SOURCES[:1], **OPTIONS)


def test_batch_size_follows_the_memory_budget():
    requests = [Request([2] * 20, range(19), 0, 40)] * 5000

    def fitting(budget):
        capacity = planning.Capacity(
            workers=jax.devices()[:1] * 2, rows=4096, bytes_per_worker=budget
        )
        planner = planning.Planner(s.fast_cache(), rules(), capacity, SearchOptions(beam_size=4))
        batches = planner.plan(dict(enumerate(requests)))
        assert sorted(index for batch in batches for index in batch.indices) == list(range(5000))
        state = programs.empty_state.eval_shape(s.fast_cache(), rules(), shape=batches[0].shape)
        held = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
        assert held <= budget or batches[0].shape.slots == 1
        return batches[0].shape.slots

    assert fitting(1) == 1 < fitting(2**21) < fitting(2**24) < fitting(2**33) == 1024


def test_groups_of_slots_refill_together():
    options = OPTIONS | {"batch_size": 48}
    nbest = s.search(s.fast_cache(), s.SOURCES * 41, **options)
    expected = [s.numpy_beam_search(source, 4, 12)[0] for source in s.SOURCES]
    for segment, paths in zip(nbest, expected * 41, strict=True):
        s.assert_same(segment, paths)


def test_small_options_compile_nothing(compilations):
    search = functools.partial(s.search, s.fast_cache(), beam_size=4, method="guard length-norm")
    search(max_length=9)
    compilations.clear()
    search(max_length=30, min_length=3, n_best=2, patience=2)
    search(max_length=2, banned_tokens=[2, 3], no_repeat_ngram_size=2)
    search(max_length=4000, banned_tokens=[5] * 99, no_repeat_ngram_size=1)
    assert compilations == []


def test_an_output_that_needs_more_steps_than_its_batch_has_gets_them():
    requests = {0: Request(s.SOURCES[0], range(3), s.START, max_length=12)}
    finished = slots.run_with_retries(s.fast_cache(), rules(), requests, Shape(1, 4, 32, steps=3))
    ((_, found),) = itertools.chain(*finished)
    paths, rewards = s.numpy_beam_search(s.SOURCES[0], 4, 12)
    assert len(rewards) > 3
    assert [tuple(found.tokens_of(row)) for row in range(4)] == [path.tokens for path in paths]


def test_the_alignment_of_each_hypothesis_is_its_attention_at_each_step():
    requests = {
        n: Request(source, range(len(source) - 1), s.START, 12, aligned=True)
        for n, source in enumerate(s.SOURCES)
    }
    model = s.fast_cache().with_alignment([(-1, 0, 1), (-1, 1, 1)])
    shape = Shape(2, 4, 32, 16, aligned=True)
    for n, found in itertools.chain(*slots.run_batch(model, rules("guard"), requests, shape)):
        for row, tokens in enumerate(map(found.tokens_of, range(4))):
            prefixes = (tuple(tokens[:step]) for step in range(len(tokens)))
            expected = [s.next_token(tuple(s.SOURCES[n]), prefix)[1] for prefix in prefixes]
            np.testing.assert_allclose(found.alignment[row, : len(tokens)], expected, atol=1e-5)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Bottomless(s.EncoderDecoder):
    def step(self, *arguments):
        output = super().step(*arguments)
        return output._replace(overflowed=output.overflowed | True)


def test_overflowed_sentences_are_retried_together_and_not_for_ever(monkeypatch):
    tries, run_batch = [], slots.run_batch

    def watched(model, rules, requests, shape):
        tries.append((len(requests), shape.slots))
        return run_batch(model, rules, requests, shape)

    monkeypatch.setattr(slots, "run_batch", watched)
    monkeypatch.setattr(slots, "_MOST_HEADROOM", 4)
    requests, shape = dict.fromkeys(range(8), Request([2, 1], range(1), 0, 4)), Shape(16, 4, 32, 16)
    with pytest.raises(jd.JaxdebiasError, match="still overflows"):
        list(slots.run_with_retries(Bottomless(s.transformer()), rules(), requests, shape))
    assert tries == [(8, 16), (8, 4)]


def test_a_budget_that_one_sentence_exceeds_is_named_before_the_search():
    with pytest.raises(jd.JaxdebiasWarning, match=r"budget is 1 MiB.* need about \d+ MiB"):
        s.search(s.fast_cache(), [[2] * 100], beam_size=1024, memory_budget=2**20)


def test_an_accelerators_budget_leaves_room_for_the_weights():
    class Card:
        platform = "gpu"

        def memory_stats(self):
            return {"bytes_limit": 16 * 2**30}

    capacity = planning.capacity_of([Card()], None, weights=12 * 2**30)
    assert capacity.bytes_per_worker * len(capacity.workers) == 2 * 2**30
    Card.memory_stats = lambda self: None
    assert planning.capacity_of([Card()], None, weights=12 * 2**30).bytes_per_worker == 2**30
