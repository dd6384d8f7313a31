"""Call a build of the kernels on seeded random shapes and indices, in each instruction set.

`test_kernels.py` runs this under the sanitizers. Their reports are the check.
"""

import functools
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jaxdebias.kernels import calls, selection
from jaxdebias.kernels.packing import Arena, pack
from jaxdebias.kernels.quantization import quantize
from jaxdebias.runtime import workers

rng = np.random.default_rng(0)


def size(most, multiple=1):
    return multiple * int(rng.integers(1, most + 1))


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def products():
    for form in (np.asarray, functools.partial(np.asarray, dtype=jnp.bfloat16), quantize, quantize):
        width, outputs = size(5, rng.choice([7, 64])), size(200)
        weight, x = pack(form(normal(outputs, width)), Arena()), normal(size(3), size(20), width)
        if rng.random() < 0.4:
            x = np.maximum(x - 2, 0)  # Sparse enough for the sparse loop.
        if rng.random() < 0.3:
            x[0, 0, 0] = rng.choice([np.nan, np.inf, 1e38])
        live, residual = rng.random(x.shape[:2]) < 0.8, normal(*x.shape[:2], outputs)
        yield (
            functools.partial(calls.project, activation="silu", residual=residual),
            weight,
            x,
            live,
        )
        yield calls.project_logits, weight, x, live, normal(outputs)


def shortlists():
    width, outputs = size(3, 64), size(900)
    weight, x = pack(quantize(normal(outputs, width)), Arena()), normal(size(3), size(30), width)
    x[0, 0, 0] = rng.choice([np.nan, 0])
    live, lists = rng.random(x.shape[:2]) < 0.8, (len(x), rng.choice([1, x.shape[1]]), size(3, 64))
    tokens = rng.integers(-1, outputs + 66, lists, np.int32)
    yield calls.project_listed, weight.unpacked(), x, live, None, tokens
    yield functools.partial(calls.leading_outputs, most=size(99)), weight, x, live, normal(outputs)


def attention():
    sentences, rows, heads, depth, length = size(3), size(9), size(3), size(5, 16), size(4, 16)
    queries, dtype = normal(sentences, rows, heads, depth), rng.choice(["f2", "f4"])
    bias = normal(rng.choice([1, sentences]), rng.choice([1, heads]), 1, length)
    counts = rng.integers(-9, 2 * length, (sentences, rows), np.int32)
    keys = normal(sentences, heads, depth, length).astype(dtype)
    yield calls.attend, queries, keys, keys.swapaxes(2, 3), bias, counts
    nodes = normal(sentences * size(40), heads, depth).astype(dtype)
    paths = rng.integers(-99, 99, (sentences, rows, length), np.int32)
    yield calls.attend, queries, nodes, nodes, bias, counts, paths
    yield functools.partial(calls.lay_out, dtype=dtype), queries, queries
    yield calls.remember, (nodes, nodes), queries, queries, paths[..., 0]
    yield functools.partial(calls.normalize, epsilon=1e-5), queries[0], normal(depth), normal(depth)


if __name__ == "__main__":
    selection._LIBRARY = Path(sys.argv[1])
    usable = list(filter(selection.select, selection.INSTRUCTION_SETS))
    kinds = (products, shortlists, attention)
    for function, *arguments in (case for _ in range(5) for kind in kinds for case in kind()):
        # Each array gets memory of its own, so that the sanitizer guards both of its ends.
        call, arrays = jax.jit(function), jax.device_put(jax.tree.map(np.array, arguments))
        for name in usable:
            selection.select(name)
            workers.SPARE_CORES.value = size(3) - 1
            jax.block_until_ready(call(*arrays))
    print(*usable)
