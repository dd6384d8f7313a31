"""Each instruction set that this machine has, against NumPy and plain JAX."""

import functools
import os
import shlex
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hatch_build
import jaxdebias as jd
from jaxdebias.checkpoints.load import arithmetic_for
from jaxdebias.kernels import calls, selection
from jaxdebias.kernels.packing import Arena, pack
from jaxdebias.kernels.quantization import integer_product, quantize
from jaxdebias.models.config import ACTIVATIONS
from jaxdebias.runtime import workers

pytestmark = pytest.mark.skipif(not selection.in_use(), reason="there are no kernels here")
project = jax.jit(calls.project, static_argnums=4)
normalize = jax.jit(calls.normalize, static_argnums=3)
project_logits, attend, in_plain_jax = map(
    jax.jit, (calls.project_logits, calls.attend, integer_product)
)
project_listed = jax.jit(calls.project_listed)
leading_outputs = jax.jit(calls.leading_outputs, static_argnums=4)
BASELINES = ("avx2", "neon")
SIZES = [(1, 1, 1), (5, 7, 3), (16, 64, 64), (17, 130, 65), (33, 96, 200), (300, 520, 70)]


@pytest.fixture(params=selection.INSTRUCTION_SETS)
def instruction_set(request):
    best = selection.in_use()
    if not selection.select(request.param):
        pytest.skip(f"this processor lacks {request.param}")
    yield request.param
    selection.select(best)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def packed(weight):
    return jax.device_put(pack(weight, Arena()))


@pytest.mark.parametrize(("rows", "width", "outputs"), SIZES)
def test_products(instruction_set, rows, width, outputs):
    weight, x = normal(outputs, width), normal(1, rows, width, seed=1)
    exact = x[0].astype(np.float64) @ weight.T
    np.testing.assert_allclose(project(packed(weight), x)[0], exact, atol=3e-4)
    rounded = quantize(weight)
    found = np.asarray(project(packed(rounded), x)[0])
    np.testing.assert_allclose(found, exact, atol=0.08 * width**0.5)
    # An input that lies midway between two steps may round either way.
    agreeing = np.isclose(found, in_plain_jax(rounded, x[0]), atol=2e-4).all(axis=1)
    assert agreeing.mean() > 0.95


@pytest.mark.parametrize(("rows", "width", "outputs"), SIZES[1::2])
def test_products_in_bfloat16(instruction_set, rows, width, outputs):
    weight, x = normal(outputs, width).astype(jnp.bfloat16), normal(1, rows, width, seed=1)
    exact = x[0].astype(np.float64) @ weight.astype(np.float64).T
    np.testing.assert_allclose(project(packed(weight), x)[0], exact, atol=3e-4)
    np.testing.assert_array_equal(packed(weight).rows(jnp.arange(outputs)), weight)


@pytest.mark.parametrize("form", [np.asarray, quantize])
def test_a_row_gets_the_same_bits_alone_and_among_sparse_or_dense_rows(instruction_set, form):
    matrix, dense = packed(form(normal(70, 512))), normal(1, 40, 512, seed=1)
    sparse = np.maximum(dense - 2, 0)
    for row in (dense[:, :1], sparse[:, :1]):
        for others in (dense, sparse):
            found = project(matrix, np.concatenate([row, others], axis=1))
            np.testing.assert_array_equal(found[:, :1], project(matrix, row))


def test_sums_in_16_bits_cannot_overflow_where_inputs_follow_the_weights(instruction_set):
    weight = normal(64, 256) * (np.arange(256) < 32)  # All of the length lies in one run.
    rounded = quantize(weight := np.concatenate([weight, -weight]))
    x = weight / rounded.scales.inputs**2  # Once scaled, each row is parallel to its weights.
    np.testing.assert_allclose(project(packed(rounded), x[None])[0], x @ weight.T, atol=1)


def test_every_instruction_set_gives_the_same_bits(instruction_set):
    if instruction_set in BASELINES:
        pytest.skip("the other sets are compared with this one")
    x, keys = normal(2, 19, 192), normal(2, 48, 3, 64, seed=1).astype(np.float16)
    queries, bias = x.reshape(2, 19, 3, 64), normal(2, 3, 1, 48)
    paths = np.random.default_rng(0).integers(0, 48, (2, 19, 48))
    shared, nodes = (keys.transpose(0, 2, 3, 1), keys.swapaxes(1, 2)), [np.concatenate(keys)] * 2

    live = np.ones(x.shape[:2], bool)

    def results():
        matrices = [packed(form(normal(1300, 192))) for form in (np.asarray, quantize)]
        return jax.device_get([
            *(project(matrix, x, None, None, "gelu_new") for matrix in matrices),
            *(project_logits(matrix, x, None, None) for matrix in matrices),
            project_listed(matrices[1].unpacked(), x, live, None, paths[:, :1].repeat(4, axis=2)),
            leading_outputs(matrices[1], x, live, normal(1300), 64),
            attend(queries, *shared, bias, paths[..., 0]),
            attend(queries, *nodes, bias, paths[..., 0], paths),
            normalize(x, x[0, 0], x[0, 1], 1e-5),
        ])  # fmt: skip

    found = results()
    assert any(map(selection.select, BASELINES))
    jax.tree.map(np.testing.assert_array_equal, found, results())


@pytest.mark.parametrize("lists", [1, 9])
def test_listed_tokens_get_the_bits_that_the_whole_layer_gives_them(instruction_set, lists):
    matrix, x, bias = packed(quantize(normal(320, 128))), normal(2, 9, 128, seed=1), normal(320)
    rng, live = np.random.default_rng(0), np.arange(18).reshape(2, 9) != 4
    tokens = rng.integers(0, 320, (2, lists, 192), np.int32)
    tokens[np.arange(192) >= rng.integers(1, 193, (2, lists, 1))] = -1
    whole = np.asarray(project_logits(matrix, x, live, bias)[0])
    expected = np.where(tokens < 0, -np.inf, np.take_along_axis(whole, tokens, axis=2))[live]
    logits, peaks, sums = jax.device_get(project_listed(matrix.unpacked(), x, live, bias, tokens))
    np.testing.assert_array_equal(logits[live], expected)
    np.testing.assert_array_equal(peaks[live], expected.reshape(-1, 3, 64).max(axis=2))
    np.testing.assert_allclose(sums[live], np.logaddexp.reduce(expected, axis=1), atol=1e-4)


@pytest.mark.parametrize("slope", [0, -0.1])  # With a slope, the highest outputs lie together.
def test_the_leading_outputs_are_the_highest(instruction_set, slope):
    matrix, x = packed(quantize(normal(5000, 64))), normal(2, 30, 64, seed=1)
    bias, live = slope * np.arange(5000, dtype=np.float32), np.arange(60).reshape(2, 30) % 7 > 0
    leaders = np.asarray(leading_outputs(matrix, x, live, bias, 128))
    assert (leaders[~live] == -1).all()
    for row, outputs in zip(leaders[live], project(matrix, x, live, bias)[live], strict=True):
        count = (row >= 0).sum()
        assert count >= 60
        assert row[:count].tolist() == sorted(np.argsort(-outputs)[:count].tolist())


@pytest.mark.parametrize("bias", [None, normal(48, seed=2)])
def test_the_norm(instruction_set, bias):
    x, weight = 3 + normal(2, 5, 48), normal(48, seed=1)
    centred = x if bias is None else x - x.mean(axis=2, keepdims=True)
    expected = centred / np.sqrt(np.square(centred).mean(axis=2, keepdims=True) + 0.1) * weight
    found = normalize(x, weight, bias, 0.1)
    np.testing.assert_allclose(found, expected if bias is None else expected + bias, atol=1e-5)


def test_indices_out_of_range_are_held_to_the_nearest_in_range(instruction_set):
    queries, nodes, bias = normal(1, 2, 1, 16), normal(5, 1, 16, seed=1), normal(1, 1, 1, 16)
    counts, paths = np.int32([[10**9, -3]]), np.resize(np.int32([-(10**9), 2, 10**9]), (1, 2, 16))
    found = attend(queries, nodes, nodes, bias, counts, paths)
    expected = attend(queries, nodes, nodes, bias, counts.clip(0, 16), paths.clip(0, 4))
    np.testing.assert_array_equal(found[0], expected[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_keys_and_values_are_stored_as_numpy_would(instruction_set, dtype):
    keys, values = normal(2, 2, 5, 3, 32)
    found = jax.jit(calls.lay_out, static_argnums=2)(keys, values, dtype)
    np.testing.assert_array_equal(found[0], keys.transpose(0, 2, 3, 1).astype(dtype))
    np.testing.assert_array_equal(found[1], values.swapaxes(1, 2).astype(dtype))
    pools, nodes = normal(2, 20, 3, 32, seed=1).astype(dtype), np.arange(19, 0, -2).reshape(2, 5)
    found = np.stack(jax.jit(calls.remember)(tuple(pools), keys, values, nodes))
    pools[:, nodes] = keys, values
    np.testing.assert_array_equal(found, pools)


def test_a_wrong_shape_is_an_error():
    queries, keys, bias = normal(1, 2, 1, 16), normal(1, 1, 16, 16), normal(1, 1, 1, 32)
    with pytest.raises(Exception, match="jaxdebias kernels: expected has_shape"):
        jax.block_until_ready(attend(queries, keys, keys, bias, np.ones((1, 2), np.int32)))


@pytest.mark.parametrize("scale", [1e-18, 1, 1e18])
def test_extreme_values_neither_saturate_nor_overflow(instruction_set, scale):
    signs = np.repeat(np.sign(normal(32, 2048)), 2, axis=1)  # Equal neighbours saturate first.
    weight = np.concatenate([signs, -signs, np.zeros((1, 4096), np.float32)])
    x = np.stack([np.ones(4096), -np.ones(4096), signs[0], np.zeros(4096)]).astype("f4") * scale
    rounded = quantize(weight)
    found = np.asarray(project(packed(rounded), x[None])[0]) / scale
    np.testing.assert_allclose(found, in_plain_jax(rounded, x) / scale, atol=20)
    np.testing.assert_allclose(found, x @ weight.T / scale, rtol=0.02, atol=20)
    assert not found[3].any()


@pytest.mark.parametrize("form", [np.asarray, quantize])
@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_fault_stays_in_its_row_and_is_not_hidden(instruction_set, form, fault):
    x = normal(1, 3, 64)
    x[0, 1, 5] = fault
    _, _, normalizers = project_logits(packed(form(normal(70, 64))), x, None, None)
    assert np.isfinite(normalizers).tolist() == [[True, False, True]]


@pytest.mark.parametrize("activation", ["relu", "silu", "gelu_new"])
def test_bias_activation_residual_and_idle_rows(instruction_set, activation):
    weight, x = normal(70, 24), normal(2, 5, 24, seed=1) * np.float32([[[1]], [[50]]])
    bias, residual, live = normal(70, seed=2), normal(2, 5, 70, seed=3), normal(2, 5) > -0.5
    found = project(packed(weight), x, live, bias, activation, residual)
    expected = (ACTIVATIONS[activation](x @ weight.T + bias) + residual) * live[..., None]
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("rows", [2, 9])
def test_logits_with_banned_blocks(instruction_set, rows):
    weight, x, bias = normal(200, 32), 5 * normal(1, rows, 32, seed=1), normal(200, seed=2)
    bias[60:130] = -np.inf
    logits, peaks, normalizers = project_logits(packed(weight), x, None, bias)
    np.testing.assert_allclose(logits, x @ weight.T + bias, atol=1e-4)
    np.testing.assert_array_equal(peaks, np.maximum.reduceat(logits, [0, 64, 128, 192], axis=2))
    np.testing.assert_allclose(normalizers, jax.nn.logsumexp(logits, axis=2), rtol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, quantize])
def test_embeddings_and_shortlists_are_rows_of_the_matrix(instruction_set, form):
    weight, x = normal(200, 40), normal(2, 3, 40, seed=1)
    matrix, rows = packed(form(weight)), np.random.default_rng(0).integers(0, 200, (2, 70))
    np.testing.assert_allclose(matrix.rows(jnp.asarray(rows)), weight[rows], atol=0.04)
    whole = np.take_along_axis(np.asarray(project(matrix, x)), rows[:, None], axis=2)
    np.testing.assert_array_equal(project(matrix.for_rows(jnp.asarray(rows)), x), whole)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("rows", "depth", "length"), [(1, 16, 16), (7, 64, 48), (6, 80, 96)])
def test_attention(instruction_set, dtype, rows, depth, length):
    rng = np.random.default_rng(0)
    queries, bias = normal(2, rows, 3, depth), 30 * normal(2, 3, 1, length, seed=1)
    keys, values = normal(2, 2, length, 3, depth, seed=2).astype(dtype)
    counts = rng.integers(0, length + 1, (2, rows))
    seen = (np.arange(length) < counts[..., None])[:, None]

    def expected(paths):
        k, v = (array[np.arange(2)[:, None, None], paths].astype("f4") for array in (keys, values))
        scores = np.einsum("srhd,srthd->shrt", queries, k) + bias
        weights = np.asarray(jax.nn.softmax(scores, where=seen))
        return np.einsum("shrt,srthd->srhd", weights, v), weights

    shared = keys.transpose(0, 2, 3, 1), values.transpose(0, 2, 1, 3)
    in_order = np.broadcast_to(np.arange(length), (2, rows, length))
    for found, right in zip(
        attend(queries, *shared, bias, counts)[::2], expected(in_order), strict=True
    ):
        np.testing.assert_allclose(found, right, atol=5e-5)
    paths, nodes = rng.integers(0, length, in_order.shape), map(np.concatenate, (keys, values))
    found, *_ = attend(queries, *nodes, bias, counts, paths)
    np.testing.assert_allclose(found, expected(paths)[0], atol=5e-5)


@pytest.mark.parametrize("form", [np.asarray, quantize])
def test_helper_threads_change_no_bit(form, monkeypatch):
    matrix, x = packed(form(normal(1000, 512))), normal(1, 100, 512, seed=1)
    alone = np.asarray(project(matrix, x))
    monkeypatch.setattr(workers.SPARE_CORES, "value", 3)
    for _ in range(30):
        np.testing.assert_array_equal(project(matrix, x), alone)


@pytest.fixture
def choose_again(monkeypatch):
    best = selection.in_use()
    for cached in ("_choose", "mention_absence"):
        fresh = functools.cache(getattr(selection, cached).__wrapped__)
        monkeypatch.setattr(selection, cached, fresh)
    monkeypatch.delenv("JAXDEBIAS_KERNELS", raising=False)
    yield selection.in_use
    monkeypatch.undo()
    selection.select(best)


def test_kernels_that_answer_wrongly_are_not_used(choose_again, monkeypatch):
    right = selection._small_case
    monkeypatch.setattr(selection, "_small_case", lambda *case: [a + 1 for a in right(*case)])
    with pytest.warns(jd.JaxdebiasWarning, match="wrong answers"):
        assert choose_again() is None


def test_auto_says_once_why_it_has_no_kernels(choose_again, monkeypatch, tmp_path):
    monkeypatch.setattr(selection, "_LIBRARY", tmp_path / "absent.so")
    monkeypatch.setattr(selection, "_library", selection._library.__wrapped__)
    with pytest.warns(jd.JaxdebiasWarning, match="were not built") as notices:
        chosen = [arithmetic_for("auto", jax.devices("cpu")[0])["dtype"] for _ in range(2)]
    assert (chosen, len(notices)) == (["float32"] * 2, 1)


def test_random_shapes_and_indices_under_the_sanitizers(tmp_path):
    library, sanitize = tmp_path / "sanitized.so", "-fsanitize=address,undefined"
    flags = ["-O0", sanitize, "-fno-sanitize-recover=all"]
    hatch_build.compile_library(Path(hatch_build.__file__).parent, print, library, flags)
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    runtimes = [  # Python was built without them, so they must be loaded before it.
        subprocess.check_output([*compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = os.environ | {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    command = [sys.executable, Path(__file__).with_name("random_kernel_calls.py"), library]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr[-4000:]
    assert selection.in_use() in ended.stdout.split()
