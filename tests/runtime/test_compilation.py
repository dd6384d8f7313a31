"""Stored programs, and the count of usable cores."""

import dataclasses
import gc
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax.tree_util import Partial

import jaxdebias as jd
from jaxdebias.runtime import caches, compilation, program_store
from jaxdebias.runtime.compilation import Flattened, Program
from jaxdebias.runtime.devices import usable_cores


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(compilation, "programs_folder", lambda: tmp_path)
    return tmp_path


def test_a_later_process_traces_nothing_and_replaces_a_damaged_entry(folder):
    traces = []

    def scale(parts, *, factor):
        traces.append(factor)
        return {"sum": factor * (parts["a"] + parts["b"])}

    def as_a_new_process(factor):
        parts = Flattened({"a": jnp.ones(2), "b": jnp.arange(2.0)})
        return Program(scale)(parts, factor=factor)["sum"].tolist()

    assert [as_a_new_process(factor) for factor in (2, 2, 3)] == [[2, 4], [2, 4], [3, 6]]
    assert traces == [2, 3]
    for entry in folder.iterdir():
        os.truncate(entry, entry.stat().st_size // 2)
    assert as_a_new_process(2) == as_a_new_process(2) == [2, 4]
    assert traces == [2, 3, 2]


def test_a_change_anywhere_in_the_package_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxdebias.__file__", str(tmp_path / "__init__.py"))
    (tmp_path / "search").mkdir()
    digests = set()
    for text in ("old", "new"):
        (tmp_path / "search" / "step.py").write_text(text)
        digests.add(program_store._sources.__wrapped__())
    assert len(digests) == 2


@dataclasses.dataclass(frozen=True)
class Idea:
    """The text of its method shows no address, and stays the same when the method is edited."""

    def score(self, candidates):
        return candidates.log_prob


def test_a_users_code_is_never_stored(folder, monkeypatch):
    assert Program(lambda hook, x: hook(x))(Partial(jnp.negative), jnp.ones(())) == -1
    candidates = jd.Candidates(*jnp.ones((3, 1, 1)))

    def as_a_new_process():
        stage = jax.device_put(jd.stage(Idea().score))
        return Program(lambda stage, lists: stage.score(lists))(stage, candidates).item()

    assert as_a_new_process() == 1
    monkeypatch.setattr(Idea.score, "__code__", (lambda self, lists: -lists.log_prob).__code__)
    assert as_a_new_process() == -1
    assert not list(folder.iterdir())


def test_our_own_models_are_stored(tiny):
    assert program_store.is_all_ours(jax.tree.structure(Flattened(tiny.model)))


@pytest.mark.parametrize("fault", ["shared", "altered"])
def test_an_entry_that_others_could_write_or_that_was_altered_is_not_loaded(folder, fault):
    traces = []

    def double(x):
        traces.append(x)
        return 2 * x

    Program(double)(jnp.ones(()))
    for entry in folder.iterdir():
        if fault == "shared":
            entry.chmod(0o666)
        else:
            entry.write_bytes(entry.read_bytes() + b" ")  # Unpickling would not notice.
    assert (Program(double)(jnp.ones(())), len(traces)) == (2, 2)


def test_the_oldest_entries_go_once_the_folder_is_too_large(tmp_path):
    (tmp_path / "autotuning").mkdir()
    for age, name in enumerate(["a", "autotuning/b", "c", "autotuning/d"]):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (0, 1000 - age))
    caches.trim(tmp_path, 25)
    assert sorted(entry.name for entry in tmp_path.rglob("*")) == ["a", "autotuning", "b"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("wrap", [list, lambda arrays: Partial(jnp.negative, *arrays)])
def test_mappings_stay_flat_however_many_programs_run(folder, monkeypatch, wrap):
    monkeypatch.setattr(compilation, "MOST_KEPT", 4)
    scaled = Program(lambda tree, *, factor: (factor * jax.tree.leaves(tree)[0]).cumsum())

    def mappings_after(factors):
        for factor in factors:
            assert scaled(wrap([jnp.ones(3)]), factor=factor).tolist()[0] == factor
        gc.collect()
        return Path("/proc/self/maps").read_text().count(" r-xp ")

    first = mappings_after(range(6))
    assert mappings_after(range(6, 30)) <= first + 4


def test_jaxs_settings_are_part_of_the_key(folder):
    default_zero = Program(lambda x: jnp.zeros(()))
    with jax.enable_x64(True):
        assert default_zero(jnp.ones((), "f4")).dtype == "f8"
    assert default_zero(jnp.ones((), "f4")).dtype == "f4"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_an_entry_of_jaxs_cache_that_was_cut_short_is_made_anew(tmp_path):
    script = (
        "import jax; from jaxdebias.runtime.caches import keep_compiled_programs as keep; keep();"
        "jax.config.update('jax_persistent_cache_min_compile_time_secs', 0);"
        "jax.jit(jax.numpy.sin)(1.0)"
    )

    def complaints():
        environment = os.environ | {"JAXDEBIAS_CACHE": str(tmp_path)}
        command = [sys.executable, "-c", script]
        return subprocess.run(command, env=environment, capture_output=True, check=True).stderr

    complaints()
    (entry,) = tmp_path.rglob("*-cache")
    os.truncate(entry, 100)
    assert complaints() == b""
    assert entry.stat().st_size > 100
