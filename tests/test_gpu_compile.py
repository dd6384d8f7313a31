"""Counts of work in the programs that the CUDA compiler makes for an H100."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

COMPILER = os.environ.get("JAXDEBIAS_GPU_COMPILER")
pytestmark = pytest.mark.skipif(not COMPILER, reason="JAXDEBIAS_GPU_COMPILER is not set")
slow = pytest.mark.skipif(not os.environ.get("JAXDEBIAS_SLOW"), reason="set JAXDEBIAS_SLOW=1")


def compiled(folder, shape, beam, *options):
    """In a process of its own, since the CUDA plugin would take over this one."""
    paths = os.pathsep.join([str(Path(COMPILER).resolve()), str(Path(__file__).parents[1])])
    environment = {k: v for k, v in os.environ.items() if k != "XLA_FLAGS"} | {"PYTHONPATH": paths}
    sizes = ["--shape", shape, "--beam", str(beam), "--sentences", str(4096 // beam)]
    command = [sys.executable, "-m", "benchmarks.speed.gpu_compile", *sizes, *options]
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    (table,) = folder.glob("results/*.json")
    return json.loads(table.read_text())["rows"]


@pytest.mark.parametrize(
    ("shape", "beam"),
    [
        ("t5-small", 32),
        *(pytest.param(s, b, marks=slow) for s in ("t5-small", "opus-mt") for b in (4, 200)),
    ],
)
def test_a_step_sorts_little_copies_no_pool_and_fits_its_plan(tmp_path, shape, beam):
    (search,) = compiled(tmp_path, shape, beam, "--only", "search", "--hlo", "loop")
    assert 0 < search["Sorted for each row"] <= 140
    assert search["Copies of a pool"] == 0
    assert search["Memory, MB"] <= search["Planned memory, MB"]
    vocabulary = {"t5-small": 32128, "opus-mt": 59520}[shape]
    rows = 4096 // beam * (beam + 1)  # With the guard's spare one.
    assert search["Largest intermediate, MB"] <= rows * vocabulary * 4 / 1e6  # The logits.
    # Over checks, over their steps, and for the bans and their n-grams.
    assert (tmp_path / "loop").read_text().count(" while(") == 4


def test_the_regression_sorts_nothing_at_beam_32(tmp_path):
    (hsr,) = compiled(tmp_path, "t5-small", 32, "--only", "s-hsr")
    assert (hsr["Elements sorted"], hsr["Kernels"] < 50) == (0, True)
