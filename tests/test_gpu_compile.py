"""Counts of work in the programs that the CUDA compiler makes for an H100."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.marks import slow

COMPILER = os.environ.get("JAXDEBIAS_GPU_COMPILER")
pytestmark = pytest.mark.skipif(not COMPILER, reason="JAXDEBIAS_GPU_COMPILER is not set")


def compiled(folder, shape, beam, sentences, *options, only="search"):
    """In a process of its own, since the CUDA plugin would take over this one."""
    paths = os.pathsep.join([str(Path(COMPILER).resolve()), str(Path(__file__).parents[1])])
    environment = {k: v for k, v in os.environ.items() if k != "XLA_FLAGS"} | {"PYTHONPATH": paths}
    sizes = ["--shape", shape, "--beam", str(beam), "--sentences", str(sentences), "--only", only]
    command = [sys.executable, "-m", "benchmarks.speed.gpu_compile", *sizes, *options]
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    (table,) = folder.glob("results/*.json")
    return json.loads(table.read_text())["rows"][0]


def assert_frugal(search):
    assert 0 < search["Sorted for each row"] <= 140
    assert search["Copies of a pool"] == 0
    assert search["Waits for the host"] == 1 / 4
    assert search["Memory, MB"] <= search["Planned memory, MB"]


@pytest.mark.parametrize(
    ("beam", "sentences", "read", "written"),
    [
        (200, 16, 11_000, 2000),
        pytest.param(32, 128, 7600, 3900, marks=slow),
        pytest.param(4, 1024, 9900, 2550, marks=slow),
    ],
)
def test_a_step_moves_few_bytes_and_fits_its_plan(tmp_path, beam, sentences, read, written):
    assert_frugal(search := compiled(tmp_path, "t5-small", beam, sentences))
    assert (search["Read, MB"] < read, search["Written, MB"] < written) == (True, True)
    logits = sentences * (beam + 1) * 32128 * 4 / 1e6  # The guard has a spare row.
    assert search["Largest intermediate, MB"] <= logits


@slow
@pytest.mark.parametrize("shape", ["opus-mt", "llama-7b", "mistral-7b"])
@pytest.mark.parametrize(("beam", "sentences"), [(4, 128), (32, 16), (200, 4)])
def test_other_models_fit_their_plans(tmp_path, shape, beam, sentences):
    assert_frugal(compiled(tmp_path, shape, beam, sentences, "--layers", "2"))


@slow
def test_a_t4_widens_no_weights(tmp_path):
    options = "--card t4 --dtype int8 --layers 1 --hlo loop"
    search = compiled(tmp_path, "t5-small", 4, 2, *options.split())
    assert search["Largest intermediate, MB"] < 32128 * 512 / 1e6  # The output layer, in int8.
    assert "bf16" not in (tmp_path / "loop").read_text()


def test_the_regression_sorts_nothing_at_beam_32(tmp_path):
    hsr = compiled(tmp_path, "t5-small", 32, 128, only="s-hsr")
    assert (hsr["Elements sorted"], hsr["Kernels, with each loop once"] < 50) == (0, True)
