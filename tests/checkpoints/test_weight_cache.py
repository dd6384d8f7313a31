"""Models in int8 come from the cache unchanged, and never when it is stale or damaged."""

import json
import os
import shutil

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import jaxdebias as jd
from jaxdebias.checkpoints import load, weight_cache
from jaxdebias.runtime import program_store


@pytest.fixture(autouse=True)
def conversions(tmp_path, monkeypatch):
    """A list that grows whenever weights are converted and not taken from the cache."""
    calls, convert = [], load._convert
    monkeypatch.setattr(load, "_convert", lambda *given: calls.append(1) or convert(*given))
    monkeypatch.setattr(weight_cache, "_SMALLEST_ENTRY", 0)
    monkeypatch.setattr(weight_cache, "_SETTLING_SECONDS", -1)
    monkeypatch.setenv("JAXDEBIAS_CACHE", str(tmp_path / "cache"))
    return calls


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved("marian").folder, tmp_path / "model")


def in_int8(folder):
    return load.load_checkpoint(folder, dtype="int8")


def entries(tmp_path):
    return list(tmp_path.glob("cache/weights/*"))


def assert_same(first, second):
    (ours, our_tree), (theirs, their_tree) = map(jax.tree.flatten, (first.model, second.model))
    for left, right in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(left, right, strict=True)
    # Compiled programs are found by the structure in memory, and by its text on disk.
    assert (our_tree, repr(our_tree)) == (their_tree, repr(their_tree))
    assert (first.fingerprint, first.weight_sample) == (second.fingerprint, second.weight_sample)


@pytest.mark.parametrize("family", ["t5", "marian", "gemma3"])
def test_the_second_load_gives_the_same_model(family, saved, conversions):
    assert_same(in_int8(saved(family).folder), in_int8(saved(family).folder))
    assert len(conversions) == 1


def test_new_weights_with_the_old_size_and_date_replace_the_entry(folder, tmp_path):
    before, path = in_int8(folder), folder / "model.safetensors"
    status, content = path.stat(), bytearray(path.read_bytes())
    content[-1] ^= 0x80  # The sign of the last weight.
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(AssertionError, match="not equal"):
        assert_same(before, in_int8(folder))
    assert len(entries(tmp_path)) == 1


def test_a_new_setting_or_new_code_is_noticed(folder, conversions, monkeypatch):
    in_int8(folder)
    settings = json.loads((folder / "generation_config.json").read_text())
    (folder / "generation_config.json").write_text(json.dumps(settings | {"suppress_tokens": [5]}))
    assert in_int8(folder).model.network.output_layer.bias[5] == -np.inf
    monkeypatch.setattr(program_store, "_sources", lambda: "another release")
    in_int8(folder)
    assert len(conversions) == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(path.read_bytes()[:-9] + b"different"),
        lambda path: path.chmod(0o666),
    ],
    ids=["truncated", "changed", "writable"],
)
def test_a_bad_entry_is_made_anew(damage, folder, conversions, tmp_path):
    first = in_int8(folder)
    damage(*entries(tmp_path))
    for _ in range(2):
        assert_same(first, in_int8(folder))
    assert len(conversions) == 2


def test_a_warning_is_repeated_from_the_cache(folder, conversions):
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"] = tensors["model.shared.weight"] + 1
    save_file(tensors, folder / "model.safetensors")
    for _ in range(2):
        with pytest.warns(jd.JaxdebiasWarning, match="ties the output layer"):
            in_int8(folder)
    assert len(conversions) == 1


def test_files_that_have_only_just_been_written_are_not_cached(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(weight_cache, "_SETTLING_SECONDS", 600)
    in_int8(folder)
    assert not entries(tmp_path)


def test_the_oldest_entry_makes_room(folder, tmp_path, monkeypatch):
    in_int8(folder)
    (oldest,) = entries(tmp_path)
    monkeypatch.setattr(weight_cache, "_MOST_BYTES", 1.5 * oldest.stat().st_size)
    in_int8(shutil.copytree(folder, tmp_path / "another"))
    assert len(entries(tmp_path)) == 1
    assert not oldest.exists()


def test_a_cache_that_cannot_be_written_does_no_harm(folder, tmp_path):
    (tmp_path / "cache").touch()
    assert_same(in_int8(folder), in_int8(folder))
