"""The kernels on emulated Arm processors, against plain loops. `scripts/test-arm` runs this."""

import os
import runpy
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPILERS = {"gcc": "aarch64-linux-gnu-g++", "clang": "clang++ --target=aarch64-linux-gnu"}
PROCESSORS = {
    "cortex-a53": ["neon"],
    "cortex-a72": ["neon"],
    "neoverse-n1": ["dotprod", "neon"],
    "max": ["i8mm", "dotprod", "neon"],
}
pytestmark = pytest.mark.skipif(not os.environ.get("JAXDEBIAS_ARM"), reason="run scripts/test-arm")


def build(compiler, function, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", compiler)
        runpy.run_path(ROOT / "hatch_build.py")[function](*arguments)


def checker(compiler, folder):
    source, program = Path(__file__).with_name("check_kernels.cc"), folder / "check"
    build(compiler, "compile_with", source, ROOT, pytest.fail, program, [], "-static")
    return program


def digests(*command):
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return dict(line.split() for line in ended.stdout.splitlines())


@pytest.fixture(scope="module")
def native_digest(tmp_path_factory):
    """By Clang, since the installation has built these kernels with the default compiler."""
    (digest,) = set(digests(checker("clang++", tmp_path_factory.mktemp("native"))).values())
    return digest


@pytest.fixture(scope="module", params=COMPILERS)
def arm_checker(request, tmp_path_factory):
    return checker(COMPILERS[request.param], tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_set_is_right_and_gives_this_machines_bits(arm_checker, processor, native_digest):
    found = digests("qemu-aarch64", "-cpu", processor, arm_checker)
    assert found == dict.fromkeys(PROCESSORS[processor], native_digest)


def test_the_whole_library_builds_for_arm_with_no_warning(tmp_path):
    build(
        COMPILERS["clang"], "compile_library", ROOT, pytest.fail, tmp_path / "kernels.so", ["-O0"]
    )
    assert (tmp_path / "kernels.so").read_bytes()[18] == 183  # ELF's number for AArch64.
